package scaling

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-project/trimtab/internal/sandbox/simmetrics"
	"github.com/trimtab-project/trimtab/test/harness"
)

type autoscaler = autoscalingv2.HorizontalPodAutoscaler

const (
	halfCPU  = `{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}`
	tenEach  = `target: {type: AverageValue, averageValue: 10}`
	byQueue  = `{type: External, external: {metric: {name: queue}, ` + tenEach + `}}`
	noWindow = `, behavior: {scaleDown: {stabilizationWindowSeconds: 0}}`
)

func TestMain(m *testing.M) {
	harness.Main(m, harness.Options{
		Nodes: 1, NoScheduler: true, Metrics: true, FeatureGates: "HPAScaleToZero=true,HPAConfigurableTolerance=true",
		ManagerFlags: []string{"--horizontal-pod-autoscaler-sync-period=1s"},
	})
}

// addDeployment applies a Deployment whose pods request 100m of CPU, and waits until they are ready.
func addDeployment(e *harness.Env, name string, replicas int32, annotations string) {
	e.T.Helper()
	e.Apply(fmt.Sprintf(`
		apiVersion: apps/v1
		kind: Deployment
		metadata: {name: %[1]s}
		spec:
		  replicas: %[2]d
		  selector: {matchLabels: {app: %[1]s}}
		  strategy: {rollingUpdate: {maxSurge: 100%%, maxUnavailable: 0}}
		  template:
		    metadata: {labels: {app: %[1]s}, annotations: {%[3]s}}
		    spec:
		      nodeName: node-1
		      containers: [{name: app, image: web:1, resources: {requests: {cpu: 100m}}}]`, name, replicas, annotations))
	harness.Await(e, name, func(d *appsv1.Deployment) bool { return d.Status.ReadyReplicas == replicas })
}

// addAutoscaler applies an autoscaler for the Deployment of its name. More continues its spec.
func addAutoscaler(e *harness.Env, name, metrics, more string) {
	e.T.Helper()
	e.Apply(fmt.Sprintf(`
		apiVersion: autoscaling/v2
		kind: HorizontalPodAutoscaler
		metadata: {name: %[1]s}
		spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, maxReplicas: 30, metrics: [%[2]s]%[3]s}`, name, metrics, more))
}

func setQueue(e *harness.Env, length string) {
	e.Metrics.Set(simmetrics.Metric{Namespace: e.NS, Name: "queue"}, resource.MustParse(length))
}

func awaitReplicas(e *harness.Env, name string, want int32) {
	e.T.Helper()
	harness.Await(e, name, func(d *appsv1.Deployment) bool { return *d.Spec.Replicas == want })
}

func keepReplicas(e *harness.Env, name string, least, most int32) (stop func()) {
	e.T.Helper()
	return harness.Always(e, "", func(all []appsv1.Deployment) error {
		for _, d := range all {
			if n := *d.Spec.Replicas; d.Name == name && (n < least || n > most) {
				return fmt.Errorf("%s has %d replicas", name, n)
			}
		}
		return nil
	})
}

func awaitReason(e *harness.Env, name, reason string) {
	e.T.Helper()
	harness.Await(e, name, func(hpa *autoscaler) bool {
		return slices.ContainsFunc(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool { return c.Reason == reason })
	})
}

var scaleReads = harness.Match{Verb: "get", Resource: "deployments/scale"}

// awaitRounds waits until a round that begins after now has ended, n times over.
// A round reads each of its sources once.
func awaitRounds(e *harness.Env, n int) {
	e.T.Helper()
	reads := func(group string) int {
		return len(e.Requests(harness.Match{Namespace: e.NS, Where: func(r harness.Request) bool { return r.Group == group }}))
	}
	const external, pods = "external.metrics.k8s.io", "metrics.k8s.io"
	externalBefore, podsBefore := reads(external), reads(pods)
	e.Eventually("further rounds", func() error {
		begun := max(reads(external)-externalBefore, reads(pods)-podsBefore)
		return harness.Check(begun > n, "%d reads of a source, want %d", begun, n+1)
	})
}

// awaitPausedRound is for an autoscaler that reads no metric: a change to its target shows when a round begins.
func awaitPausedRound(e *harness.Env, name string) {
	e.T.Helper()
	for _, mark := range []string{"first", "second"} {
		before := len(e.Requests(scaleReads))
		harness.Update(e, name, func(d *appsv1.Deployment) { d.Labels = map[string]string{"mark": mark} })
		e.Eventually("a read of the scale", func() error { return harness.Check(len(e.Requests(scaleReads)) > before, "none yet") })
	}
}
