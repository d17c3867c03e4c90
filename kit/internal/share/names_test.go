package share

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestNamesReadAsTheyWereGiven(t *testing.T) {
	const id = "0f8fad5b-d9cb-469f-a165-70867728950e"
	uids := []string{"", id, strings.ToUpper(id), "{" + id + "}", "urn:uuid:" + id, strings.ReplaceAll(id, "-", ""), "sixteen-letters!", asBytes}
	for _, uid := range uids {
		for _, name := range []string{"", "web", strings.Repeat("é", 40_000)} {
			for _, version := range []string{"", "17"} {
				got := NamesOf(&metav1.ObjectMeta{Name: name, ResourceVersion: version, UID: types.UID(uid)})
				if got.Name() != name || got.Version() != version || string(got.UID()) != uid {
					t.Errorf("%.20q, %q, %q read as %.20q, %q, %q", name, version, uid, got.Name(), got.Version(), got.UID())
				}
			}
		}
	}
}
