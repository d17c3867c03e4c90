package memapi

import (
	"cmp"
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/trimtab-project/trimtab/kit/internal/api"
)

var builtInSchemas = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme.Scheme) })

// apply uses the server's own merge library. A custom resource has no schema
// here, so each of its lists is replaced whole.
func (s *Server) apply(req api.Request) ([]byte, error) {
	intent, err := decode(req, req.Patch)
	if err != nil {
		return nil, err
	}
	stored := s.Get(kindOf(req), req.Namespace, req.Name)
	if stored == nil && intent.GetUID() != "" {
		return nil, apierrors.NewConflict(api.NameOf(req.Resource), req.Name, errors.New("no object has that UID"))
	}
	live, _ := untyped{}.New(api.KindOf(req.Resource))
	if stored != nil {
		live = s.withOwners(stored)
	}
	fields, err := fieldManagerFor(req)
	if err != nil {
		return nil, err
	}
	applied, err := fields.Apply(live, intent, req.Params.Get("fieldManager"), req.Params.Get("force") == "true")
	if err != nil {
		return nil, err
	}
	merged := applied.(*unstructured.Unstructured)
	owners := merged.GetManagedFields()
	merged.SetManagedFields(nil)
	var data []byte
	if stored == nil {
		req.Body = merged
		data, err = s.create(req)
	} else if merged, err = s.normalize(req, merged.DeepCopy()); err == nil {
		data, err = s.replace(req, stored, merged)
	}
	if now := s.Get(kindOf(req), req.Namespace, req.Name); err == nil && now != nil {
		s.owners[now.GetUID()] = owners
	}
	return data, err
}

// noteUpdate gives the fields that a write changes to its writer.
func (s *Server) noteUpdate(req api.Request, stored *Object, next *unstructured.Unstructured) error {
	fields, err := fieldManagerFor(req)
	if err != nil {
		return err
	}
	updated, err := fields.Update(s.withOwners(stored), next.DeepCopy(), cmp.Or(req.Controller, "user"))
	if err == nil {
		s.owners[stored.GetUID()] = updated.(*unstructured.Unstructured).GetManagedFields()
	}
	return err
}

func (s *Server) withOwners(stored *Object) *unstructured.Unstructured {
	live := stored.DeepCopy()
	live.SetManagedFields(s.owners[stored.GetUID()])
	return live
}

func fieldManagerFor(req api.Request) (*managedfields.FieldManager, error) {
	kind, schemas := api.KindOf(req.Resource), managedfields.NewDeducedTypeConverter()
	if api.BuiltIn(req.Resource) {
		schemas = builtInSchemas()
	}
	return managedfields.NewDefaultFieldManager(schemas, untyped{}, untyped{}, untyped{}, kind, kind.GroupVersion(), "", nil)
}

// untyped stands in for a scheme, where every kind has one version and no Go type.
type untyped struct{}

func (untyped) New(kind schema.GroupVersionKind) (runtime.Object, error) {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(kind)
	return u, nil
}

func (untyped) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}

func (untyped) Default(runtime.Object)    {}
func (untyped) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (untyped) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported
}
