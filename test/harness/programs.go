package harness

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/trimtab-project/trimtab/internal/sandbox/cluster"
)

// Output runs a program in dir, which may be empty, and returns its standard output. It must succeed.
func (e *Env) Output(dir, program string, args ...string) string {
	e.T.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(e.Ctx, program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		e.T.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, out, &stderr)
	}
	return string(out)
}

// Start runs a program until the test ends. The name is that of its log, whose end is shown if the test fails.
func (e *Env) Start(name, program string, args ...string) *cluster.Process {
	e.T.Helper()
	p, err := e.Cluster.StartProcess(name, program, args)
	e.Must(err)
	e.T.Cleanup(func() {
		if p.Kill(); e.T.Failed() {
			e.T.Logf("the log of %s ends:\n%s", name, p.LogTail(30))
		}
	})
	return p
}

// AwaitLog returns the first group of a pattern, once a program's log matches it.
func (e *Env) AwaitLog(p *cluster.Process, pattern string) (group string) {
	e.T.Helper()
	e.Eventually(p.Name+" to log "+pattern, func() error {
		ended := p.Err()
		log, err := os.ReadFile(p.LogPath)
		e.Must(err)
		match := regexp.MustCompile(pattern).FindStringSubmatch(string(log))
		if len(match) > 1 {
			group = match[1]
		} else if match == nil {
			e.Must(ended)
		}
		return Check(match != nil, "it has not")
	})
	return group
}

// KubeconfigOf returns the path of a kubeconfig for a user. It bypasses the proxy.
func (e *Env) KubeconfigOf(user string) string {
	e.T.Helper()
	path := filepath.Join(e.T.TempDir(), "kubeconfig")
	e.Must(e.Cluster.WriteKubeconfig(path, e.Cluster.URL, user))
	return path
}

// FreePort returns a loopback port for a program of the test to listen on.
func (e *Env) FreePort() int {
	e.T.Helper()
	port, err := cluster.FreePort()
	e.Must(err)
	return port
}

// SecurePage waits until a manager on a loopback port serves a path to anybody, and returns the page.
func (e *Env) SecurePage(port int, path string) (page string) {
	e.T.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	e.Eventually(path+" to be served", func() error {
		reply, err := client.Get(fmt.Sprintf("https://127.0.0.1:%d%s", port, path))
		if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		body, err := io.ReadAll(reply.Body)
		page = string(body)
		return errors.Join(err, Check(reply.StatusCode == http.StatusOK, "%s: %.200s", reply.Status, page))
	})
	return page
}
