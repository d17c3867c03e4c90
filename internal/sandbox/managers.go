package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/trimtab-project/trimtab/internal/journal"
	"github.com/trimtab-project/trimtab/internal/manager"
	"github.com/trimtab-project/trimtab/internal/manager/options"
	"github.com/trimtab-project/trimtab/internal/sandbox/cluster"
	"github.com/trimtab-project/trimtab/kit"
)

const statusTimeout = 5 * time.Second

// managers are the replicas of the controller manager. One that is killed on request comes back; any other exit ends the sandbox.
type managers struct {
	cluster  *cluster.Cluster
	options  *options.Options
	program  string
	replicas []*replica
	fail     func(error)
	// journal reaches every replica. It is nil if they have no secure port.
	journal *journal.Client

	mu      sync.Mutex
	stopped bool
}

type replica struct {
	// name also names its log.
	name string
	args []string
	// url and client are those of its secure port, if it has one.
	url    string
	client *journal.Client
	// process is nil while it is down on request. The managers' lock guards it.
	process *cluster.Process
}

func (m *managers) String() string {
	if len(m.replicas) > 1 {
		return "two replicas of " + m.replicas[0].name
	}
	return m.replicas[0].name
}

// omit reports whether the flags are known to leave a controller off.
func (m *managers) omit(controller string) bool {
	running, err := manager.Describe(m.options)
	return err == nil && !slices.ContainsFunc(running, func(d kit.Description) bool { return d.Name == controller })
}

func (m *managers) start() error {
	for _, r := range m.replicas {
		if err := m.launch(r); err != nil {
			return err
		}
	}
	return nil
}

func (m *managers) launch(r *replica) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopped {
		return nil
	}
	process, err := m.cluster.StartProcess(r.name, m.program, r.args)
	if err != nil {
		return err
	}
	r.process = process
	go func() {
		<-process.Done()
		m.mu.Lock()
		defer m.mu.Unlock()
		if r.process == process {
			m.fail(process.Err())
		}
	}()
	return nil
}

// take returns the process of r, whose end is then no failure. It is nil if r is down.
func (m *managers) take(r *replica) (process *cluster.Process) {
	m.mu.Lock()
	defer m.mu.Unlock()
	process, r.process = r.process, nil
	return process
}

func (m *managers) stop() {
	m.mu.Lock()
	m.stopped = true
	m.mu.Unlock()
	var stopping sync.WaitGroup
	for _, r := range m.replicas {
		if process := m.take(r); process != nil {
			stopping.Go(process.Stop)
		}
	}
	stopping.Wait()
}

// leader returns nil between two leaders.
func (m *managers) leader(ctx context.Context) *replica {
	if len(m.replicas) == 1 {
		return m.replicas[0]
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	for _, r := range m.replicas {
		if status, err := r.client.Status(ctx); err == nil && status.Acting {
			return r
		}
	}
	return nil
}

// killLeader gives the leader no chance to release its Lease. It comes back once the standby has had its turn.
func (m *managers) killLeader(ctx context.Context) (string, error) {
	var process *cluster.Process
	leader := m.leader(ctx)
	if leader != nil {
		process = m.take(leader)
	}
	if process == nil {
		return "", errors.New("no manager leads just now")
	}
	process.Kill()

	lease, pause := m.options.Election.LeaseDuration, 2*time.Second
	next := fmt.Sprintf("It restarts in %s.", pause)
	if len(m.replicas) > 1 {
		pause += lease
		next = fmt.Sprintf("The standby takes over when the Lease expires, in about %s.", lease)
	} else if m.options.Election.Enabled {
		next = fmt.Sprintf("It restarts, and acts when its old Lease expires, in about %s.", lease)
	}
	time.AfterFunc(pause, func() {
		if err := m.launch(leader); err != nil {
			m.fail(err)
		}
	})
	return "Killed the leader. " + next, nil
}
