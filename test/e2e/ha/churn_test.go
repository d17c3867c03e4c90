//go:build chaos

package ha_test

import (
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-project/trimtab/test/harness"
)

var churn = flag.Duration("churn", time.Hour, "how long to make and delete namespaces of pods")

func TestChurnLeavesNothingBehind(t *testing.T) {
	e := newElection(t)
	port := e.FreePort()
	// The journal is short, so that it is full before the level is taken.
	e.join(fmt.Sprint("--secure-port=", port), "--journal-entries=100", "--bind-address=127.0.0.1", "--authorization-always-allow-paths=/metrics,/debug/pprof/*")

	rounds := 0
	round := func() {
		in := e.NewNamespace()
		in.Kubectl("create", "deployment", "app", "--image=app:1", "--replicas=20")
		in.Kubectl("expose", "deployment/app", "--port=80")
		in.Kubectl("create", "job", "once", "--image=app:1")
		in.Kubectl("set", "image", "deployment/app", "app=app:2")
		in.Kubectl("rollout", "status", "deployment/app")
		harness.Delete[corev1.Namespace](in, in.NS)
		harness.AwaitGone[corev1.Namespace](in, in.NS)
		rounds++
	}
	for range 3 {
		round() // Until every controller has its token and its series.
	}
	goroutines, heap := levels(e.Env, port)
	for end := time.Now().Add(*churn); time.Now().Before(end); {
		round()
	}
	// The allowance is for what is bounded but fills slowly: shared values and folded Events.
	const allowance = 8 << 20
	e.Eventually("goroutines and memory return to their level", func() error {
		goroutinesNow, heapNow := levels(e.Env, port)
		t.Logf("after %d rounds: %.0f goroutines from %.0f; a live heap of %.1f MiB from %.1f", rounds, goroutinesNow, goroutines, heapNow/(1<<20), heap/(1<<20))
		return harness.Check(goroutinesNow <= goroutines+5 && heapNow <= heap+allowance, "they have grown")
	})
}

func levels(e *harness.Env, port int) (goroutines, heap float64) {
	value := func(text, pattern string) float64 {
		match := regexp.MustCompile(`(?m)^` + pattern + ` (\S+)$`).FindStringSubmatch(text)
		e.Must(harness.Check(match != nil, "%s is not served", pattern))
		n, err := strconv.ParseFloat(match[1], 64)
		e.Must(err)
		return n
	}
	return value(e.SecurePage(port, "/metrics"), "go_goroutines"), value(e.SecurePage(port, "/debug/pprof/heap?gc=1&debug=1"), "# HeapAlloc =")
}
