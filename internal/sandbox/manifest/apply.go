package manifest

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

const (
	// With kubectl's field manager and annotation, a later kubectl apply carries on where Apply left off.
	fieldManager = "kubectl-client-side-apply"
	// maxRecorded is the API's limit on annotations, less room for others.
	maxRecorded = 200 << 10
	// patience is how long a new CRD, a new namespace's ServiceAccount or a quota's status may take to appear.
	patience     = time.Minute
	pollInterval = 100 * time.Millisecond
)

// Options say where objects go, and what the cluster does for them.
type Options struct {
	// Namespace takes the objects that name none. It defaults to "default".
	Namespace string
	// NoQuotaController is for a cluster in which no ResourceQuota will ever take effect.
	NoQuotaController bool
}

type applier struct {
	client    dynamic.Interface
	mapper    *restmapper.DeferredDiscoveryRESTMapper
	namespace string
	defined   []schema.GroupVersionKind
}

// Apply creates or updates objects as kubectl apply does, but those first that the admission of others depends on.
// It stops at the first that the server refuses.
func Apply(ctx context.Context, config *rest.Config, objects []Object, options Options) error {
	config = rest.CopyConfig(config)
	config.QPS = -1
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	served, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	a := applier{
		client: client, namespace: cmp.Or(options.Namespace, metav1.NamespaceDefault),
		mapper: restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(served)),
	}
	for _, o := range slices.SortedStableFunc(slices.Values(objects), func(x, y Object) int { return rank(x) - rank(y) }) {
		live, err := a.applyPatiently(ctx, o)
		if err == nil && isQuota(live) && !options.NoQuotaController {
			err = awaitQuota(ctx, client, live)
		}
		if err != nil {
			return explain(o, err)
		}
		a.defined = append(a.defined, kindsDefinedBy(o)...)
	}
	return nil
}

func rank(o Object) int {
	switch o.GroupVersionKind().GroupKind().String() {
	case "Namespace", "CustomResourceDefinition.apiextensions.k8s.io":
		return 0
	case "LimitRange", "ResourceQuota": // These bind only what is created after them.
		return 1
	case "Pod": // Admission needs its ServiceAccount and PriorityClass to exist.
		return 3
	}
	return 2
}

func kindsDefinedBy(o Object) (kinds []schema.GroupVersionKind) {
	if o.GetKind() != "CustomResourceDefinition" {
		return nil
	}
	group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedSlice(o.Object, "spec", "versions")
	for _, version := range versions {
		if fields, ok := version.(map[string]any); ok && fields["served"] == true {
			kinds = append(kinds, schema.GroupVersionKind{Group: group, Version: fmt.Sprint(fields["name"]), Kind: kind})
		}
	}
	return kinds
}

func (a *applier) applyPatiently(ctx context.Context, o Object) (*unstructured.Unstructured, error) {
	for deadline := time.Now().Add(patience); ; {
		live, err := a.apply(ctx, o)
		switch {
		case err == nil || time.Now().After(deadline):
			return live, err
		case meta.IsNoMatchError(err) && slices.Contains(a.defined, o.GroupVersionKind()):
			a.mapper.Reset()
		case apierrors.IsForbidden(err) && strings.Contains(err.Error(), `serviceaccount "default" not found`):
		case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "status unknown for quota"):
		default:
			return live, err
		}
		select {
		case <-ctx.Done():
			return live, err
		case <-time.After(pollInterval):
		}
	}
}

func (a *applier) apply(ctx context.Context, o Object) (*unstructured.Unstructured, error) {
	kind := o.GroupVersionKind()
	mapping, err := a.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	wanted := o.DeepCopy()
	wanted.SetNamespace("")
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		wanted.SetNamespace(cmp.Or(o.GetNamespace(), a.namespace))
	}
	if err := record(wanted); err != nil {
		return nil, err
	}
	return write(ctx, a.client.Resource(mapping.Resource).Namespace(wanted.GetNamespace()), wanted)
}

// record notes the object in its own annotation, less what kubectl get adds to a saved one.
func record(o *unstructured.Unstructured) error {
	for _, field := range []string{"resourceVersion", "uid", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(o.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if value, found, _ := unstructured.NestedFieldNoCopy(o.Object, "metadata", "annotations"); found && value == nil {
		unstructured.RemoveNestedField(o.Object, "metadata", "annotations")
	}
	text, err := o.MarshalJSON()
	if err != nil || len(text) > maxRecorded {
		return err
	}
	return unstructured.SetNestedField(o.Object, string(text), "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
}

func write(ctx context.Context, resource dynamic.ResourceInterface, wanted *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if wanted.GetName() != "" {
		live, err := resource.Get(ctx, wanted.GetName(), metav1.GetOptions{})
		if err == nil {
			patchType, patch, err := threeWay(live, wanted)
			if err != nil || string(patch) == "{}" {
				return live, err
			}
			return resource.Patch(ctx, live.GetName(), patchType, patch,
				metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
		}
		if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return resource.Create(ctx, wanted, metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
}

// threeWay sets what the manifest says, removes what it said last time and says no more, and leaves the rest.
func threeWay(live, wanted *unstructured.Unstructured) (types.PatchType, []byte, error) {
	last := []byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
	current, err := live.MarshalJSON()
	if err != nil {
		return "", nil, err
	}
	next, err := wanted.MarshalJSON()
	if err != nil {
		return "", nil, err
	}
	typed, err := scheme.Scheme.New(wanted.GroupVersionKind())
	if err != nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(last, next, current)
		return types.MergePatchType, patch, err
	}
	strategy, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return "", nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(last, next, current, strategy, true)
	return types.StrategicMergePatchType, patch, err
}

// blamedField finds the field in the server's words about an unknown field, a wrong type or an invalid value.
var blamedField = regexp.MustCompile(`unknown field "([^"]+)"|struct field \w*\.(\S+) of type|is invalid: \[?([\w.\[\]/-]+):`)

func explain(o Object, err error) error {
	if meta.IsNoMatchError(err) {
		return o.source.errorf("kind", "%s: the cluster serves no kind %s in %s: check the spelling and the version, or add its CRD",
			o, o.GetKind(), o.GetAPIVersion())
	}
	field := ""
	if match := blamedField.FindStringSubmatch(err.Error()); match != nil {
		field = cmp.Or(match[1:]...)
	}
	return o.source.errorf(field, "%s: %w", o, err)
}
