package simnode

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func (f *Fleet) syncPod(ctx context.Context, key cache.ObjectName) error {
	pod, err := f.pods.Pods(key.Namespace).Get(key.Name)
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.lives, key)
		return nil //nolint:nilerr // A lister fails only with NotFound.
	}
	node := f.ownNode(pod.Spec.NodeName)
	if node == nil || !readNodeScript(node).tendsPods() {
		return nil
	}
	if finished(pod) {
		return f.remove(ctx, pod)
	}

	now := time.Now()
	s, problems := readScript(pod)
	f.sim.Warn(pod, ReasonBadAnnotation, problems...)
	l := f.lifeOf(key, pod, now)
	if next := l.advance(pod, s, l.hasRun() || f.volumes.ready(pod, node), now); !next.IsZero() {
		f.podLoop.AddAfter(key, next.Sub(now))
	}
	if l.ended != "" && pod.DeletionTimestamp != nil && len(pod.Finalizers) == 0 {
		return f.remove(ctx, pod) // Nobody waits for the last status.
	}

	hostIPs := internalIPs(node)
	status := l.status(pod, s, hostIPs, f.podIPs(pod, l, hostIPs), now)
	if equality.Semantic.DeepEqual(&status, &pod.Status) {
		return nil
	}
	updated := *pod
	updated.Status = status
	// The reply is not decoded: the watch brings the same pod.
	return f.sim.Client.CoreV1().RESTClient().Put().UseProtobufAsDefault().Namespace(pod.Namespace).
		Resource("pods").Name(pod.Name).SubResource("status").Body(&updated).Do(ctx).Error()
}

// remove completes a graceful deletion, if one is under way. The server sets the grace period to 0 and removes the pod
// in two writes, so a pod at 0 that no finalizer holds needs another delete.
func (f *Fleet) remove(ctx context.Context, pod *corev1.Pod) error {
	if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace == 0 && len(pod.Finalizers) > 0 {
		return nil
	}
	return f.sim.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      &metav1.Preconditions{UID: &pod.UID},
	})
}

// lifeOf returns state that only the worker holding key may touch.
func (f *Fleet) lifeOf(key cache.ObjectName, pod *corev1.Pod, now time.Time) *life {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := f.lives[key]
	if l == nil || l.uid != pod.UID {
		l = newLife(pod, now)
		f.lives[key] = l
	}
	return l
}

func (f *Fleet) podIPs(pod *corev1.Pod, l *life, hostIPs []string) []string {
	switch {
	case pod.Spec.HostNetwork:
		return hostIPs
	case !l.hasRun():
		return nil
	case !l.ip.Is4():
		l.ip = f.podPool.take()
	}
	return families(l.ip, f.opts.DualStack)
}
