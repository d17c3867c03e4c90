package vpa_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/trimtab-project/trimtab/controllers/scaling/vpa"
	"github.com/trimtab-project/trimtab/internal/manager"
	"github.com/trimtab-project/trimtab/internal/manager/options"
	"github.com/trimtab-project/trimtab/internal/sandbox/cluster"
	"github.com/trimtab-project/trimtab/test/e2e/vpa/vpatest"
	"github.com/trimtab-project/trimtab/test/harness"
)

// The autoscaler runs among the built-in controllers here, with its webhook behind a Service.
func TestMain(m *testing.M) {
	if harness.Upstream() {
		return
	}
	port, err := cluster.FreePort()
	if err != nil {
		panic(err)
	}
	flags := []string{
		"--controllers=*," + vpa.Name, "--vpa-sync-period=1s",
		fmt.Sprint("--vpa-webhook-listen=127.0.0.1:", port), fmt.Sprint("--vpa-webhook-service=kube-system/vpa:", port),
	}
	harness.Main(m, harness.Options{Nodes: 1, NoScheduler: true, Metrics: true, ManagerFlags: flags, Setup: func(ctx context.Context, c *cluster.Cluster) error {
		o, err := options.Parse(flags)
		if err != nil {
			return err
		}
		objects, err := manager.Manifests(o, manager.StockUser)
		if err != nil {
			return err
		}
		return create(ctx, c, append(objects, &corev1.Service{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "vpa"},
			Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
		}))
	}})
}

func create(ctx context.Context, c *cluster.Cluster, objects []runtime.Object) error {
	client := dynamic.NewForConfigOrDie(c.Config())
	for _, obj := range objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			return err
		}
		u := &unstructured.Unstructured{Object: content}
		resource, _ := meta.UnsafeGuessKindToResource(u.GroupVersionKind())
		if _, err := client.Resource(resource).Namespace(u.GetNamespace()).Create(ctx, u, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}); err != nil {
			return err
		}
	}
	// Otherwise the manager would find the kinds only when it next asks.
	served := discovery.NewDiscoveryClientForConfigOrDie(c.Config())
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, lists, _ := served.ServerGroupsAndResources()
		return slices.ContainsFunc(lists, func(l *metav1.APIResourceList) bool {
			return l.GroupVersion == "autoscaling.k8s.io/v1" && len(l.APIResources) == 3
		}), nil
	})
}

// awaitAdmission waits until a pod of the Deployment would be created with a size.
func awaitAdmission(e *harness.Env, like corev1.Pod, want string) {
	e.T.Helper()
	like.ObjectMeta = metav1.ObjectMeta{Name: "trial", OwnerReferences: like.OwnerReferences}
	e.Eventually("the webhook", func() error {
		pod, err := e.Client.CoreV1().Pods(e.NS).Create(e.Ctx, &like, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		e.Must(err) // Whatever the webhook does, the pod must be admitted.
		return harness.Equal(vpatest.Size(pod), want)
	})
}

func TestNewPodsAreSizedWithinWhatTheNamespaceAdmits(t *testing.T) {
	e := harness.New(t)
	first := vpatest.Deploy(e, 1, "requests: {cpu: 100m, ephemeral-storage: 1Gi}, limits: {cpu: 200m}")[0]
	vpatest.Autoscale(e, vpa.Initial)
	awaitAdmission(e, first, "588m/1176m 363Mi/0")

	e.Apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: {cpu: 1}}]}}`)
	e.Eventually("the range to reach the webhook", func() error {
		trial := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial", OwnerReferences: first.OwnerReferences}, Spec: first.Spec}
		pod, err := e.Client.CoreV1().Pods(e.NS).Create(e.Ctx, &trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return err
		}
		return harness.Equal(vpatest.Size(pod), "500m/1 363Mi/0")
	})
	vpatest.Scale(e, 2)
	for _, pod := range vpatest.AwaitSizes(e, map[string]int{"100m/200m 0/0": 1, "500m/1 363Mi/0": 1}) {
		if pod.UID != first.UID {
			e.Must(harness.Equal(pod.Annotations[vpa.AnnotationSized], "app:cpu=500m app:memory=363Mi"))
			e.Must(harness.Equal(pod.Spec.Containers[0].Resources.Requests.StorageEphemeral().String(), "1Gi"))
		}
	}

	vpatest.Autoscale(e, vpa.Off)
	awaitAdmission(e, first, "100m/200m 0/0")
}

func TestPodsAreRecreatedOneByOne(t *testing.T) {
	e := harness.New(t)
	vpatest.Deploy(e, 2, "requests: {cpu: 100m}")
	vpatest.AwaitSizes(e, map[string]int{"100m/0 0/0": 2})
	harness.Always(e, "app=web", func(pods []corev1.Pod) error {
		for i := range pods {
			if vpatest.Ready(&pods[i]) {
				return nil
			}
		}
		return fmt.Errorf("none of %d pods is ready", len(pods))
	})
	vpatest.Autoscale(e, vpa.Recreate)
	vpatest.AwaitSizes(e, map[string]int{"588m/0 363Mi/0": 2})
	e.AwaitEvent("web", "EvictedPod")
}

func TestPodThatRunsOutOfMemoryIsResizedInPlace(t *testing.T) {
	e := harness.New(t)
	first := vpatest.Deploy(e, 1, "requests: {cpu: 588m, memory: 200Mi}, limits: {memory: 200Mi}")[0]
	vpatest.Autoscale(e, vpa.InPlaceOrRecreate)
	e.AwaitEvent("web", "OutOfMemory", first.Name)
	harness.Await(e, first.Name, func(pod *corev1.Pod) bool {
		return vpatest.Ready(pod) && pod.Status.ContainerStatuses[0].Resources.Limits.Memory().Value() > 300<<20
	})
	e.AwaitEvent(first.Name, "InPlaceResizedByVPA", "killed for lack of it")
}

func TestResourceOfAHorizontalAutoscalerIsLeftAlone(t *testing.T) {
	e := harness.New(t)
	first := vpatest.Deploy(e, 1, "requests: {cpu: 100m}")[0]
	e.Apply(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
		  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 1}}`)
	vpatest.Autoscale(e, vpa.InPlaceOrRecreate)
	vpatest.Await(e, "web", func(a *vpa.Autoscaler) bool {
		return a.Status.Holds(vpa.HPAConflict) && strings.Contains(a.Status.Condition(vpa.HPAConflict).Message, "web scales on cpu")
	})
	awaitAdmission(e, first, "100m/0 363Mi/0")
	vpatest.AwaitSizes(e, map[string]int{"100m/0 363Mi/0": 1})

	e.Kubectl("delete", "hpa/web")
	vpatest.Await(e, "web", func(a *vpa.Autoscaler) bool { return a.Status.Condition(vpa.HPAConflict) == nil })
	vpatest.AwaitSizes(e, map[string]int{"588m/0 363Mi/0": 1})
}

func TestDamagedCheckpointIsLeftAsItIs(t *testing.T) {
	e := harness.New(t)
	damaged := e.Apply(`{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscalerCheckpoint, metadata: {name: web-app},
		  spec: {vpaObjectName: web, containerName: app}, status: {version: v3, cpuHistogram: {totalWeight: 1, bucketWeights: {many: [1]}}}}`)[0]
	vpatest.Deploy(e, 1, "")
	vpatest.Autoscale(e, vpa.Off)
	e.AwaitEvent("web", "CheckpointUnreadable", "web-app", "bucketWeights")
	vpatest.Await(e, "web", func(a *vpa.Autoscaler) bool {
		return a.Status.Holds(vpa.RecommendationProvided) && !a.Status.Holds(vpa.LowConfidence)
	})
	vpatest.Await(e, "web-app", func(c *vpa.Checkpoint) bool { return c.ResourceVersion == damaged.GetResourceVersion() })
}
