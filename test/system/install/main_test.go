//go:build system

// Package install_test tries each way to install Trimtab, from outside the checkout.
package install_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/trimtab-project/trimtab/internal/sandbox/cluster"
	"github.com/trimtab-project/trimtab/test/harness"
	"github.com/trimtab-project/trimtab/test/harness/project"
)

func TestMain(m *testing.M) { harness.Main(m, harness.Options{Nodes: 1}) }

func inProject(e *harness.Env, path string) string {
	root, err := project.Root()
	e.Must(err)
	return filepath.Join(root, path)
}

func read(e *harness.Env, path ...string) []byte {
	e.T.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	e.Must(err)
	return data
}

func write(e *harness.Env, path string, data []byte) {
	e.T.Helper()
	e.Must(os.MkdirAll(filepath.Dir(path), 0o755))
	e.Must(os.WriteFile(path, data, 0o600))
}

func contains(e *harness.Env, got, want string) {
	e.T.Helper()
	if !strings.Contains(got, want) {
		e.T.Errorf("no %q in:\n%s", want, got)
	}
}

func runsTheSandbox(e *harness.Env, program string) {
	e.T.Helper()
	contains(e, e.Output(e.T.TempDir(), program, "sandbox", "--until-ready"), "Ready: ")
}

// managesTheCluster shows that a process, and no other, runs the controllers.
func managesTheCluster(e *harness.Env, manager *cluster.Process) {
	e.T.Helper()
	e.AwaitLog(manager, "Became the leader")
	e.Kubectl("create", "deployment", "web", "--image=web:1", "--replicas=2")
	harness.Await(e, "web", func(d *appsv1.Deployment) bool { return d.Status.ReadyReplicas == 2 })
}
