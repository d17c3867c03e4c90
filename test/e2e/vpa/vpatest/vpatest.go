// Package vpatest has what the vertical autoscaler's end-to-end and system tests share.
package vpatest

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-project/trimtab/controllers/scaling/vpa"
	"github.com/trimtab-project/trimtab/kit"
	"github.com/trimtab-project/trimtab/test/harness"
)

// Deploy applies the Deployment web, whose pods use 500m of CPU and 300Mi, and waits for the pods to exist.
func Deploy(e *harness.Env, replicas int, resources string) []corev1.Pod {
	e.T.Helper()
	e.Apply(fmt.Sprintf(`
		apiVersion: apps/v1
		kind: Deployment
		metadata: {name: web}
		spec:
		  replicas: %d
		  selector: {matchLabels: {app: web}}
		  template:
		    metadata: {labels: {app: web}, annotations: {sim.trimtab.dev/cpu: 500m, sim.trimtab.dev/memory: 300Mi, sim.trimtab.dev/start-delay: 1500ms}}
		    spec:
		      nodeName: node-1
		      containers: [{name: app, image: web:1, resources: {%s}}]`, replicas, resources))
	return harness.AwaitCount[corev1.Pod](e, "app=web", replicas)
}

// Scale sets the Deployment's replicas.
func Scale(e *harness.Env, replicas int32) {
	e.T.Helper()
	harness.Update(e, "web", func(d *appsv1.Deployment) { d.Spec.Replicas = &replicas })
}

// Autoscale applies the autoscaler web.
func Autoscale(e *harness.Env, mode vpa.Mode) {
	e.T.Helper()
	e.Apply(fmt.Sprintf(`
		apiVersion: autoscaling.k8s.io/v1
		kind: VerticalPodAutoscaler
		metadata: {name: web}
		spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, updatePolicy: {updateMode: %q}}`, mode))
}

// Await waits until an autoscaler or a checkpoint is as wanted.
func Await[T any, P interface {
	*T
	kit.Custom
}](e *harness.Env, name string, want func(P) bool) (obj P) {
	e.T.Helper()
	kind := P(new(T)).APIKind()
	client := e.Resource(kind.ToAPIVersionAndKind())
	e.Eventually(kind.Kind+" "+name, func() error {
		stored, err := client.Get(e.Ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		obj = new(T)
		e.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, obj))
		return harness.Check(want(obj), "its status is %v", stored.Object["status"])
	})
	return obj
}

// Size returns a pod's CPU and memory, each as request/limit.
func Size(pod *corev1.Pod) string {
	r := pod.Spec.Containers[0].Resources
	return fmt.Sprintf("%s/%s %s/%s", r.Requests.Cpu(), r.Limits.Cpu(), r.Requests.Memory(), r.Limits.Memory())
}

// Ready reports whether a pod is ready, and is not being deleted.
func Ready(pod *corev1.Pod) bool {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return c.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}

// AwaitSizes waits until the ready pods have these sizes, so many of each, and returns all pods.
func AwaitSizes(e *harness.Env, want map[string]int) (pods []corev1.Pod) {
	e.T.Helper()
	e.Eventually("the pods' sizes", func() error {
		got := map[string]int{}
		pods = harness.List[corev1.Pod](e, "app=web")
		for i := range pods {
			if Ready(&pods[i]) {
				got[Size(&pods[i])]++
			}
		}
		return harness.Equal(got, want)
	})
	return pods
}
