// Package sandbox_test tries the built sandbox command as its users do.
package sandbox_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/trimtab-project/trimtab/internal/sandbox/kubebin"
	"github.com/trimtab-project/trimtab/test/harness"
	"github.com/trimtab-project/trimtab/test/harness/project"
)

// command is one run of trimtab sandbox.
type command struct {
	*exec.Cmd
	t       *testing.T
	outPath string
	// temp is its TMPDIR.
	temp string
	done chan struct{}
}

func start(t *testing.T, args ...string) *command {
	t.Helper()
	if harness.Upstream() {
		args = append([]string{"--upstream"}, args...)
	}
	out := harness.Value(os.Create(filepath.Join(t.TempDir(), "output")))(t)
	c := &command{
		Cmd: exec.Command(harness.Value(project.Binary())(t), append([]string{"sandbox"}, args...)...),
		t:   t, outPath: out.Name(), temp: harness.Value(os.MkdirTemp("", "sandbox-test-"))(t), done: make(chan struct{}),
	}
	c.Stdout, c.Stderr, c.Env = out, out, append(os.Environ(), "TMPDIR="+c.temp)
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = c.Wait()
		close(c.done)
	}()
	t.Cleanup(func() {
		_ = c.Process.Signal(os.Interrupt)
		<-c.done
		_, _ = out.Close(), os.RemoveAll(c.temp)
	})
	return c
}

func (c *command) output() string { return string(harness.Value(os.ReadFile(c.outPath))(c.t)) }

func (c *command) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *command) awaitOutput(want string) {
	c.t.Helper()
	harness.Until(c.t, func() error {
		ended, out := c.ended(), c.output()
		if ended && !strings.Contains(out, want) {
			c.t.Fatalf("the sandbox ended without saying %q:\n%s", want, out)
		}
		return harness.Check(strings.Contains(out, want), "no %q in:\n%s", want, out)
	})
}

func (c *command) awaitExit(code int, want string) {
	c.t.Helper()
	harness.Until(c.t, func() error { return harness.Check(c.ended(), "still running:\n%s", c.output()) })
	if got := c.ProcessState.ExitCode(); got != code || !strings.Contains(c.output(), want) {
		c.t.Fatalf("exit code %d, want %d and %q in:\n%s", got, code, want, c.output())
	}
}

// processesIn returns the command lines that name a file in dir.
func processesIn(t *testing.T, dir string) (found []string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("listing processes needs /proc")
	}
	for _, path := range harness.Value(filepath.Glob("/proc/[0-9]*/cmdline"))(t) {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), dir+"/") {
			found = append(found, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return found
}

// user runs kubectl and helm against a sandbox, in one namespace.
type user struct {
	*testing.T
	kubeconfig, namespace string
	home                  string
	programs              kubebin.Programs
}

func newUser(t *testing.T, kubeconfig, namespace string) user {
	t.Helper()
	return user{t, kubeconfig, namespace, t.TempDir(), harness.Value(kubebin.Ensure(t.Context(), kubebin.Options{}))(t)}
}

func (u user) try(program, stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(u.Context(), program, append([]string{"--namespace", u.namespace}, args...)...)
	cmd.Stdin, cmd.Env = strings.NewReader(stdin), append(os.Environ(), "KUBECONFIG="+u.kubeconfig, "HOME="+u.home)
	out, err := cmd.CombinedOutput()
	return strings.Join(strings.Fields(string(out)), " "), err
}

func (u user) run(program, stdin string, args ...string) string {
	u.Helper()
	out, err := u.try(program, stdin, args...)
	if err != nil {
		u.Fatalf("%s %v: %v: %s", filepath.Base(program), args, err, out)
	}
	return out
}

// kubectl splits its line at spaces, and returns the output on one line.
func (u user) kubectl(line string) string {
	u.Helper()
	return u.run(u.programs[kubebin.Kubectl], "", strings.Fields(line)...)
}

func (u user) apply(text string) {
	u.Helper()
	u.run(u.programs[kubebin.Kubectl], text, "apply", "--validate=false", "-f", "-")
}

// await waits for a JSONPath template over what kubectl gets to give exactly want.
func (u user) await(what, template, want string) {
	u.Helper()
	harness.Until(u.T, func() error {
		got, err := u.try(u.programs[kubebin.Kubectl], "", append(strings.Fields("get "+what), "-o", "jsonpath="+template)...)
		return harness.Check(err == nil && got == want, "%s %s is %q, want %q", what, template, got, want)
	})
}

func (u user) awaitNone(what string) {
	u.Helper()
	u.await(what, "{.items[*].metadata.name}", "")
}

func (u user) contains(got, want string) {
	u.Helper()
	if !strings.Contains(got, want) {
		u.Errorf("no %q in %q", want, got)
	}
}
