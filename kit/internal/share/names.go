package share

import (
	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Names is what no object shares: its name, resourceVersion and UID, in one allocation.
type Names struct {
	text                string
	nameEnd, versionEnd uint32
}

// One of these comes before the UID, which the server always makes a UUID but the API does not promise to.
const (
	asGiven = "t"
	asBytes = "b"
)

// NamesOf copies an object's names.
func NamesOf(obj metav1.Object) Names {
	name, version, uid := obj.GetName(), obj.GetResourceVersion(), string(obj.GetUID())
	form := asGiven
	if id, err := uuid.Parse(uid); err == nil && id.String() == uid {
		form, uid = asBytes, string(id[:])
	}
	return Names{name + version + form + uid, uint32(len(name)), uint32(len(name) + len(version))}
}

// Name returns the object's name.
func (n Names) Name() string { return n.text[:n.nameEnd] }

// Version returns the object's resourceVersion.
func (n Names) Version() string { return n.text[n.nameEnd:n.versionEnd] }

// UID returns the object's UID.
func (n Names) UID() types.UID {
	form, uid := n.text[n.versionEnd:n.versionEnd+1], n.text[n.versionEnd+1:]
	if form == asBytes {
		uid = uuid.UUID([]byte(uid)).String()
	}
	return types.UID(uid)
}
