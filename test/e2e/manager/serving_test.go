package manager_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-project/trimtab/internal/sandbox/cluster"
	"github.com/trimtab-project/trimtab/test/harness"
)

func holder(e *harness.Env, issuer *cluster.Authority, user string, groups ...string) caller {
	e.T.Helper()
	pair, err := issuer.IssueClient(user, groups...)
	e.Must(err)
	certificate, err := pair.TLS()
	e.Must(err)
	return caller{certificates: []tls.Certificate{certificate}}
}

func TestOnlyHealthIsOpen(t *testing.T) {
	e := harness.Exclusive(t)
	e.Kubectl("create", "serviceaccount", "scraper")
	e.Kubectl("create", "clusterrolebinding", e.NS, "--clusterrole=system:monitoring", "--serviceaccount="+e.NS+":scraper")
	scraper, bystander := bearer(e.Kubectl("create", "token", "scraper")), bearer(e.Kubectl("create", "token", "default"))
	admin := holder(e, e.Cluster.CA, "admin", "system:masters")
	asMaster := http.Header{"X-Remote-User": {"admin"}, "X-Remote-Group": {"system:masters"}}
	proxy := holder(e, e.Cluster.FrontProxyCA, "front-proxy-client")
	proxy.header = asMaster

	for source, flags := range map[string][]string{"files": nil, "the cluster": {"--client-ca-file=", "--requestheader-client-ca-file="}} {
		port := e.FreePort()
		e.RestartManager(append(flags, fmt.Sprint("--secure-port=", port))...)
		for _, c := range []struct {
			caller
			who, paths string
			want       int
		}{
			{admin, "an administrator", "/metrics /configz /debug/pprof/ /debug/pprof/heap", http.StatusOK},
			{proxy, "the front proxy", "/configz", http.StatusOK},
			{scraper, "a scraper", "/metrics", http.StatusOK},
			{scraper, "a scraper", "/configz /debug/pprof/heap", http.StatusForbidden},
			{bystander, "another account", "/metrics", http.StatusForbidden},
			{caller{}, "nobody", "/healthz /livez /readyz", http.StatusOK},
			{caller{}, "nobody", "/metrics /configz /debug/pprof/ /healthz/../metrics", http.StatusForbidden},
			{caller{header: asMaster}, "a proxy with no certificate", "/metrics", http.StatusForbidden},
			{bearer("made-up"), "a wrong token", "/metrics", http.StatusUnauthorized},
			{holder(e, e.Cluster.FrontProxyCA, "admin", "system:masters"), "another CA's administrator", "/metrics", http.StatusUnauthorized},
		} {
			for path := range strings.FieldsSeq(c.paths) {
				if c.want == http.StatusOK {
					c.await(e, port, path, c.want)
				} else if _, err := c.get(port, path, c.want); err != nil {
					t.Errorf("with CAs from %s, %s: %v", source, c.who, err)
				}
			}
		}
	}
}

func TestMetricsKeepTheirNames(t *testing.T) {
	e := harness.Exclusive(t)
	port := e.FreePort()
	e.RestartManager(fmt.Sprint("--secure-port=", port), "--controllers=replicaset,job,nodelifecycle", "--leader-elect=true", "--profiling=false")
	e.Apply(replicaSet)
	e.Apply(`{apiVersion: v1, kind: Node, metadata: {name: $NS}}`)
	e.Apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: work}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: work}]}}}}`)
	harness.AwaitCount[corev1.Pod](e, "app=web", 1)
	admin := holder(e, e.Cluster.CA, "admin", "system:masters")
	e.Eventually("the metrics", func() error {
		metrics, err := admin.get(port, "/metrics", http.StatusOK)
		for _, series := range []string{
			`leader_election_master_status{name="kube-controller-manager"} 1`,
			`rest_client_requests_total{code="201",`, `rest_client_request_duration_seconds_bucket{`,
			`workqueue_adds_total{`, `workqueue_depth{`, `workqueue_queue_duration_seconds_bucket{`, `workqueue_work_duration_seconds_bucket{`,
			`job_controller_job_syncs_total{action="pods_created",completion_mode="NonIndexed",result="success"} 1`,
			`job_controller_job_sync_duration_seconds_bucket{`, `job_controller_terminated_pods_tracking_finalizer_total{event="add"}`,
			`node_collector_update_node_health_duration_seconds_bucket{`, `node_collector_update_all_nodes_health_duration_seconds_bucket{`,
			`process_cpu_seconds_total `, `go_goroutines `, `trimtab_build_info{`,
		} {
			if err == nil && !strings.Contains(metrics, "\n"+series) {
				err = fmt.Errorf("there is no %s", series)
			}
		}
		return err
	})
	admin.await(e, port, "/debug/pprof/", http.StatusNotFound)
}

func TestServingCertificateIsReloaded(t *testing.T) {
	e := harness.Exclusive(t)
	port, certFile, keyFile := e.FreePort(), filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	for i, name := range []string{"first.test", "second.test"} {
		pair, err := e.Cluster.CA.IssueServing(name)
		e.Must(err)
		e.Must(os.WriteFile(keyFile, pair.Key, 0o600))
		e.Must(os.WriteFile(certFile, pair.Cert, 0o600))
		if i == 0 {
			e.RestartManager(fmt.Sprint("--secure-port=", port), "--tls-cert-file="+certFile, "--tls-private-key-file="+keyFile)
		}
		e.Eventually("a certificate for "+name, func() error {
			conn, err := tls.Dial("tcp", fmt.Sprint("127.0.0.1:", port), &tls.Config{RootCAs: e.Cluster.CA.Pool(), ServerName: name})
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
}

func TestNoSecretIsShownAtAnyVerbosity(t *testing.T) {
	e := harness.Exclusive(t)
	e.StopManager()
	port := e.FreePort()
	flags := e.Cluster.ManagerFlags(fmt.Sprint("--secure-port=", port), "--leader-elect=false", "-v=10", "--logging-format=json")
	process, err := e.Cluster.StartProcess("verbose", binary(e), append([]string{"run"}, flags...))
	e.Must(err)
	defer process.Stop()

	const joinSecret, password = "0123456789abcdef", "correct-horse-battery"
	e.Kubectl("create", "secret", "generic", "password", "--from-literal=password="+password)
	e.In("kube-system").Kubectl("create", "secret", "generic", "bootstrap-token-abcdef", "--type=bootstrap.kubernetes.io/token",
		"--from-literal=token-id=abcdef", "--from-literal=token-secret="+joinSecret, "--from-literal=expiration=2020-01-01T00:00:00Z")
	e.Apply(tokenSecret)
	token := string(harness.Await(e, "token", func(s *corev1.Secret) bool { return len(s.Data["token"]) > 0 }).Data["token"])
	harness.AwaitGone[corev1.Secret](e.In("kube-system"), "bootstrap-token-abcdef")
	bearer(token).await(e, port, "/metrics", http.StatusForbidden)

	admin := holder(e, e.Cluster.CA, "admin", "system:masters")
	shown := map[string]string{
		"the metrics": admin.await(e, port, "/metrics", http.StatusOK),
		"/configz":    admin.await(e, port, "/configz", http.StatusOK),
		"an Event":    e.Kubectl("get", "events", "--all-namespaces", "--output=json"),
	}
	process.Stop()
	log, err := os.ReadFile(process.LogPath)
	e.Must(err)
	shown["the log"] = string(log)
	for line := range strings.Lines(string(log)) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a log line is not JSON: %s", line)
		}
	}
	if !strings.Contains(string(log), `"v":4`) {
		t.Error("-v had no effect")
	}
	for where, text := range shown {
		// Every JWT begins with eyJ, the manager's own included.
		for _, secret := range []string{token, joinSecret, password, "eyJhbGci", "PRIVATE KEY"} {
			if strings.Contains(text, secret) || strings.Contains(text, base64.RawStdEncoding.EncodeToString([]byte(secret[:len(secret)/3*3]))) {
				t.Errorf("%s shows %.12s...", where, secret)
			}
		}
	}
}
