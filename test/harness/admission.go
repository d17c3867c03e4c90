package harness

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// RestrictPods has admission refuse an operation on the namespace's pods unless it passes a validation, given as YAML.
// It returns once the policy is in force, which is when probe, a dry run, is refused.
func (e *Env) RestrictPods(operation admissionv1.OperationType, validation string, probe func() error) (release func()) {
	e.T.Helper()
	e.Apply(fmt.Sprintf(`
	apiVersion: admissionregistration.k8s.io/v1
	kind: ValidatingAdmissionPolicy
	metadata: {name: $NS}
	spec:
	  matchConstraints:
	    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
	    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [%s], resources: [pods]}]
	  validations: [%s]
	---
	apiVersion: admissionregistration.k8s.io/v1
	kind: ValidatingAdmissionPolicyBinding
	metadata: {name: $NS}
	spec: {policyName: $NS, validationActions: [Deny]}`, operation, validation))
	e.Eventually("the policy to apply", func() error { return Check(probe() != nil, "a pod's %s is admitted", operation) })
	return func() { Delete[admissionv1.ValidatingAdmissionPolicyBinding](e, e.NS) }
}

// HalfDelete leaves a pod as a server does that dies between a delete's two writes: with no grace left, no
// finalizer, and still there. Any write to it finishes the delete, and so does another delete once release is called.
func (e *Env) HalfDelete(name string) (release func()) {
	e.T.Helper()
	pods := e.Client.CoreV1().Pods(e.NS)
	// Admission is asked before each of the writes. Dry runs are refused for the probe's sake.
	const firstWriteOnly = `{expression: "!request.dryRun && oldObject.metadata.?deletionGracePeriodSeconds.orValue(1) != 0"}`
	release = e.RestrictPods(admissionv1.Delete, firstWriteOnly, func() error {
		return pods.Delete(e.Ctx, name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	})
	err := pods.Delete(e.Ctx, name, *metav1.NewDeleteOptions(0))
	e.Must(Check(ptr.Deref(Get[corev1.Pod](e, name).DeletionGracePeriodSeconds, 1) == 0, "the delete did not begin: %v", err))
	return release
}
