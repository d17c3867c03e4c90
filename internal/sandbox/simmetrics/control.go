package simmetrics

import (
	"maps"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
)

// Metric names one series of a custom or an external metric.
type Metric struct {
	Namespace string
	// Resource ("pods", "ingresses.networking.k8s.io") and Object name what a custom metric
	// describes, which must exist. Both are empty for an external metric.
	Resource, Object string
	Name             string
	// Labels tell the series of one metric apart, for a metric selector.
	Labels map[string]string
}

// Fault is how requests for a metric misbehave. The zero value is not at all.
type Fault struct {
	// Delay holds each answer back.
	Delay time.Duration
	// Fail answers 503.
	Fail bool
}

type (
	seriesKey struct{ namespace, resource, object, name string }
	faultKey  struct{ namespace, name string }
	sample    struct {
		labels labels.Set
		value  resource.Quantity
	}
	series map[string]sample // by labels
)

func (m Metric) key() seriesKey { return seriesKey{m.Namespace, m.Resource, m.Object, m.Name} }

// Set gives a series a value, which wins over an annotation.
func (s *Server) Set(m Metric, value resource.Quantity) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.series[m.key()] == nil {
		s.series[m.key()] = series{}
	}
	s.series[m.key()][labels.Set(m.Labels).String()] = sample{maps.Clone(m.Labels), value}
}

// SetFault makes a namespace's requests for the named metric misbehave. The empty name means CPU and memory.
func (s *Server) SetFault(namespace, name string, fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[faultKey{namespace, name}] = fault
}

func (s *Server) misbehave(r *http.Request) error {
	s.mu.Lock()
	fault := s.faults[faultKey{r.PathValue("namespace"), r.PathValue("metric")}]
	s.mu.Unlock()
	select {
	case <-time.After(fault.Delay):
	case <-r.Context().Done():
		return r.Context().Err()
	}
	if fault.Fail {
		return apierrors.NewServiceUnavailable("simulated failure of the metrics source")
	}
	return nil
}

func (s *Server) matching(key seriesKey, selector labels.Selector) (samples []sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(s.series[key])) {
		if sample := s.series[key][id]; selector.Matches(sample.labels) {
			samples = append(samples, sample)
		}
	}
	return samples
}

func sum(samples []sample) (total resource.Quantity) {
	for _, sample := range samples {
		total.Add(sample.value)
	}
	return total
}
