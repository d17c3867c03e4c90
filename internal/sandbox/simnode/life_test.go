package simnode

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func podWith(annotations map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Annotations: annotations},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{{Name: "app"}}},
	}
}

func ofJob(policy corev1.RestartPolicy) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.RestartPolicy, pod.OwnerReferences = policy, []metav1.OwnerReference{{Kind: "Job", Controller: new(true)}}
	}
}

// play returns the first statuses that a pod is given from now on, with their times.
func play(pod *corev1.Pod, now time.Time) string {
	var writes []string
	s, _ := readScript(pod)
	for l := newLife(pod, now); !now.IsZero() && len(writes) < 4; {
		next := l.advance(pod, s, true, now)
		if status := l.status(pod, s, nil, nil, now); !equality.Semantic.DeepEqual(status, pod.Status) {
			pod.Status, writes = status, append(writes, fmt.Sprint(now.Sub(epoch), " ", summary(status)))
		}
		now = next
	}
	return strings.Join(writes, ", ")
}

func summary(st corev1.PodStatus) string {
	text := strings.TrimSpace(string(st.Phase) + " " + st.Reason)
	if slices.ContainsFunc(st.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }) {
		text = "Ready"
	}
	for _, c := range st.ContainerStatuses {
		if c.State.Terminated != nil {
			text += fmt.Sprint(" code=", c.State.Terminated.ExitCode)
		}
		if c.RestartCount > 0 {
			text += fmt.Sprint(" restarts=", c.RestartCount)
		}
	}
	return text
}

func TestPodsFollowTheirAnnotations(t *testing.T) {
	type notes = map[string]string
	const index = batchv1.JobCompletionIndexAnnotation
	never, onFailure := ofJob(corev1.RestartPolicyNever), ofJob(corev1.RestartPolicyOnFailure)
	gated := func(status corev1.ConditionStatus) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "gate"}}
			pod.Status.Conditions = []corev1.PodCondition{{Type: "gate", Status: status}}
		}
	}
	for _, c := range []struct {
		annotations notes
		edit        func(*corev1.Pod)
		want        string
	}{
		{nil, nil, "0s Ready"},
		{notes{StartDelay: "3s"}, nil, "0s Pending, 3s Ready"},
		{notes{NeverReady: "true"}, nil, "0s Running"},
		{notes{CrashLoop: "true"}, nil, "0s Running, 100ms Running restarts=1, 300ms Running restarts=2, 700ms Running restarts=3"},
		{notes{Reject: "OutOfcpu"}, nil, "0s Failed OutOfcpu"},
		{nil, gated(corev1.ConditionFalse), "0s Running"},
		{nil, gated(corev1.ConditionTrue), "0s Ready"},
		{nil, func(pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = new(int64(9)) }, "0s Ready, 9s Failed DeadlineExceeded code=137"},
		{nil, never, "0s Ready, 200ms Succeeded code=0"},
		{notes{RunFor: Forever}, never, "0s Ready"},
		{notes{RunFor: "0s"}, never, "0s Succeeded code=0"},
		{notes{ExitCode: "1, 2=42", RunFor: "2=5s", index: "2"}, never, "0s Ready, 5s Failed code=42"},
		{notes{ExitCode: "1, 2=42", RunFor: "2=5s", index: "3"}, never, "0s Ready, 200ms Failed code=1"},
		{notes{FailTimes: "1", ExitCode: "7"}, onFailure, "0s Ready, 200ms Running, 300ms Ready restarts=1, 500ms Succeeded code=0 restarts=1"},
	} {
		pod := podWith(c.annotations)
		if c.edit != nil {
			c.edit(pod)
		}
		if got := play(pod, epoch); got != c.want {
			t.Errorf("%v:\n got %s\nwant %s", c.annotations, got, c.want)
		}
	}
}

func TestSlowStopEndsWithTheGracePeriod(t *testing.T) {
	for delay, want := range map[string]string{"0s": "0s Failed code=143", "5s": "5s Failed code=143", "1h": "30s Failed code=137"} {
		pod := podWith(map[string]string{StopDelay: delay})
		play(pod, epoch)
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{}, new(int64(30))
		if got := play(pod, epoch); got != want {
			t.Errorf("%s: got %s, want %s", delay, got, want)
		}
	}
}

func TestRestartedFleetLeavesPodsAsTheyAre(t *testing.T) {
	pod := podWith(map[string]string{FailTimes: "1"})
	pod.Spec.InitContainers = []corev1.Container{{Name: "setup"}, {Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
	play(pod, epoch)
	if got := play(pod, epoch.Add(time.Hour)); got != "" || summary(pod.Status) != "Ready restarts=1" {
		t.Errorf("wrote %q over %s", got, summary(pod.Status))
	}
}

func TestBadValuesAreReportedAndIgnored(t *testing.T) {
	bad := map[string]string{StartDelay: "5", StopDelay: "-1s", NeverReady: "maybe", CrashLoop: "", RunFor: "x=1s", ExitCode: "256", FailTimes: "many"}
	if s, problems := readScript(podWith(bad)); s != (script{}) || len(problems) != len(bad) {
		t.Errorf("got %+v and %q", s, problems)
	}
}

func FuzzScript(f *testing.F) {
	for _, seed := range []string{"5s", "forever", "0,2=42", "true", "-1", "2=", "1e9h"} {
		f.Add(seed, "2")
	}
	f.Fuzz(func(t *testing.T, value, index string) {
		pod := &corev1.Pod{}
		pod.Annotations = map[string]string{batchv1.JobCompletionIndexAnnotation: index}
		for _, key := range []string{StartDelay, StopDelay, NeverReady, RunFor, ExitCode, FailTimes, Resize, Memory} {
			pod.Annotations[key] = value
		}
		s, _ := readScript(pod)
		if length, code := s.outcome(0); length < 0 || code < 0 || s.startDelay < 0 || s.stopDelay < 0 {
			t.Fatalf("%q gives %+v", value, s)
		}
	})
}
