package harness

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-project/trimtab/internal/sandbox/cluster"
	"github.com/trimtab-project/trimtab/internal/sandbox/kubebin"
	"github.com/trimtab-project/trimtab/internal/sandbox/simcsi"
	"github.com/trimtab-project/trimtab/internal/sandbox/simmetrics"
	"github.com/trimtab-project/trimtab/internal/sandbox/simnode"
	"github.com/trimtab-project/trimtab/test/harness/faultproxy"
)

// Env is one test's hold on the cluster. Its helpers fail the test on an error, so call them from the test's goroutine.
type Env struct {
	T *testing.T
	// Ctx stays usable in the test's cleanups.
	Ctx context.Context
	// NS is the test's namespace. It is unique, so it also makes a good prefix for cluster-scoped names.
	NS string
	// Client and Dynamic act as the administrator, and bypass the proxy.
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	Cluster *cluster.Cluster
	Nodes   *simnode.Fleet
	// Storage and Metrics are nil unless Options asked for them.
	Storage *simcsi.Driver
	Metrics *simmetrics.Server
	// Proxy carries all of the manager's requests. Inject, HoldCache and Requests are its safer forms.
	Proxy *faultproxy.Proxy
	// Timeout bounds each wait.
	Timeout time.Duration

	suite     *suite
	exclusive bool
	began     time.Time
}

// New makes the test parallel and gives it a namespace, with a default ServiceAccount.
func New(t *testing.T) *Env {
	t.Helper()
	t.Parallel()
	e := newEnv(t, false)
	e.suite.parallel.Add(1)
	t.Cleanup(func() { e.suite.parallel.Add(-1) })
	return e
}

// Exclusive is New for a test that affects the whole cluster. The test is not made parallel, so it runs alone, before
// the parallel ones. Its namespace is deleted when it ends.
func Exclusive(t *testing.T) *Env {
	t.Helper()
	e := newEnv(t, true)
	if e.suite.parallel.Load() > 0 {
		t.Fatal("an exclusive test cannot run inside or beside a parallel one")
	}
	return e
}

func newEnv(t *testing.T, exclusive bool) *Env {
	t.Helper()
	s := current
	if s == nil {
		t.Fatal("the package's TestMain must call harness.Main")
	}
	e := &Env{
		T: t, Ctx: context.WithoutCancel(t.Context()), Client: s.client, Dynamic: s.dynamic, Cluster: s.cluster,
		Nodes: s.fleet, Storage: s.storage, Metrics: s.metrics, Proxy: s.proxy,
		Timeout: s.timeout, suite: s, exclusive: exclusive, began: time.Now(),
	}
	e.NS = e.NewNamespace().NS
	t.Cleanup(func() {
		if t.Failed() {
			e.explain()
		}
		if exclusive {
			_ = e.Client.CoreV1().Namespaces().Delete(e.Ctx, e.NS, metav1.DeleteOptions{})
			e.Must(s.manager.restore())
		}
	})
	// Pods need the account, and no test should depend on a controller that it is not about.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	if _, err := e.Client.CoreV1().ServiceAccounts(e.NS).Create(e.Ctx, account, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		e.Must(err)
	}
	return e
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// NewNamespace creates another namespace, with nothing in it, and returns an Env for it.
func (e *Env) NewNamespace() *Env {
	e.T.Helper()
	stem := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(e.T.Name(), "Test")), "")
	name := fmt.Sprintf("t%.24s-%d", stem, e.suite.namespaces.Add(1))
	_, err := e.Client.CoreV1().Namespaces().Create(e.Ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	e.Must(err)
	return e.In(name)
}

// In returns an Env for the same test in another namespace.
func (e *Env) In(namespace string) *Env {
	other := *e
	other.NS = namespace
	return &other
}

// For returns an Env for a subtest that shares this one's namespace.
func (e *Env) For(t *testing.T) *Env {
	other := *e
	other.T = t
	return &other
}

// Must fails the test on an error.
func (e *Env) Must(err error) {
	e.T.Helper()
	if err != nil {
		e.T.Fatal(err)
	}
}

func (e *Env) needExclusive(what string) {
	e.T.Helper()
	if !e.exclusive {
		e.T.Fatalf("%s affects other tests: use harness.Exclusive", what)
	}
}

// AddNode registers a simulated node, and deletes it when the test ends. Other tests' pods may land on it unless it
// is tainted or the test is exclusive.
func (e *Env) AddNode(n simnode.Node) {
	e.T.Helper()
	e.Must(e.Nodes.Add(e.Ctx, n))
	e.T.Cleanup(func() { _ = e.Client.CoreV1().Nodes().Delete(e.Ctx, n.Name, metav1.DeleteOptions{}) })
}

// Kubectl runs the real kubectl in the test's namespace and returns its standard output.
func (e *Env) Kubectl(args ...string) string {
	e.T.Helper()
	out, err := e.TryKubectl("", args...)
	e.Must(err)
	return out
}

// TryKubectl is Kubectl with standard input, for a command that may fail. The error holds what kubectl said.
func (e *Env) TryKubectl(stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(e.Ctx, e.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, e.suite.programs[kubebin.Kubectl], append([]string{
		"--kubeconfig=" + e.Cluster.Kubeconfig, "--cache-dir=" + filepath.Join(e.Cluster.Dir, "kubectl-cache"), "--namespace=" + e.NS,
	}, args...)...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	cmd.Env = append(cmd.Environ(), "KUBERC=off", "GOGC=400")
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return string(out), err
}

// explain logs what the manager did and said about a failed test.
func (e *Env) explain() {
	const lines = 25
	var events, writes, log []string
	if list, err := e.Client.CoreV1().Events(e.NS).List(e.Ctx, metav1.ListOptions{}); err == nil {
		for _, ev := range list.Items {
			events = append(events, describeEvent(ev))
		}
	}
	for _, r := range e.Requests(Match{Verb: Write}) {
		writes = append(writes, strings.TrimSpace(r.String()+" "+r.Denied))
	}
	for line := range strings.SplitSeq(cluster.Tail(e.suite.manager.logPath(), 2000), "\n") {
		if e.exclusive || strings.Contains(line, e.NS) || strings.Contains(line, "panic") {
			log = append(log, line)
		}
	}
	last := func(all []string) string { return strings.Join(all[max(0, len(all)-lines):], "\n") }
	e.T.Logf("\n-- Events in %s\n%s\n-- the manager's last writes\n%s\n-- the manager's log\n%s", e.NS, last(events), last(writes), last(log))
}
