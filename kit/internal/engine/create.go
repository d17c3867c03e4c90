package engine

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-project/trimtab/kit/internal/api"
	"github.com/trimtab-project/trimtab/kit/internal/core"
)

// maxNamePrefix leaves room in a DNS label for the suffix, as the server does.
const maxNamePrefix = 58

var errNamespaceTerminating = errors.New("the namespace is being deleted")

func (t *Task) create(ctx context.Context, a *core.Action) result {
	if t.namespaceTerminating(a.Target.GetNamespace()) {
		return result{err: errors.Join(errNamespaceTerminating, api.ErrNotSent)}
	}
	obj := a.Target
	if obj.GetName() == "" {
		obj = obj.(runtime.Object).DeepCopyObject().(metav1.Object)
		prefix := obj.GetGenerateName()
		obj.SetName(prefix[:min(len(prefix), maxNamePrefix)] + t.engine.Suffix())
	}
	return t.send(ctx, a, obj)
}

func (t *Task) send(ctx context.Context, a *core.Action, obj metav1.Object) result {
	req := t.request(api.Create, a)
	req.Name, req.Body = "", obj.(runtime.Object)
	data, err := t.engine.Server.Do(ctx, req)
	if err != nil {
		return result{object: obj, err: err}
	}
	reply, err := api.Metadata.Decode(data)
	if err != nil {
		return result{object: obj, err: err}
	}
	return result{object: obj, created: reply, shown: showsVersion(reply, "", nil)}
}

func (t *Task) namespaceTerminating(name string) bool {
	t.engine.data.RLock()
	defer t.engine.data.RUnlock()
	table := t.engine.world.Whole(schema.GroupKind{Kind: "Namespace"})
	if table == nil {
		return false
	}
	namespace := table.Get("", name)
	return namespace != nil && namespace.GetDeletionTimestamp() != nil
}
