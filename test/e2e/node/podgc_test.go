package node_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-project/trimtab/test/harness"
)

func holdPod(e *harness.Env, name string) {
	e.T.Helper()
	harness.Update(e, name, func(pod *corev1.Pod) { pod.Finalizers = []string{hold} })
	e.T.Cleanup(func() { harness.Update(e, name, func(pod *corev1.Pod) { pod.Finalizers = nil }) })
}

func TestPodsOfAMissingNodeFailAndGo(t *testing.T) {
	e := harness.Exclusive(t)
	e.HoldCache("nodes")
	e.Apply("{apiVersion: v1, kind: Node, metadata: {name: $NS}}")
	e.Apply(podOn("unseen", e.NS, ""))
	e.Apply(podOn("orphan", "nowhere", ""))
	e.Apply(podOn("held", "nowhere", ""))
	holdPod(e, "held")
	e.Eventually("the orphan to go", func() error {
		e.Step(20 * time.Second)
		return harness.Check(harness.Find[corev1.Pod](e, "orphan") == nil, "it is there")
	})
	e.Step(time.Minute)
	held := harness.Await(e, "held", disruptedBy("DeletionByPodGC"))
	e.Must(harness.Equal(held.Status.Phase, corev1.PodFailed))
	podsStay(e, "unseen")
}

func TestUnscheduledTerminatingPodFails(t *testing.T) {
	e := harness.New(t)
	e.Apply(podOn("web", "", ""))
	holdPod(e, "web")
	harness.Delete[corev1.Pod](e, "web")
	harness.Await(e, "web", func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed })
	e.Settle()
}

func TestHalfDeletedPodGoes(t *testing.T) {
	t.Run("unscheduled", func(t *testing.T) {
		e := harness.New(t)
		e.Apply(podOn("web", "", ""))
		// Otherwise the collector would write this itself, and any write finishes the delete.
		harness.UpdateStatus(e, "web", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed })
		e.HalfDelete("web")()
		harness.AwaitGone[corev1.Pod](e, "web")
	})
	t.Run("on a simulated node", func(t *testing.T) {
		e := harness.New(t)
		runPod(e, "web", addNode(e, "a", ""), 0)
		e.HalfDelete("web")()
		harness.AwaitGone[corev1.Pod](e, "web")
	})
}

func TestOutOfServiceNodeReleasesItsPods(t *testing.T) {
	e := harness.New(t)
	node := addNode(e, "a", "")
	runPod(e, "db", node, 0)
	stop(e, node)
	setTaints(e, node, corev1.TaintNodeOutOfService)
	harness.Await(e, "db", disruptedBy("DeletionByTaintManager"))
	e.Consistently("a ready node keeps its terminating pod", func() error {
		return harness.Check(harness.Find[corev1.Pod](e, "db") != nil, "it is gone")
	})
	harness.UpdateStatus(e, node, func(n *corev1.Node) {
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	})
	harness.AwaitGone[corev1.Pod](e, "db")
}

func TestFinishedPodsBeyondTheThresholdGo(t *testing.T) {
	e := harness.Exclusive(t)
	e.RestartManager("--terminated-pod-gc-threshold=2")
	for name, status := range map[string]corev1.PodStatus{
		"succeeded": {Phase: corev1.PodSucceeded}, "failed": {Phase: corev1.PodFailed},
		"evicted": {Phase: corev1.PodFailed, Reason: "Evicted"}, "pending": {Phase: corev1.PodPending},
	} {
		e.Apply(podOn(name, "", ""))
		harness.UpdateStatus(e, name, func(pod *corev1.Pod) { pod.Status.Phase, pod.Status.Reason = status.Phase, status.Reason })
	}
	e.Eventually("the evicted pod to go", func() error {
		e.Step(time.Second)
		return harness.Check(harness.Find[corev1.Pod](e, "evicted") == nil, "it is there")
	})
	podsStay(e, "succeeded", "failed", "pending")
}
