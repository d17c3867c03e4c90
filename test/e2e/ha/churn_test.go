//go:build chaos

package ha_test

import (
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net/http"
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
	e.join(fmt.Sprint("--secure-port=", port), "--bind-address=127.0.0.1", "--authorization-always-allow-paths=/metrics,/debug/pprof/*")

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
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	get := func(path string) []byte {
		reply, err := client.Get(fmt.Sprintf("https://127.0.0.1:%d%s", port, path))
		e.Must(err)
		defer func() { _ = reply.Body.Close() }()
		body, err := io.ReadAll(reply.Body)
		e.Must(err)
		return body
	}
	value := func(text []byte, pattern string) float64 {
		match := regexp.MustCompile(`(?m)^` + pattern + ` (\S+)$`).FindSubmatch(text)
		e.Must(harness.Check(match != nil, "%s is not served", pattern))
		n, err := strconv.ParseFloat(string(match[1]), 64)
		e.Must(err)
		return n
	}
	return value(get("/metrics"), "go_goroutines"), value(get("/debug/pprof/heap?gc=1&debug=1"), "# HeapAlloc =")
}
