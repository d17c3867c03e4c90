package main

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/trimtab-project/trimtab/internal/sandbox/simnode"
)

func (t *trial) floodSize() int { return t.size(200) }

// flood creates the Deployments and their Services.
func (t *trial) flood(ctx context.Context) error {
	return inParallel(ctx, t.floodSize(), func(ctx context.Context, i int) error {
		return t.createApp(ctx, busy, appName(i))
	})
}

func (t *trial) createApp(ctx context.Context, namespace, app string) error {
	_, deploymentErr := t.client.AppsV1().Deployments(namespace).Create(ctx, deployment(app, podsPerApp), metav1.CreateOptions{})
	_, serviceErr := t.client.CoreV1().Services(namespace).Create(ctx, service(app), metav1.CreateOptions{})
	return errors.Join(deploymentErr, serviceErr)
}

// barePods creates pods that have no controller, for the scheduler to place.
func (t *trial) barePods(ctx context.Context, n int) error {
	return inParallel(ctx, n, func(ctx context.Context, i int) error {
		app := appName(i / podsPerApp)
		_, err := t.client.CoreV1().Pods(busy).Create(ctx, podOf(app, template(app), ""), metav1.CreateOptions{})
		return err
	})
}

func deployments(ctx context.Context, t *trial) error {
	pods := t.floodSize() * podsPerApp
	if t.who == floor {
		return t.timeWork(ctx, func() error { return t.barePods(ctx, pods) }, t.podsReady(ctx, pods))
	}
	if err := t.warmUp(ctx); err != nil {
		return err
	}
	return t.timeWork(ctx, func() error { return t.flood(ctx) }, t.served(ctx, pods))
}

func rollout(ctx context.Context, t *trial) error {
	if err := t.warmUp(ctx); err != nil {
		return err
	}
	n := t.floodSize()
	served, rolled := t.served(ctx, n*podsPerApp), t.rolledOut(ctx, n, 2)
	if err := t.flood(ctx); err != nil {
		return err
	}
	if err := errors.Join(t.await(ctx, "the first revision", served), t.awaitLastWrite(ctx)); err != nil {
		return err
	}
	patch := []byte(`{"spec":{"template":{"spec":{"containers":[{"name":"server","image":"registry.example/shop/server:2"}]}}}}`)
	return t.timeWork(ctx, func() error {
		return inParallel(ctx, n, func(ctx context.Context, i int) error {
			_, err := t.client.AppsV1().Deployments(busy).Patch(ctx, appName(i), types.StrategicMergePatchType, patch, metav1.PatchOptions{})
			return err
		})
	}, func() bool { return rolled() && served() })
}

func jobs(ctx context.Context, t *trial) error {
	if err := t.warmUp(ctx); err != nil {
		return err
	}
	n := t.size(50)
	store := follow(ctx, t.informers(busy).Batch().V1().Jobs().Informer())
	return t.timeWork(ctx, func() error {
		return inParallel(ctx, n, func(ctx context.Context, i int) error {
			pod := template(appName(i))
			pod.Spec.RestartPolicy, pod.Annotations[simnode.RunFor] = corev1.RestartPolicyNever, "100ms"
			_, err := t.client.BatchV1().Jobs(busy).Create(ctx, &batchv1.Job{
				ObjectMeta: named(appName(i)),
				Spec:       batchv1.JobSpec{Completions: ptr.To[int32](20), Parallelism: ptr.To[int32](5), Template: pod},
			}, metav1.CreateOptions{})
			return err
		})
	}, func() bool {
		return n == count(store, func(j *batchv1.Job) bool { return j.Status.CompletionTime != nil && j.Status.Succeeded == 20 })
	})
}

func daemonSet(ctx context.Context, t *trial) error {
	if err := t.warmUp(ctx); err != nil {
		return err
	}
	store := follow(ctx, t.informers(busy).Apps().V1().DaemonSets().Informer())
	return t.timeWork(ctx, func() error {
		_, err := t.client.AppsV1().DaemonSets(busy).Create(ctx, &appsv1.DaemonSet{
			ObjectMeta: named("agent"), Spec: appsv1.DaemonSetSpec{Selector: selector("agent"), Template: template("agent")},
		}, metav1.CreateOptions{})
		return err
	}, func() bool {
		return len(t.nodes) == sum(store, func(d *appsv1.DaemonSet) int { return int(d.Status.NumberReady) })
	})
}

func namespaceDeletion(ctx context.Context, t *trial) error {
	if err := errors.Join(t.warmUp(ctx), t.barePods(ctx, t.size(1000))); err != nil {
		return err
	}
	filling, filled := context.WithCancel(ctx)
	err := t.await(ctx, "the pods", t.podsReady(filling, t.size(1000)+1)) // The warm-up made one too.
	filled()
	if err := errors.Join(err, t.awaitCalm(ctx, t.cluster.APIServer())); err != nil {
		return err
	}
	store := follow(ctx, t.informers("").Core().V1().Namespaces().Informer())
	return t.timeWork(ctx,
		func() error { return t.client.CoreV1().Namespaces().Delete(ctx, busy, metav1.DeleteOptions{}) },
		func() bool { return count(store, func(ns *corev1.Namespace) bool { return ns.Name == busy }) == 0 })
}

func latecomer(ctx context.Context, t *trial) error {
	if err := t.warmUp(ctx); err != nil {
		return err
	}
	if err := errors.Join(t.flood(ctx), t.watchUntil(ctx, time.Now().Add(2*time.Second))); err != nil {
		return err
	}
	exists, err := t.probe(ctx)
	if err != nil {
		return err
	}
	start := time.Now()
	err = t.await(ctx, "the latecomer's pod", exists)
	t.result.Figures[seconds] = time.Since(start).Seconds()
	return err
}

// startUp takes as the first action the pod of a Deployment that was made while no manager ran.
func startUp(ctx context.Context, t *trial) error {
	acted, err := t.probe(ctx)
	if err != nil {
		return err
	}
	return t.measure(ctx, func() error {
		start := time.Now()
		if err := t.startManager(); err != nil {
			return err
		}
		if err := t.await(ctx, "the first action", acted); err != nil {
			return err
		}
		t.result.Figures[firstAction] = time.Since(start).Seconds()
		return t.watchUntil(ctx, start.Add(t.window(40*time.Second)))
	})
}

func idle(ctx context.Context, t *trial) error {
	if err := t.warmUp(ctx); err != nil {
		return err
	}
	return t.measure(ctx, func() error { return t.watchUntil(ctx, time.Now().Add(t.window(time.Minute))) })
}

func autoscalers(ctx context.Context, t *trial) error {
	if err := t.warmUp(ctx); err != nil {
		return err
	}
	n := t.size(1000)
	store := follow(ctx, t.informers(busy).Autoscaling().V2().HorizontalPodAutoscalers().Informer())
	informed := func(h *autoscalingv2.HorizontalPodAutoscaler) bool {
		return len(h.Status.CurrentMetrics) > 0 && h.Status.CurrentMetrics[0].Resource != nil
	}
	return t.measure(ctx, func() error {
		start := time.Now()
		err := inParallel(ctx, n, func(ctx context.Context, i int) error {
			_, err := t.client.AutoscalingV2().HorizontalPodAutoscalers(busy).Create(ctx, &autoscalingv2.HorizontalPodAutoscaler{
				ObjectMeta: named(appName(i)),
				Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
					MaxReplicas:    5,
					ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: appName(i)},
				},
			}, metav1.CreateOptions{})
			return err
		})
		if err != nil {
			return err
		}
		if err := t.await(ctx, "every HPA's metric", func() bool { return count(store, informed) == n }); err != nil {
			return err
		}
		t.result.Figures[seconds] = time.Since(start).Seconds()
		return t.watchUntil(ctx, start.Add(t.window(time.Minute)))
	})
}
