package journal_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"

	"github.com/trimtab-project/trimtab/internal/cli"
	"github.com/trimtab-project/trimtab/internal/sandbox/cluster"
	"github.com/trimtab-project/trimtab/test/harness"
)

var (
	managerURL string
	received   receiver
)

func TestMain(m *testing.M) {
	if harness.Upstream() || os.Getenv("TRIMTAB_E2E_REPLICAS") != "" {
		fmt.Println("skipped: these tests are about the secure port of one Trimtab")
		return
	}
	flags := make([]string, 3) // Filled in once there is a cluster, before the manager starts.
	harness.Main(m, harness.Options{Nodes: 1, ManagerFlags: flags, Setup: func(ctx context.Context, c *cluster.Cluster) error {
		otlp, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		server := grpc.NewServer()
		collector.RegisterTraceServiceServer(server, &received)
		go func() { _ = server.Serve(otlp) }()
		context.AfterFunc(ctx, server.Stop)

		port, err := cluster.FreePort()
		if err != nil {
			return err
		}
		managerURL = fmt.Sprint("https://127.0.0.1:", port)
		copy(flags, []string{
			"--tracing-endpoint=" + otlp.Addr().String(), fmt.Sprint("--secure-port=", port), "--cert-dir=" + filepath.Join(c.Dir, "serving"),
		})
		return nil
	}})
}

// receiver is an OTLP collector.
type receiver struct {
	collector.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []*tracev1.Span
}

func (r *receiver) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			r.spans = append(r.spans, scope.Spans...)
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func (r *receiver) all() []*tracev1.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spans
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func managerCA(e *harness.Env) string {
	return filepath.Join(e.Cluster.Dir, "serving", "kube-controller-manager.crt")
}

func runWatch(ctx context.Context, e *harness.Env, out *output, args ...string) int {
	return cli.Run(ctx, append([]string{
		"trimtab", "watch", "--kubeconfig=" + e.Cluster.Kubeconfig, "--cache-dir=" + e.T.TempDir(), "--namespace=" + e.NS,
		"--manager-url=" + managerURL, "--manager-ca=" + managerCA(e),
	}, args...), out, out)
}

// history is "trimtab watch" without the watching.
func history(e *harness.Env, args ...string) (text string, status int) {
	var out output
	status = runWatch(e.Ctx, e, &out, append([]string{"--follow=false", "--tail=-1"}, args...)...)
	return out.String(), status
}

// watch runs "trimtab watch" until the test ends.
func watch(e *harness.Env, args ...string) *output {
	out, ended := new(output), make(chan int)
	go func() { ended <- runWatch(e.T.Context(), e, out, args...) }()
	e.T.Cleanup(func() {
		if status := <-ended; status != 0 {
			e.T.Errorf("watch ended with %d:\n%s", status, out)
		}
	})
	return out
}

const web = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: web:1}]}
`
