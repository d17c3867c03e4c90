package cases

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-project/trimtab/internal/sandbox/simnode"
	"github.com/trimtab-project/trimtab/internal/why"
	"github.com/trimtab-project/trimtab/test/harness"
)

func service(e *harness.Env) {
	Running(e, Pods{App: "web", Container: "ports: [{name: http, containerPort: 8080}]"}, 1)
	e.Apply(Workload("Deployment", Pods{App: "sick", Annotations: Sim(simnode.NeverReady, "true")}, "replicas: 2"))
	for name, spec := range map[string]string{"typo": "{app: wbe}, ports: [{port: 80}]", "port": "{app: web}, ports: [{port: 80, targetPort: www}]", "sick": "{app: sick}, ports: [{port: 80}]"} {
		e.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: %s}}`, name, spec))
	}
	e.Apply(`{apiVersion: v1, kind: Service, metadata: {name: bare}, spec: {ports: [{port: 80}]}}`)
	e.Apply(`{apiVersion: v1, kind: Service, metadata: {name: public}, spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80}]}}`)
	Expect(e, "svc/bare", Want{State: why.Stuck, Cause: "NoSelector", Root: "Service bare"})
	Expect(e, "svc/public", Want{State: why.Stuck, Cause: "LoadBalancerPending", Root: "Service public"})
	Expect(e, "svc/typo", Want{State: why.Stuck, Cause: "NoPodsSelected", Root: "Service typo", Says: []string{"app=wbe"}})
	Expect(e, "svc/port", Want{State: why.Stuck, Cause: "TargetPortNotFound", Root: "Service port", Says: []string{"port named www"}})
	Expect(e, "svc/sick", Want{State: why.Stuck, Cause: "NotReady", Root: "Pod sick-"})
}

func claimOf(name, more string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, %s}}`, name, more)
}

func mounting(claim string) string {
	return "volumes: [{name: data, persistentVolumeClaim: {claimName: " + claim + "}}]"
}

func claim(e *harness.Env) {
	e.Apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: absent.example.com}`)
	e.Apply(claimOf("typo", "storageClassName: fats"))
	e.Apply(claimOf("plain", `storageClassName: ""`))
	e.Apply(claimOf("waiting", "storageClassName: $NS"))
	e.Apply(Workload("Deployment", Pods{App: "web", Spec: mounting("typo")}, "replicas: 1"))
	e.Apply(Workload("Deployment", Pods{App: "lost", Spec: mounting("nothing")}, "replicas: 1"))
	missing := Want{State: why.Stuck, Cause: "ClassMissing", Root: "PersistentVolumeClaim typo", Says: []string{"storage class fats does not exist"}}
	Expect(e, "pvc/typo", missing)
	Expect(e, "deploy/web", missing)
	Expect(e, "deploy/lost", Want{State: why.Stuck, Cause: "ClaimMissing", Root: "Pod lost-", Says: []string{"claim nothing does not exist"}})
	Expect(e, "pvc/plain", Want{State: why.Stuck, Cause: "NoVolume", Root: "PersistentVolumeClaim plain"})
	Expect(e, "pvc/waiting", Want{State: why.Stuck, Cause: "ExternalProvisioning", Root: "PersistentVolumeClaim waiting", Fix: "absent.example.com is running"})
}

func budget(e *harness.Env) {
	node, there := OwnNode(e)
	Running(e, Pods{App: "web", Spec: there}, 2)
	e.Apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}}`)
	harness.Update(e, node, func(n *corev1.Node) { n.Spec.Unschedulable = true })
	want := Want{State: why.Stuck, Cause: "NoDisruptionAllowed", Root: "PodDisruptionBudget web", Says: []string{"all 2 pods are healthy, and all must stay so"}, Fix: "maxUnavailable"}
	Expect(e, "pdb/web", want)
	want.Says = append(want.Says, "cannot be drained")
	Expect(e, "node/"+node, want)

	// With room for one, it is the pod that is down already that blocks the drain.
	sick := harness.List[corev1.Pod](e, "app=web")[0].Name
	harness.Update(e, sick, func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, simnode.NeverReady, "true") })
	e.Apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}`)
	Expect(e, "node/"+node, Want{State: why.Stuck, Cause: "NotReady", Root: "Pod " + sick, Says: []string{"cannot be drained"}})
}

// EvictionTime waits for a node's NoExecute taint, and returns when the default toleration of it ends.
func EvictionTime(e *harness.Env, name string) string {
	e.T.Helper()
	evicts := func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute }
	taints := harness.Await(e, name, func(n *corev1.Node) bool { return slices.ContainsFunc(n.Spec.Taints, evicts) }).Spec.Taints
	return taints[slices.IndexFunc(taints, evicts)].TimeAdded.Add(300 * time.Second).UTC().Format(time.RFC3339)
}

func notReadyNode(e *harness.Env) {
	node, there := OwnNode(e)
	Running(e, Pods{App: "web", Spec: there}, 1)
	e.Must(e.Nodes.SetCondition(e.Ctx, node, corev1.NodeReady, corev1.ConditionFalse))
	pod := harness.List[corev1.Pod](e, "app=web")[0].Name
	want := Want{State: why.Stuck, Cause: "KubeletNotReady", Root: "Node " + node, Says: []string{pod, "evicted at " + EvictionTime(e, node)}, Assumed: "since the taint was added"}
	Expect(e, "node/"+node, want)
	Expect(e, "pod/"+pod, want)
}

func halfDeleted(e *harness.Env) {
	e.Apply("{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: app}]}}")
	harness.Await(e, "web", func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
	e.HalfDelete("web")
	Expect(e, "pod/web", Want{State: why.Stuck, Cause: "DeleteUnfinished", Root: "Pod web", Fix: "kubectl delete pod/web"})
}

// Held creates a ConfigMap with a finalizer that the field manager "backup-operator" added.
func Held(e *harness.Env, name string, owners ...metav1.OwnerReference) {
	e.T.Helper()
	held := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: []string{"example.com/backup"}, OwnerReferences: owners}}
	_, err := e.Client.CoreV1().ConfigMaps(e.NS).Create(e.Ctx, held, metav1.CreateOptions{FieldManager: "backup-operator"})
	e.Must(err)
}

func heldAt(name string) Want {
	return Want{State: why.Stuck, Cause: "FinalizerPending", Root: "ConfigMap " + name, Says: []string{"example.com/backup", "added by backup-operator"}, Fix: "kubectl edit configmap/" + name}
}

func ownedBy(owner *corev1.ConfigMap) metav1.OwnerReference {
	return *metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))
}

func finalizer(e *harness.Env) {
	Held(e, "child", ownedBy(harness.Create(e, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "parent"}})))
	harness.Delete[corev1.ConfigMap](e, "child")
	Expect(e, "cm/child", heldAt("child"))
	e.Settle() // A collector that has not seen the child yet would let the parent go.
	harness.Delete[corev1.ConfigMap](e, "parent", metav1.DeletePropagationForeground)
	Expect(e, "cm/parent", heldAt("child"))
}

func claimInUse(e *harness.Env) {
	e.Apply(claimOf("data", `storageClassName: ""`))
	e.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: user}, spec: {nodeName: node-1, containers: [{name: app, image: app}], ` + mounting("data") + `}}`)
	harness.Delete[corev1.PersistentVolumeClaim](e, "data")
	Expect(e, "pvc/data", Want{State: why.Stuck, Cause: "InUse", Root: "PersistentVolumeClaim data", Says: []string{"kubernetes.io/pvc-protection", "Pod user"}})
}

func namespace(e *harness.Env) {
	Held(e, "data")
	harness.Delete[corev1.Namespace](e, e.NS)
	Expect(e, "ns/"+e.NS, heldAt("data"))
}

func cycle(e *harness.Env) {
	a := harness.Create(e, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
	b := harness.Create(e, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "b", OwnerReferences: []metav1.OwnerReference{ownedBy(a)}}})
	Expect(e, "cm/b", Want{State: why.Healthy, Root: "ConfigMap b"})
	harness.Update(e, "a", func(a *corev1.ConfigMap) { a.OwnerReferences = []metav1.OwnerReference{ownedBy(b)} })
	Expect(e, "cm/b", Want{State: why.Stuck, Cause: "OwnershipCycle", Root: "ConfigMap b", Says: []string{"owned by ConfigMap a, which is owned by ConfigMap b"}})
}
