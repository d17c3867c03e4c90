//go:build system

// Package beside runs extensions as a process next to kube-controller-manager, with no right but those that
// trimtab manifests prints.
package beside

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/trimtab-project/trimtab/internal/sandbox/cluster"
	"github.com/trimtab-project/trimtab/test/harness"
	"github.com/trimtab-project/trimtab/test/harness/project"
)

// Main is harness.Main with kube-controller-manager as the cluster's manager.
func Main(m *testing.M, o harness.Options) {
	if err := os.Setenv("TRIMTAB_E2E_MANAGER", "upstream"); err != nil {
		panic(err)
	}
	harness.Main(m, o)
}

// Manager is one installation, under a user and a Lease of its own.
type Manager struct {
	*cluster.Process
	env     *harness.Env
	program string
	flags   []string
	starts  int
}

// Trimtab returns the path of the binary.
func Trimtab(e *harness.Env) string {
	e.T.Helper()
	path, err := project.Binary()
	e.Must(err)
	return path
}

// Install applies the program's manifests for these flags, and starts it. The test fails if it is ever refused.
func Install(e *harness.Env, program string, flags ...string) *Manager {
	e.T.Helper()
	user, kubeconfig := "system:serviceaccount:"+e.NS+":trimtab", filepath.Join(e.T.TempDir(), "kubeconfig")
	flags = slices.Concat(flags, []string{
		"--secure-port=0", "--leader-elect-resource-namespace=" + e.NS, "--leader-elect-resource-name=extensions",
		"--leader-elect-lease-duration=4s", "--leader-elect-renew-deadline=3s", "--leader-elect-retry-period=250ms",
	})
	ApplyManifests(e, program, append([]string{"--as=" + user}, flags...)...)
	e.Must(e.Cluster.WriteKubeconfig(kubeconfig, e.Proxy.URL, user))
	m := &Manager{env: e, program: program, flags: append(flags, "--kubeconfig="+kubeconfig)}
	m.Start()
	return m
}

// ApplyManifests applies what the program prints for these flags.
func ApplyManifests(e *harness.Env, program string, flags ...string) {
	e.T.Helper()
	e.Apply(e.Output("", program, append([]string{"manifests"}, flags...)...))
}

// Start starts the process anew, as after Kill.
func (m *Manager) Start() {
	e := m.env
	e.T.Helper()
	m.starts++
	m.Process = e.Start(fmt.Sprint(e.NS, "-", m.starts), m.program, append([]string{"run"}, m.flags...)...)
}
