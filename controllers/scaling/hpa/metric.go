package hpa

import (
	"errors"
	"fmt"
	"math"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

// proposal is the size that one metric asks for.
type proposal struct {
	replicas int32
	// name is what conditions and Events call the metric.
	name       string
	arithmetic string
	status     autoscalingv2.MetricStatus
}

// reading is a metric's value, and the size that follows from it.
type reading struct {
	value    autoscalingv2.MetricValueStatus
	replicas int32
	// figures completes a sentence that begins with the metric's name.
	figures string
}

func (r *round) measure(spec autoscalingv2.MetricSpec) (p proposal, err error) {
	var got reading
	var subject string
	switch {
	case spec.Resource != nil:
		s := spec.Resource
		got, err = r.readResource(s.Name, "", s.Target)
		subject, p.name = string(s.Name), resourceName(s.Name, " resource", s.Target)
		p.status.Resource = &autoscalingv2.ResourceMetricStatus{Name: s.Name, Current: got.value}
	case spec.ContainerResource != nil:
		s := spec.ContainerResource
		got, err = r.readResource(s.Name, s.Container, s.Target)
		subject, p.name = string(s.Name)+" of container "+s.Container, resourceName(s.Name, " container resource", s.Target)
		p.status.ContainerResource = &autoscalingv2.ContainerResourceMetricStatus{Name: s.Name, Container: s.Container, Current: got.value}
	case spec.Pods != nil:
		s := spec.Pods
		got, err = r.readPods(s)
		subject, p.name = s.Metric.Name, "pods metric "+s.Metric.Name
		p.status.Pods = &autoscalingv2.PodsMetricStatus{Metric: s.Metric, Current: got.value}
	case spec.Object != nil:
		s := spec.Object
		got, err = r.readObject(s)
		subject, p.name = s.Metric.Name+" of "+s.DescribedObject.Kind+" "+s.DescribedObject.Name, s.DescribedObject.Kind+" metric "+s.Metric.Name
		p.status.Object = &autoscalingv2.ObjectMetricStatus{Metric: s.Metric, DescribedObject: s.DescribedObject, Current: got.value}
	case spec.External != nil:
		s := spec.External
		got, err = r.readExternal(s)
		subject, p.name = s.Metric.Name, fmt.Sprintf("external metric %s(%v)", s.Metric.Name, s.Metric.Selector)
		p.status.External = &autoscalingv2.ExternalMetricStatus{Metric: s.Metric, Current: got.value}
	default:
		err = fmt.Errorf("unknown metric source type %q", spec.Type)
	}
	p.status.Type, p.replicas = spec.Type, got.replicas
	p.arithmetic = fmt.Sprintf("%s %s, which calls for %d", subject, got.figures, got.replicas)
	return p, err
}

func resourceName(name corev1.ResourceName, kind string, target autoscalingv2.MetricTarget) string {
	if target.AverageValue != nil {
		return string(name) + " resource"
	}
	return string(name) + kind + " utilization (percentage of request)"
}

func (r *round) readResource(name corev1.ResourceName, container string, target autoscalingv2.MetricTarget) (got reading, err error) {
	load := podLoad{resource: name, container: container, target: target}
	if load.samples, err = r.resourceSamples(name, container); err != nil {
		err = fmt.Errorf("unable to get metrics for resource %s: %w", name, err)
	} else {
		got, err = r.average(load)
	}
	switch {
	case err == nil:
		return got, nil
	case target.AverageValue == nil:
		return got, fmt.Errorf("failed to get %s utilization: %w", name, err)
	}
	return got, fmt.Errorf("failed to get %s usage: %w", name, err)
}

func (r *round) readPods(source *autoscalingv2.PodsMetricSource) (reading, error) {
	samples, err := r.podSamples(source.Metric)
	if err != nil {
		return reading{}, fmt.Errorf("unable to get metric %s: %w", source.Metric.Name, err)
	}
	return r.average(podLoad{samples: samples, target: source.Target})
}

func (r *round) readObject(source *autoscalingv2.ObjectMetricSource) (reading, error) {
	value, err := r.objectValue(source)
	if err != nil {
		ref := source.DescribedObject
		return reading{}, fmt.Errorf("unable to get metric %s: %s on %s %s/%w", source.Metric.Name, ref.Kind, r.hpa.Namespace, ref.Name, err)
	}
	return r.total(value, source.Target)
}

func (r *round) readExternal(source *autoscalingv2.ExternalMetricSource) (reading, error) {
	value, err := r.externalValue(source.Metric)
	if err != nil {
		return reading{}, fmt.Errorf("unable to get external metric %s/%s/%v: %w", r.hpa.Namespace, source.Metric.Name, source.Metric.Selector, err)
	}
	return r.total(value, source.Target)
}

// total reads a metric that has one value for the whole workload.
func (r *round) total(value float64, target autoscalingv2.MetricTarget) (got reading, _ error) {
	switch {
	case target.AverageValue != nil && (target.Type != autoscalingv2.ValueMetricType || target.Value == nil):
		each := milli(*target.AverageValue)
		got.value.AverageValue = quantity(math.Ceil(value / float64(max(1, r.target.scale.Status.Replicas))))
		got.replicas, got.figures = r.current, fmt.Sprintf("is %s against a target of %s for each pod", quantity(value), quantity(each))
		if r.current == 0 || r.trend(value, each*float64(r.current)) != 0 {
			got.replicas = replicasFor(value, each, 1)
		}
	case target.Value != nil:
		want, ready := milli(*target.Value), 0
		for _, pod := range r.pods {
			if pod.Status.Phase == corev1.PodRunning && pod.Ready() {
				ready++
			}
		}
		got.value.Value = quantity(value)
		got.figures = fmt.Sprintf("is %s against a target of %s with %s ready", quantity(value), quantity(want), podCount(ready))
		if got.replicas = r.resize(value, want, ready); r.current == 0 {
			got.replicas = replicasFor(value, want, 1)
		}
	default:
		return got, errors.New("the target has neither a value nor an averageValue")
	}
	return got, nil
}

// trend is 1 for a value above its target, -1 for one below, and 0 within the tolerance.
func (r *round) trend(value, target float64) int {
	const rounding = 1e-9
	up, down := r.rules()
	switch excess := value/target - 1; {
	case excess > up.tolerance+rounding:
		return 1
	case excess < -down.tolerance-rounding:
		return -1
	}
	return 0
}

// resize returns the size at which a value, measured over some pods, would meet
// its target. During a rollout the pods are more or fewer than the replicas, so
// the size may move only in the direction in which the value points.
func (r *round) resize(value, target float64, pods int) int32 {
	switch r.trend(value, target) {
	case 1:
		return max(r.current, replicasFor(value, target, pods))
	case -1:
		return min(r.current, replicasFor(value, target, pods))
	}
	return r.current
}

// replicasFor multiplies before it divides, so that a whole result is not rounded up.
func replicasFor(value, target float64, pods int) int32 {
	return toInt32(math.Ceil(value * float64(pods) / target))
}

func toInt32(x float64) int32 { return int32(max(0, min(x, math.MaxInt32))) }

func podCount(n int) string {
	if n == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("%d pods", n)
}
