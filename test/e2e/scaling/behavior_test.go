package scaling

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/trimtab-project/trimtab/controllers/scaling/hpa"
	"github.com/trimtab-project/trimtab/test/harness"
)

func TestRestartScalesNothingDownInsideTheWindow(t *testing.T) {
	e := harness.Exclusive(t)
	setQueue(e, "30")
	addDeployment(e, "web", 3, "")
	addAutoscaler(e, "web", byQueue, "")
	awaitReason(e, "web", "ValidMetricFound")
	stop := keepReplicas(e, "web", 3, 3)
	e.StopManager()
	setQueue(e, "1")
	e.RestartManager()
	awaitReason(e, "web", "ScaleDownStabilized")
	e.Step(2 * time.Minute)
	awaitRounds(e, 1)
	stop()
	e.Step(3 * time.Minute)
	awaitReplicas(e, "web", 1)
}

func TestLabelSetsThePeriodOfOneAutoscaler(t *testing.T) {
	e := harness.New(t)
	setQueue(e, "10")
	for _, name := range []string{"slow", "quick"} {
		addDeployment(e, name, 1, "")
		addAutoscaler(e, name, byQueue, "")
	}
	label := func(period string) {
		harness.Update(e, "slow", func(a *autoscaler) { a.Labels = map[string]string{hpa.LabelSyncPeriod: period} })
	}
	label("1h")
	awaitReason(e, "slow", "ValidMetricFound")
	awaitRounds(e, 2)
	stop := keepReplicas(e, "slow", 1, 1)
	setQueue(e, "20")
	awaitReplicas(e, "quick", 2)
	awaitRounds(e, 2)
	stop()
	label("often")
	e.AwaitEvent("slow", "InvalidSyncPeriod", `"often"`)
	awaitReplicas(e, "slow", 2)
}

func TestOwnZeroIsUndoneAndAPersonsIsNot(t *testing.T) {
	e := harness.New(t)
	setQueue(e, "0")
	addDeployment(e, "web", 1, "")
	addAutoscaler(e, "web", byQueue, ", minReplicas: 0"+noWindow)
	awaitReplicas(e, "web", 0)
	awaitReason(e, "web", "ScaledToZero")
	setQueue(e, "20")
	awaitReplicas(e, "web", 2)
	awaitReason(e, "web", "NotScaledToZero")
	harness.Update(e, "web", func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32) })
	awaitReason(e, "web", "ScalingDisabled")
	keepReplicas(e, "web", 0, 0)
	awaitPausedRound(e, "web")
}

func TestOwnToleranceAndPolicyApply(t *testing.T) {
	e := harness.New(t)
	setQueue(e, "10500m")
	addDeployment(e, "web", 1, "")
	keepReplicas(e, "web", 1, 2)
	addAutoscaler(e, "web", byQueue, `, behavior: {scaleUp: {tolerance: 10m, policies: [{type: Pods, value: 1, periodSeconds: 1800}]}}`)
	awaitReplicas(e, "web", 2)
	setQueue(e, "100")
	awaitReason(e, "web", "ScaleUpLimit")
	awaitRounds(e, 1)
}

func TestRefusedRescaleIsReportedAndRetried(t *testing.T) {
	e := harness.New(t)
	setQueue(e, "20")
	addDeployment(e, "web", 1, "")
	denial := e.Inject(harness.Fault{Match: harness.Match{Verb: "update", Resource: "deployments/scale"}, Code: 400, Message: "denied by policy"})
	addAutoscaler(e, "web", byQueue, "")
	awaitReason(e, "web", "FailedUpdateScale")
	e.AwaitEvent("web", "FailedRescale", "New size: 2", "denied by policy")
	denial.Release()
	harness.Await(e, "web", func(a *autoscaler) bool { return a.Status.DesiredReplicas == 2 && a.Status.LastScaleTime != nil })
	awaitReplicas(e, "web", 2)
}

func TestSteadyAutoscalerWritesNothing(t *testing.T) {
	e := harness.New(t)
	setQueue(e, "10")
	addDeployment(e, "web", 1, "")
	addAutoscaler(e, "web", byQueue, "")
	awaitReason(e, "web", "ValidMetricFound")
	awaitRounds(e, 1)
	writes := harness.Match{Verb: harness.Write, Resource: "horizontalpodautoscalers"}
	before := len(e.Requests(writes))
	awaitRounds(e, 3)
	e.Must(harness.Equal(len(e.Requests(writes)), before))
}

func TestScaleIsReadAgainOnlyOnceTheTargetChanges(t *testing.T) {
	e := harness.New(t)
	setQueue(e, "20")
	addDeployment(e, "web", 2, "")
	addAutoscaler(e, "web", byQueue, "")
	awaitReason(e, "web", "ValidMetricFound")
	awaitRounds(e, 1)
	before := len(e.Requests(scaleReads))
	awaitRounds(e, 2)
	e.Must(harness.Equal(len(e.Requests(scaleReads)), before))

	harness.Update(e, "web", func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(1)) })
	awaitReplicas(e, "web", 2)
}
