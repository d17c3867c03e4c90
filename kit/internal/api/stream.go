package api

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// A watch that has brought busyBytes gets a buffer of busyBuffer: each read of an
	// HTTP/2 body costs a write that acknowledges it.
	busyBytes  = 4 << 20
	busyBuffer = 64 << 10

	eventTypeField   = 1
	eventObjectField = 2
)

// Event is one change on a watch. A bookmark's object has only a version.
type Event struct {
	Type   watch.EventType
	Object metav1.Object
}

// DecodeWatch reads a watch until it ends. A clean end yields no error; an
// error event from the server is yielded as an error.
func (t *Type) DecodeWatch(body io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		next := frames(bufio.NewReader(body))
		for {
			kind, data, err := next()
			if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken stream, not a clean end.
				return
			}
			var obj metav1.Object
			switch {
			case err != nil:
			case kind == watch.Error:
				failure := &apierrors.StatusError{}
				if err = Unmarshal(data, &failure.ErrStatus); err == nil {
					err = failure
				}
			default:
				obj, err = t.Decode(data)
			}
			if !yield(Event{kind, obj}, err) || err != nil {
				return
			}
		}
	}
}

// frames returns a reader of events. Its data is valid until the next call.
func frames(body *bufio.Reader) func() (watch.EventType, []byte, error) {
	// A protobuf frame that began with this byte would be 2 GB long.
	if first, err := body.Peek(1); err == nil && first[0] == '{' {
		decoder := newJSONStream(body)
		return func() (watch.EventType, []byte, error) {
			var event metav1.WatchEvent
			err := decoder.Decode(&event)
			return watch.EventType(event.Type), event.Object.Raw, err
		}
	} else if err != nil {
		return func() (watch.EventType, []byte, error) { return "", nil, err }
	}
	var frame []byte
	brought := 0
	return func() (kind watch.EventType, data []byte, err error) {
		if brought += len(frame); brought >= busyBytes && body.Size() < busyBuffer {
			body = bufio.NewReaderSize(body, busyBuffer)
		}
		var header [4]byte
		if _, err := io.ReadFull(body, header[:]); err != nil {
			return "", nil, err
		}
		size := int(binary.BigEndian.Uint32(header[:]))
		if size > MaxObject {
			return "", nil, ErrTooLarge
		}
		frame = slices.Grow(frame[:0], size)[:size]
		if _, err := io.ReadFull(body, frame); err != nil {
			return "", nil, fmt.Errorf("watch event cut short: %w", err)
		}
		err = eachField(frame, func(number protowire.Number, value []byte) error {
			switch number {
			case eventTypeField:
				kind = watch.EventType(value)
			case eventObjectField:
				return eachField(value, func(_ protowire.Number, raw []byte) error { data = raw; return nil })
			}
			return nil
		})
		return kind, data, err
	}
}
