package api

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func encodedList(t testing.TB, n int) []byte {
	list := &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
	for i := range n {
		list.Items = append(list.Items, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint("item-", i), ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "someone"}},
		}})
	}
	raw, err := list.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	envelope, err := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{Kind: "List"}, Raw: raw}).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return append(bytes.Clone(protobufMagic), envelope...)
}

const jsonList = `{"kind":"List","items":[{"metadata":{"name":"item-0"}},{"metadata":{"name":"item-1"}},{"metadata":{"name":"item-2"}}],"metadata":{"resourceVersion":"7"}}`

func TestAListThatIsCutShortIsNeverTakenForWhole(t *testing.T) {
	for _, data := range [][]byte{encodedList(t, 3), []byte(jsonList)} {
		for size := range len(data) + 1 {
			items, list, err := Metadata.readList(bytes.NewReader(data[:size]))
			if err != nil && size == len(data) || err == nil && (len(items) != 3 || list.ResourceVersion != "7" || items[2].GetName() != "item-2") {
				t.Fatalf("%d of %d bytes gave %d items and the error %v", size, len(data), len(items), err)
			}
		}
	}
}

func TestTheSizeLimitIsOnEachObjectAndNotOnTheirSum(t *testing.T) {
	item := `{"padding":"` + strings.Repeat("x", MaxObject/4) + `"}`
	count := 0
	_, err := EachJSONItem(strings.NewReader(`{"items":[`+strings.Repeat(item+",", 4)+item+`]}`), func([]byte) error { count++; return nil })
	if err != nil || count != 5 {
		t.Errorf("read %d items: %v", count, err)
	}
	for name, stream := range map[string]string{"JSON": `{"object":"` + strings.Repeat("x", MaxObject), "protobuf": "\x04\x00\x00\x01"} {
		var last error
		for _, last = range Metadata.DecodeWatch(strings.NewReader(stream)) {
			continue
		}
		if !errors.Is(last, ErrTooLarge) {
			t.Errorf("a %s watch ends with %v", name, last)
		}
	}
}

func FuzzWatch(f *testing.F) {
	f.Add([]byte(`{"type":"ADDED","object":{"metadata":{"name":"a"}}}{"type":"ERROR","object":{"code":410}}`))
	f.Add([]byte("\x00\x00\x00\x16\x0a\x05ADDED\x12\x0d\x0a\x0bk8s\x00\x12\x05\x0a\x03\x0a\x01a"))
	f.Fuzz(func(t *testing.T, data []byte) {
		failed := false
		for event, err := range Metadata.DecodeWatch(bytes.NewReader(data)) {
			if failed || err == nil && event.Object == nil {
				t.Fatal("an event has no object, or follows an error")
			}
			failed = err != nil
		}
	})
}

func FuzzReadList(f *testing.F) {
	f.Add(encodedList(f, 2))
	f.Add([]byte(`{"items":[{"metadata":{"name":"a"}}]}`))
	f.Add([]byte("k8s\x00\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		items, _, err := Metadata.readList(bytes.NewReader(data))
		for _, item := range items {
			if err == nil && item == nil {
				t.Fatal("a list without an error has a nil item")
			}
		}
	})
}
