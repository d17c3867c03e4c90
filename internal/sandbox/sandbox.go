// Package sandbox runs a whole cluster on loopback: a real control plane, Trimtab, and simulated nodes, metrics and storage.
package sandbox

import (
	"context"
	_ "embed" // For the sample application.
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/trimtab-project/trimtab/internal/sandbox/cluster"
	"github.com/trimtab-project/trimtab/internal/sandbox/kubebin"
	"github.com/trimtab-project/trimtab/internal/sandbox/manifest"
	"github.com/trimtab-project/trimtab/internal/sandbox/simcsi"
	"github.com/trimtab-project/trimtab/internal/sandbox/simmetrics"
	"github.com/trimtab-project/trimtab/internal/sandbox/simnode"
)

// DefaultNodes is the size of a new sandbox.
const DefaultNodes = 3

//go:embed sample.yaml
var sample []byte

// Options are the flags of the sandbox command.
type Options struct {
	// Dir keeps the state. If it is empty, a temporary directory is used and removed.
	Dir     string
	KubeBin string
	// Nodes is nil for DefaultNodes in a new sandbox, and no more than it has in a reopened one.
	Nodes        *int
	DualStack    bool
	FeatureGates string

	Apply    []string
	NoSample bool

	UntilReady bool
	Timeout    time.Duration

	// Upstream runs kube-controller-manager in place of Trimtab.
	Upstream     bool
	ManagerFlags []string
	NoStandby    bool

	// UIPort is the dashboard's port on loopback, or 0 for a free one.
	UIPort int

	// Out takes the report, and Progress everything else.
	Out, Progress io.Writer
}

type sandbox struct {
	Options
	programs kubebin.Programs
	state    state
	cluster  *cluster.Cluster
	managers *managers
	fleet    *simnode.Fleet
	sampled  bool
	// dashboard is the page's address, with its token.
	dashboard string
	// fail ends the run.
	fail    context.CancelCauseFunc
	closers []func()
}

// Run runs a sandbox until ctx ends, one of its programs ends, or, with UntilReady, its workloads are ready.
func Run(ctx context.Context, o Options) (err error) {
	objects, err := manifest.Read(o.Apply...)
	if err != nil {
		return err
	}
	if err := checkManagerFlags(o); err != nil {
		return err
	}
	if o.Dir == "" {
		if o.Dir, err = os.MkdirTemp("", "trimtab-sandbox-"); err != nil {
			return err
		}
		defer func() {
			if err == nil || !strings.Contains(err.Error(), o.Dir) { // Keep a log that the error points to.
				err = errors.Join(err, os.RemoveAll(o.Dir))
			}
		}()
	}
	s := &sandbox{Options: o}
	if s.state, err = openState(o.Dir, o.DualStack); err != nil {
		return fmt.Errorf("--dir: %w", err)
	}
	err = s.run(ctx, objects)
	switch {
	case ctx.Err() == nil || err == nil:
	case o.UntilReady:
		err = errors.New("interrupted before the workloads were ready")
	default:
		err = nil
	}
	return errors.Join(err, s.stop())
}

func (s *sandbox) run(ctx context.Context, objects []manifest.Object) error {
	if err := s.startCluster(ctx); err != nil {
		return err
	}
	ctx, s.fail = context.WithCancelCause(ctx)
	defer s.fail(nil)
	supervise := func(p *cluster.Process) {
		<-p.Done()
		s.fail(p.Err())
	}
	go supervise(s.cluster.APIServer())
	go supervise(s.cluster.Scheduler())

	// The metrics APIs must answer before a manager's discovery meets those of an earlier run.
	for _, step := range []func(context.Context) error{
		s.simulate,
		s.startManagers,
		s.openDashboard,
		func(ctx context.Context) error { return s.seed(ctx, objects) },
		s.serve,
	} {
		if err := step(ctx); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *sandbox) startCluster(ctx context.Context) (err error) {
	find := kubebin.Options{Dir: s.KubeBin, Progress: s.Progress}
	if s.Upstream {
		find.Also = []string{kubebin.ControllerManager}
	}
	if s.programs, err = kubebin.Ensure(ctx, find); err != nil {
		return err
	}
	_, _ = fmt.Fprintln(s.Progress, "Starting etcd, kube-apiserver and kube-scheduler...")
	s.cluster, err = cluster.Start(ctx, cluster.Options{Dir: s.Dir, Programs: s.programs, DualStack: s.state.DualStack, FeatureGates: s.FeatureGates})
	return err
}

func (s *sandbox) simulate(ctx context.Context) error {
	logFile, err := os.OpenFile(filepath.Join(s.Dir, "logs", "sandbox.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { _ = logFile.Close() })
	log := slog.New(slog.NewTextHandler(logFile, nil))
	klog.SetSlogLogger(log)

	nodes := simnode.Options{Zones: []string{"zone-a", "zone-b", "zone-c"}, DualStack: s.state.DualStack, Log: log}
	if s.Nodes != nil {
		nodes.Nodes = *s.Nodes
	} else if !s.state.Seeded {
		nodes.Nodes = DefaultNodes
	}
	config := s.cluster.Config()
	if s.fleet, err = simnode.Start(ctx, config, nodes); err != nil {
		return err
	}
	s.closers = append(s.closers, s.fleet.Close)
	storage, err := simcsi.Start(ctx, config, simcsi.Options{NoClasses: s.state.Seeded, Log: log})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, storage.Close)
	metrics, err := simmetrics.Start(ctx, config, simmetrics.Options{Log: log})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, metrics.Close)
	return nil
}

// seed applies the user's objects or, in a new sandbox that has none, the sample.
func (s *sandbox) seed(ctx context.Context, objects []manifest.Object) (err error) {
	if s.sampled = len(objects) == 0 && !s.NoSample && !s.state.Seeded; s.sampled {
		if objects, err = manifest.Parse("sample.yaml", sample); err != nil {
			return err
		}
	}
	config := s.cluster.Config()
	config.WarningHandler = rest.NewWarningWriter(s.Progress, rest.WarningWriterOptions{Deduplicate: true})
	if err := manifest.Apply(ctx, config, objects, manifest.Options{NoQuotaController: s.managers.omit("resourcequota-controller")}); err != nil {
		return err
	}
	s.state.Seeded = true
	return s.state.save(s.Dir)
}

func (s *sandbox) serve(ctx context.Context) error {
	if !s.UntilReady {
		s.greet()
	}
	ready, err := awaitReady(ctx, s.cluster.Config(), s.Timeout)
	switch {
	case err == nil:
		_, _ = fmt.Fprintf(s.Out, "Ready: %s, on simulated nodes. No container runs.\n", count(ready, "workload"))
	case !s.UntilReady && ctx.Err() == nil:
		_, _ = fmt.Fprintln(s.Progress, "Warning:", err)
	}
	if !s.UntilReady {
		<-ctx.Done()
	}
	return err
}

// stop ends the managers first, so that they never see the simulation vanish.
func (s *sandbox) stop() error {
	if s.managers != nil {
		s.managers.stop()
	}
	for i := len(s.closers) - 1; i >= 0; i-- {
		s.closers[i]()
	}
	if s.cluster == nil {
		return nil
	}
	return s.cluster.Stop()
}
