//go:build system

// Package chart_test installs the Helm chart beside kube-controller-manager. No container runs here, so the test
// itself starts what the chart's pods would, as their account.
package chart_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-project/trimtab/test/harness"
	"github.com/trimtab-project/trimtab/test/system/internal/beside"
)

const (
	chart = "../../../deploy/helm/trimtab"
	image = "--set=image=registry.example/trimtab:1"
)

func TestMain(m *testing.M) {
	beside.Main(m, harness.Options{Nodes: 2, ManagerFlags: []string{"--controllers=*,-job-controller"}})
}

func helm(e *harness.Env, args ...string) {
	e.T.Helper()
	e.T.Setenv("KUBECACHEDIR", e.T.TempDir())
	e.Output("", "helm", append(args, "--kubeconfig="+e.Cluster.Kubeconfig, "--namespace="+e.NS)...)
}

func account(e *harness.Env) string { return "system:serviceaccount:" + e.NS + ":trimtab" }

// install returns once the release's controllers run. The test fails if the server ever refuses them.
func install(e *harness.Env, values ...string) {
	e.Kubectl("label", "namespace", e.NS, "pod-security.kubernetes.io/enforce=restricted")
	helm(e, append([]string{"install", "trimtab", chart, image, "--wait", "--timeout=2m"}, values...)...)
	container, port := harness.Get[appsv1.Deployment](e, "trimtab").Spec.Template.Spec.Containers[0], e.FreePort()
	kubeconfig := e.T.TempDir() + "/kubeconfig"
	e.Must(e.Cluster.WriteKubeconfig(kubeconfig, e.Proxy.URL, account(e)))
	process := e.Start(e.NS, beside.Trimtab(e), append(container.Args,
		"--kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig,
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port), fmt.Sprint("--vpa-webhook-listen=127.0.0.1:", e.FreePort()))...)
	e.T.Cleanup(func() {
		for _, r := range e.Proxy.Requests(harness.Match{Where: func(r harness.Request) bool { return r.User == account(e) && r.Denied != "" }}) {
			e.T.Errorf("refused: %v: %s", r, r.Denied)
		}
		e.Must(harness.Check(!strings.Contains(process.LogTail(1000), "stays off"), "a controller stayed off"))
	})
	e.AwaitLog(process, "Became the leader")
	e.SecurePage(port, container.LivenessProbe.HTTPGet.Path)
	e.SecurePage(port, container.ReadinessProbe.HTTPGet.Path)
}

func may(e *harness.Env, what string) bool {
	_, err := e.TryKubectl("", slices.Concat([]string{"auth", "can-i", "--as=" + account(e)}, strings.Fields(what))...)
	return err == nil
}

func TestABuiltInControllerGetsItsRightsAndNoMore(t *testing.T) {
	e := harness.Exclusive(t)
	install(e, "--set=controllers={job-controller}", "--set=builtInsAreOffElsewhere=true", "--set=sharding=namespace")
	harness.Await(e, "trimtab", func(b *policyv1.PodDisruptionBudget) bool {
		return b.Status.CurrentHealthy == 2 && b.Status.DisruptionsAllowed == 1
	})
	work := e.NewNamespace()
	work.Kubectl("create", "job", "once", "--image=app:1")
	work.Kubectl("wait", "--for=condition=Complete", "job/once", "--timeout=2m")
	for what, want := range map[string]bool{"create pods": true, "list secrets": false, "delete jobs": false, "update leases/another": false} {
		if may(e, what) != want {
			t.Errorf("may %s: %t, want %t", what, !want, want)
		}
	}
}

func TestExtensionsBringTheirCRDsAndLeaveThem(t *testing.T) {
	e := harness.Exclusive(t)
	t.Run("installed", func(t *testing.T) {
		e := e.For(t)
		install(e, "--set=controllers={config-reload-controller,rollback-controller,vertical-pod-autoscaler-controller}")
		e.Apply(`{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, metadata: {name: web}, spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
		e.Kubectl("wait", "--for=condition=NoPodsMatched", "verticalpodautoscaler/web", "--timeout=2m")
		target := harness.Await(e, "trimtab-vpa", func(c *admissionv1.MutatingWebhookConfiguration) bool {
			return len(c.Webhooks) > 0
		}).Webhooks[0].ClientConfig.Service
		service := harness.Get[corev1.Service](e.In(target.Namespace), target.Name)
		e.Must(harness.Check(slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == *target.Port }), "the Service lacks the webhook's port"))
	})
	helm(e, "uninstall", "trimtab")
	e.Kubectl("delete", "mutatingwebhookconfiguration/trimtab-vpa")
	e.Kubectl("get", "verticalpodautoscaler/web")
	e.Eventually("its rights are gone", func() error { return harness.Check(!may(e, "list deployments"), "they are not") })
}

func TestValues(t *testing.T) {
	render := func(values ...string) (string, error) {
		out, err := exec.CommandContext(t.Context(), "helm", append([]string{"template", "a", chart, "--kube-version=1.34.3"}, values...)...).CombinedOutput()
		return string(out), err
	}
	const rollback = "--set=controllers={rollback-controller}"
	for want, values := range map[string][]string{
		"name at least one":       {image},
		"name the image":          {rollback},
		`cannot run "ingress"`:    {image, "--set=controllers={ingress}"},
		"runs job-controller too": {image, "--set=controllers={job-controller}"},
		"'replica' not allowed":   {image, rollback, "--set=replica=3"},
	} {
		if out, err := render(values...); err == nil || !strings.Contains(out, want) {
			t.Errorf("%q gives no error with %q:\n%.500s", values, want, out)
		}
	}
	const awkward = "--v=2 # \"a\": {{ b }}\n- c"
	out, err := render(image, rollback, "--set-literal=extraArgs[0]="+awkward, "--show-only=templates/deployment.yaml")
	var d appsv1.Deployment
	if err != nil || yaml.UnmarshalStrict([]byte(out), &d) != nil || !slices.Contains(d.Spec.Template.Spec.Containers[0].Args, awkward) {
		t.Errorf("an argument did not stay as it was given: %v\n%s", err, out)
	}
}
