package api

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Type says how the objects of one Go type are read and kept.
type Type struct {
	Kind schema.GroupVersionKind
	// New returns an empty object of the type that the server sends.
	New func() metav1.Object
	// Compact takes ownership of a decoded object and returns what is kept.
	Compact func(metav1.Object) metav1.Object
	// Read, if set, is a quicker way from a protobuf message to what Compact would return.
	Read func(message []byte) (metav1.Object, error)
	// Slim, if set, returns the less that is kept of another shard's object.
	Slim func(metav1.Object) metav1.Object
	Form Form
	// Whole is set when a kept object has every field, and so may be written back.
	Whole bool
}

// Version is a resourceVersion as a number. It is zero for the rare aggregated
// API whose versions cannot be ordered.
func Version(resourceVersion string) uint64 {
	n, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil {
		return 0
	}
	return n
}
