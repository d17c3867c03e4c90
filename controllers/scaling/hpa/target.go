package hpa

import (
	"path"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-project/trimtab/kit"
)

var (
	deployments  = kit.Stored[*appsv1.Deployment]().Optional()
	replicaSets  = kit.Stored[*appsv1.ReplicaSet]()
	statefulSets = kit.Stored[*appsv1.StatefulSet]().Optional()
)

// target is the workload that an autoscaler scales.
type target struct {
	resource *kit.Resource
	scale    *autoscalingv1.Scale
}

// readTarget asks the server for the scale, unless the last round's is still current.
func readTarget(v kit.View, hpa *autoscaler, last target) (t target, err error) {
	if t.resource, err = resourceOf(v, hpa.Spec.ScaleTargetRef); err != nil {
		return t, err
	}
	if last.isCurrent(v, t.resource, hpa.Spec.ScaleTargetRef.Name) {
		return last, nil
	}
	root := "/apis"
	if t.resource.Group == "" {
		root = "/api"
	}
	t.scale, err = kit.Fetch[autoscalingv1.Scale](v,
		path.Join(root, t.resource.Group, t.resource.Version, "namespaces", hpa.Namespace, t.resource.Name, hpa.Spec.ScaleTargetRef.Name, "scale"), nil)
	return t, err
}

// isCurrent holds while the stored workload is the version that the scale was read from.
// Should the store lag, a write is still safe: it is conditional on that version.
func (t target) isCurrent(v kit.View, resource *kit.Resource, name string) bool {
	if t.scale == nil || t.scale.Name != name || t.resource.Group != appsv1.GroupName || resource.Group != appsv1.GroupName || t.resource.Name != resource.Name {
		return false
	}
	switch resource.Name {
	case "deployments":
		return holds(v, deployments, t.scale)
	case "replicasets":
		return holds(v, replicaSets, t.scale)
	case "statefulsets":
		return holds(v, statefulSets, t.scale)
	}
	return false
}

func holds[T kit.Object](v kit.View, workloads *kit.Lookup[T], scale *autoscalingv1.Scale) bool {
	stored, found := workloads.Find(v, scale.Namespace, scale.Name)
	return found && stored.GetResourceVersion() == scale.ResourceVersion
}

func resourceOf(v kit.View, ref autoscalingv2.CrossVersionObjectReference) (*kit.Resource, error) {
	version, err := schema.ParseGroupVersion(ref.APIVersion)
	if err != nil {
		return nil, err
	}
	kind := version.WithKind(ref.Kind).GroupKind()
	if resource := v.ResourceFor(kind); resource != nil {
		return resource, nil
	}
	return nil, &meta.NoKindMatchError{GroupKind: kind}
}
