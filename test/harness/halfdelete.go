package harness

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// HalfDelete leaves a pod as a server does that dies between a delete's two writes: with no grace left, no
// finalizer, and still there. Any write to it finishes the delete, and so does another delete once release is called.
func (e *Env) HalfDelete(name string) (release func()) {
	e.T.Helper()
	// Admission is asked before each of the writes. Dry runs are refused to show when the policy is in force.
	e.Apply(`
	apiVersion: admissionregistration.k8s.io/v1
	kind: ValidatingAdmissionPolicy
	metadata: {name: $NS}
	spec:
	  matchConstraints:
	    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
	    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}]
	  validations: [{expression: "!request.dryRun && oldObject.metadata.?deletionGracePeriodSeconds.orValue(1) != 0"}]
	---
	apiVersion: admissionregistration.k8s.io/v1
	kind: ValidatingAdmissionPolicyBinding
	metadata: {name: $NS}
	spec: {policyName: $NS, validationActions: [Deny]}`)
	pods := e.Client.CoreV1().Pods(e.NS)
	e.Eventually("the policy to apply", func() error {
		return Check(pods.Delete(e.Ctx, name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}) != nil, "a delete is admitted")
	})
	err := pods.Delete(e.Ctx, name, *metav1.NewDeleteOptions(0))
	e.Must(Check(ptr.Deref(Get[corev1.Pod](e, name).DeletionGracePeriodSeconds, 1) == 0, "the delete did not begin: %v", err))
	return func() { Delete[admissionv1.ValidatingAdmissionPolicyBinding](e, e.NS) }
}
