package kit

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/trimtab-project/trimtab/kit/internal/api"
	"github.com/trimtab-project/trimtab/kit/internal/core"
	"github.com/trimtab-project/trimtab/kit/internal/store"
)

// Object is what a controller can read: a pointer to a type of k8s.io/api or
// to a [Custom] one, or a *[Pod], *[Meta] or *[Cluster].
type Object = metav1.Object

// Writable is an Object that can be created and edited as a whole. [Pod] and
// [Meta] lack fields, and so are not.
type Writable interface {
	metav1.Object
	runtime.Object
}

// Custom is a type that k8s.io/api does not have, such as a custom resource.
// It is read as JSON, and may leave out fields: edits to it never erase them.
//
// Where no server can be asked, as for RBAC and in tests, its resource is taken
// to be namespaced, and named by the kind with an "s". If that is wrong, add
//
//	APIResource() (plural string, namespaced bool)
//
// An object that does not fit the type holds up no other. See [Unreadable].
type Custom interface {
	Writable
	// APIKind is called on an empty value.
	APIKind() schema.GroupVersionKind
}

// Resource is an entry of the server's discovery, with its Group and Version set.
type Resource = metav1.APIResource

// Meta is an object of any kind. As a type argument it stands for every kind
// that the server can watch, except Events, and follows kinds as they come and
// go. Rely only on its name, namespace, UID, version, creation and deletion
// times, owners and finalizers.
type Meta struct {
	metav1.Object
	Resource *Resource
}

// Cluster is the subject of a controller that has a single key. There is always
// exactly one, and it exists only in the manager.
type Cluster struct{ metav1.ObjectMeta }

var apiTypes sync.Map // reflect.Type to *api.Type

func typeOf[T Object]() *api.Type { return typeFor(reflect.TypeFor[T]()) }

func typeFor(goType reflect.Type) *api.Type {
	t, ok := apiTypes.Load(goType)
	if !ok {
		t, _ = apiTypes.LoadOrStore(goType, describeType(goType))
	}
	return t.(*api.Type)
}

func describeType(goType reflect.Type) *api.Type {
	create := func() metav1.Object { return reflect.New(goType.Elem()).Interface().(metav1.Object) }
	switch sample := create().(type) {
	case *Meta:
		return core.EveryKind
	case *Cluster:
		return core.Singleton
	case *Pod:
		return &api.Type{
			Kind: corev1.SchemeGroupVersion.WithKind("Pod"), Form: api.AsProtobuf,
			New:     func() metav1.Object { return &corev1.Pod{} },
			Compact: func(obj metav1.Object) metav1.Object { return compactPod(obj.(*corev1.Pod)) },
			Read:    readPod,
			Slim:    slim,
		}
	case Custom:
		return &api.Type{Kind: sample.APIKind(), New: create, Compact: compact}
	case runtime.Object:
		if kinds, _, err := scheme.Scheme.ObjectKinds(sample); err == nil {
			_, trimmed := sample.(*corev1.Node)
			return &api.Type{Kind: kinds[0], New: create, Compact: compact, Form: api.AsProtobuf, Whole: !trimmed}
		}
	}
	panic(fmt.Sprintf("%s is not a type of k8s.io/api, and does not implement kit.Custom", goType))
}

// as presents a stored item as the type that a controller asked for.
func as[T Object](item store.Item) T {
	var typed T
	switch target := any(&typed).(type) {
	case **Meta:
		*target = &Meta{item.Object, item.Table.Resource}
	case **Cluster:
		*target = &Cluster{*item.Object.(*metav1.ObjectMeta)}
	default:
		obj := item.Object
		if foreign, ok := obj.(*foreignPod); ok {
			obj = foreign.unpack()
		}
		typed = obj.(T)
	}
	return typed
}

// KindOf returns the kind of an object.
func KindOf(obj Object) schema.GroupVersionKind {
	if meta, ok := obj.(*Meta); ok {
		return api.KindOf(meta.Resource)
	}
	return typeFor(reflect.TypeOf(obj)).Kind
}

// ReferenceTo returns a reference to an object, with no resourceVersion.
func ReferenceTo(obj Object) corev1.ObjectReference {
	apiVersion, kind := KindOf(obj).ToAPIVersionAndKind()
	return corev1.ObjectReference{
		APIVersion: apiVersion, Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
	}
}

// Terminating reports whether an object is being deleted.
func Terminating(obj Object) bool { return obj.GetDeletionTimestamp() != nil }

// Unreadable returns why a [Custom] object did not fit its Go type, or nil. Such
// an object has its metadata and nothing else. Its own controller is not called
// for it, and stalls; relations and live reads do return it.
func Unreadable(obj Object) error {
	if cause, ok := obj.GetAnnotations()[api.UnreadableKey]; ok {
		return errors.New(cause)
	}
	return nil
}
