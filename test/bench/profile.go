package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/trimtab-project/trimtab/internal/sandbox/cluster"
)

// profiler fetches profiles from the manager's secure port. A nil one does nothing.
type profiler struct {
	flags  []string
	client rest.Interface
	stem   string
}

func newProfiler(c *cluster.Cluster, stem string) (*profiler, error) {
	port, err := cluster.FreePort()
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(stem), 0o755)); err != nil {
		return nil, err
	}
	config := c.Config()
	config.Host, config.Timeout = fmt.Sprint("https://127.0.0.1:", port), time.Hour
	serving := filepath.Join(c.Dir, "pki", "apiserver")
	return &profiler{
		flags:  []string{fmt.Sprint("--secure-port=", port), "--tls-cert-file=" + serving + ".crt", "--tls-private-key-file=" + serving + ".key"},
		client: discovery.NewDiscoveryClientForConfigOrDie(config).RESTClient(),
		stem:   stem,
	}, nil
}

func (p *profiler) cpu(ctx context.Context, length time.Duration) error {
	if p == nil {
		return nil
	}
	return p.save(ctx, p.client.Get().AbsPath("/debug/pprof/profile").Param("seconds", fmt.Sprint(int(length.Seconds()))), ".cpu.pprof")
}

func (p *profiler) heap(ctx context.Context) error {
	if p == nil {
		return nil
	}
	return p.save(ctx, p.client.Get().AbsPath("/debug/pprof/heap").Param("gc", "1"), ".heap.pprof")
}

// save retries, since the manager may only just be starting.
func (p *profiler) save(ctx context.Context, request *rest.Request, suffix string) (err error) {
	var profile []byte
	_ = wait.ExponentialBackoffWithContext(ctx, wait.Backoff{Duration: 20 * time.Millisecond, Steps: 500}, func(context.Context) (bool, error) {
		profile, err = request.DoRaw(ctx)
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("fetch a profile: %w", err)
	}
	return os.WriteFile(p.stem+suffix, profile, 0o644)
}
