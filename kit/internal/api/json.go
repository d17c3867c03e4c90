package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxObject is the most that one object may take on the wire: far above what etcd stores.
const MaxObject = 64 << 20

// ErrTooLarge is the cause when a reply passes MaxObject.
var ErrTooLarge = fmt.Errorf("the server sent an object of more than %d MiB", MaxObject>>20)

// jsonStream decodes values one after another, and fails once one of them has taken MaxObject.
type jsonStream struct {
	*json.Decoder
	body io.Reader
	read int64
}

func newJSONStream(body io.Reader) *jsonStream {
	s := &jsonStream{body: body}
	s.Decoder = json.NewDecoder(s)
	return s
}

func (s *jsonStream) Read(p []byte) (int, error) {
	room := MaxObject - (s.read - s.InputOffset())
	if room <= 0 {
		return 0, ErrTooLarge
	}
	n, err := s.body.Read(p[:min(int64(len(p)), room)])
	s.read += int64(n)
	return n, err
}

// within calls each for every member of the object or array that comes next, which may be null.
func (s *jsonStream) within(opening json.Delim, each func() error) error {
	token, err := s.Token()
	if err != nil || token == nil && opening == '[' {
		return err
	} else if token != opening {
		return fmt.Errorf("found %.40v in place of %v", fmt.Sprint(token), opening)
	}
	for s.More() {
		if err := each(); err != nil {
			return err
		}
	}
	_, err = s.Token()
	return err
}

// EachJSONItem visits the items of a JSON list as they arrive. An item is valid until visit returns.
func EachJSONItem(body io.Reader, visit func(item []byte) error) (list metav1.ListMeta, err error) {
	s := newJSONStream(body)
	var value json.RawMessage
	err = s.within('{', func() error {
		switch key, err := s.Token(); {
		case err != nil:
			return err
		case key == "metadata":
			return s.Decode(&list)
		case key != "items":
			return s.Decode(&value)
		}
		return s.within('[', func() error {
			if err := s.Decode(&value); err != nil {
				return err
			}
			return visit(value)
		})
	})
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return list, err
}
