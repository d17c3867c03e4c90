//go:build system

package vpa_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-project/trimtab/controllers/scaling/vpa"
	"github.com/trimtab-project/trimtab/internal/sandbox/cluster"
	"github.com/trimtab-project/trimtab/test/e2e/vpa/vpatest"
	"github.com/trimtab-project/trimtab/test/harness"
	"github.com/trimtab-project/trimtab/test/harness/faultproxy"
	"github.com/trimtab-project/trimtab/test/harness/project"
)

func TestMain(m *testing.M) {
	harness.Main(m, harness.Options{Nodes: 1, NoScheduler: true, Metrics: true})
}

const (
	user          = "system:serviceaccount:kube-system:trimtab-vpa"
	before, after = "100m/0 0/0", "588m/0 363Mi/0"
)

// beside runs the autoscaler alone, in processes of its own, beside the harness's manager.
type beside struct {
	*harness.Env
	binary, kubeconfig string
	flags              []string
	proxy              *faultproxy.Proxy
	started            int
}

func newBeside(t *testing.T) *beside {
	e := harness.Exclusive(t)
	b := &beside{Env: e, kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), flags: []string{
		"--controllers=" + vpa.Name, "--vpa-sync-period=1s", fmt.Sprint("--vpa-webhook-listen=127.0.0.1:", e.FreePort()), "--secure-port=0",
		"--leader-elect-resource-name=trimtab-vpa", "--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=4s", "--leader-elect-retry-period=500ms",
	}}
	var err error
	b.binary, err = project.Binary()
	b.Must(err)
	b.proxy, err = faultproxy.Start(b.Cluster)
	b.Must(err)
	t.Cleanup(b.proxy.Close)
	b.Must(b.Cluster.WriteKubeconfig(b.kubeconfig, b.proxy.URL, user))
	return b
}

// install applies what "trimtab manifests" prints.
func (b *beside) install(flags ...string) {
	printed, err := exec.Command(b.binary, slices.Concat([]string{"manifests", "--as=" + user}, b.flags, flags)...).Output()
	b.Must(err)
	_, err = b.In("kube-system").TryKubectl(string(printed), "apply", "-f", "-")
	b.Must(err)
}

func (b *beside) start(flags ...string) *cluster.Process {
	b.started++
	return b.Start(fmt.Sprint("vpa-", b.started), b.binary, slices.Concat([]string{"run", "--kubeconfig=" + b.kubeconfig}, b.flags, flags)...)
}

func (b *beside) count(verb, resource string) int {
	return len(b.proxy.Requests(faultproxy.Match{Verb: verb, Resource: resource, Namespace: b.NS}))
}

// awaitRounds waits for n more readings of the metrics.
func (b *beside) awaitRounds(n int) {
	b.T.Helper()
	reads := func() int {
		return len(b.proxy.Requests(faultproxy.Match{Where: func(r faultproxy.Request) bool { return r.Group == "metrics.k8s.io" && r.Namespace == b.NS }}))
	}
	want := reads() + n
	b.Eventually("further rounds", func() error { return harness.Check(reads() >= want, "%d reads of %d", reads(), want) })
}

func (b *beside) noEviction(why string) {
	b.T.Helper()
	b.awaitRounds(3)
	b.Must(harness.Check(b.count("create", "pods/eviction") == 0, "a pod was evicted although %s", why))
}

func TestBesideAnotherManagerAcrossAKill(t *testing.T) {
	b := newBeside(t)
	e := b.Env
	vpatest.Deploy(e, 4, "requests: {cpu: 100m}")

	// Without its CRDs it names the remedy.
	b.install("--crds=false")
	early := b.start()
	b.AwaitLog(early, "trimtab manifests --as="+user)
	early.Stop()
	standard, _ := project.Manifests()
	standard = filepath.Join(standard, "vpa", "00-crds.yaml")
	if _, err := os.Stat(standard); err == nil {
		t.Log("using the standard CRDs")
		e.Kubectl("apply", "-f", standard)
	} else {
		b.install()
	}

	vpatest.AwaitSizes(e, map[string]int{before: 4})
	harness.Always(e, "app=web", func(pods []corev1.Pod) error {
		ready := len(slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !vpatest.Ready(&pod) }))
		return harness.Check(ready >= 3, "%d pods are ready", ready)
	})
	vpatest.Autoscale(e, vpa.Recreate)
	// This one tells the API server of a webhook where there is none.
	deaf := b.start(fmt.Sprint("--vpa-webhook-url=https://127.0.0.1:", b.FreePort()))
	vpatest.Await(e, "web", func(a *vpa.Autoscaler) bool {
		return a.Status.Holds(vpa.RecommendationProvided) && !a.Status.Holds(vpa.LowConfidence)
	})
	b.noEviction("the webhook cannot be reached")
	began := vpatest.Await(e, "web-app", func(*vpa.Checkpoint) bool { return true }).Status

	e.Apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, maxUnavailable: 0}}`)
	deaf.Stop()
	leader := b.start()
	b.AwaitLog(leader, "Serving the webhook")
	b.noEviction("its budget is spent")
	standby := b.start()
	b.AwaitLog(standby, "port is taken")
	certificate := harness.Get[corev1.Secret](e.In("kube-system"), "trimtab-vpa-webhook")

	e.Kubectl("delete", "pdb/web")
	harness.AwaitList(e, "app=web", func(pods []corev1.Pod) bool {
		return slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return vpatest.Size(&pod) == after })
	})
	leader.Kill()
	killed := vpatest.Await(e, "web-app", func(*vpa.Checkpoint) bool { return true }).Status
	vpatest.AwaitSizes(e, map[string]int{after: 4})

	resumed := vpatest.Await(e, "web-app", func(c *vpa.Checkpoint) bool { return c.Status.LastUpdateTime > killed.LastUpdateTime }).Status
	e.Must(harness.Check(resumed.FirstSampleStart == began.FirstSampleStart && resumed.TotalSamplesCount > killed.TotalSamplesCount,
		"the history did not carry on: it was %+v, and is %+v", killed, resumed))
	e.Must(harness.Equal(harness.Get[corev1.Secret](e.In("kube-system"), certificate.Name).ResourceVersion, certificate.ResourceVersion))

	// With no manager left, pods are admitted as they are.
	standby.Kill()
	vpatest.Scale(e, 5)
	vpatest.AwaitSizes(e, map[string]int{after: 4, before: 1})

	for _, r := range b.proxy.Requests(faultproxy.Match{Where: func(r faultproxy.Request) bool { return r.Denied != "" }}) {
		t.Errorf("RBAC refused %v: %s", r, r.Denied)
	}
}
