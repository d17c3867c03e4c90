package parity

import (
	"fmt"
	"math/rand/v2"
)

// workload is what the generator remembers of one. Its choices keep the outcome free of chance: wherever a pod is
// picked by its random name, all of its siblings are alike.
type workload struct {
	kind, name string
	exists     bool
	replicas   int
	image      int
	disturbed  bool
	creations  []creation
}

// creation is a workload as it was applied. Its file is written last, when it is known how the workload ends.
type creation struct {
	file, kind, name string
	replicas, image  int
	orphans          bool
}

func (w *workload) rolls() bool {
	return w.kind == "Deployment" || w.kind == "StatefulSet" || w.kind == "DaemonSet"
}

func (c creation) manifest() string {
	version, annotations, policy := "apps/v1", "", "Always"
	spec := fmt.Sprintf("selector: {matchLabels: {app: %s}}", c.name)
	switch c.kind {
	case "Job":
		version, annotations, policy = "batch/v1", "sim.trimtab.dev/run-for: forever", "Never"
		spec = fmt.Sprint("parallelism: ", c.replicas)
	case "ReplicationController":
		version, spec = "v1", fmt.Sprint("replicas: ", c.replicas)
	case "Deployment", "ReplicaSet", "StatefulSet":
		spec += fmt.Sprint(", replicas: ", c.replicas)
	}
	// An orphaned ReplicaSet's generation is compared, and counts the steps of its rollouts. Their number varies from run
	// to run, upstream too, unless pods are replaced one at a time.
	if c.kind == "Deployment" && c.orphans {
		spec += ", strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"
	}
	return fmt.Sprintf(`{apiVersion: %[1]s, kind: %[2]s, metadata: {name: %[3]s}, spec: {%[4]s, template: {
  metadata: {labels: {app: %[3]s, served: "yes"}, annotations: {%[5]s}},
  spec: {restartPolicy: %[6]s, containers: [{name: app, image: "app:%[7]d"}]}}}}`,
		version, c.kind, c.name, spec, annotations, policy, c.image)
}

// Seeded returns a scenario of random operations. The same seed gives the same one.
func Seeded(seed uint64, operations int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	kinds := []string{"Deployment", "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job"}
	workloads := make([]workload, 3)
	for i := range workloads {
		workloads[i] = workload{kind: kinds[random.IntN(len(kinds))], name: fmt.Sprint("w", i), image: 1}
	}
	s := &script{}
	s.file("service.yaml", `---
{apiVersion: v1, kind: Service, metadata: {name: all}, spec: {selector: {served: "yes"}, ports: [{port: 80}]}}`)
	s.line("kubectl apply -f service.yaml &")
	for done := 0; done < operations; {
		if workloads[random.IntN(len(workloads))].operate(s, random, done) {
			done++
		}
	}
	for _, w := range workloads {
		for _, c := range w.creations {
			s.file(c.file, "---\n"+c.manifest())
		}
	}
	return s.bytes()
}

// operate writes one operation, unless the one that it drew does not suit the workload.
func (w *workload) operate(s *script, random *rand.Rand, serial int) bool {
	target := w.kind + "/" + w.name
	switch draw := random.IntN(10); {
	case !w.exists:
		if w.kind == "Job" { // A Job adopts none of the pods that its namesake left.
			w.name = fmt.Sprint("job", serial)
		}
		w.exists, w.disturbed, w.replicas = true, false, 1+random.IntN(4)
		file := fmt.Sprintf("create-%d.yaml", serial)
		w.creations = append(w.creations, creation{file: file, kind: w.kind, name: w.name, replicas: w.replicas, image: w.image})
		s.line("kubectl apply -f %s", file)
	case draw < 2 && w.kind != "DaemonSet" && w.kind != "Job":
		w.replicas = random.IntN(6)
		s.line("kubectl scale %s --replicas=%d", target, w.replicas)
	case draw >= 2 && draw < 4 && w.rolls():
		w.image = 1 + (w.image+random.IntN(2))%3
		s.line("kubectl set image %s app=app:%d", target, w.image)
	case draw >= 4 && draw < 8 && w.replicas > 0 && !w.disturbed:
		w.disturb(s, draw < 6)
	case draw >= 8:
		cascade := []string{"background", "foreground", "orphan"}[random.IntN(3)]
		w.exists, w.creations[len(w.creations)-1].orphans = false, cascade == "orphan"
		s.line("kubectl delete %s --cascade=%s", target, cascade)
	default:
		return false
	}
	return true
}

// disturb fails or deletes one pod.
func (w *workload) disturb(s *script, fail bool) {
	order := ".metadata.name"
	if w.kind == "DaemonSet" {
		order = ".spec.nodeName"
	}
	s.line("set POD kubectl get pods -l app=%s --field-selector=status.phase=Running --sort-by=%s -o jsonpath={.items[0].metadata.name}", w.name, order)
	if fail {
		s.line("kubectl annotate pod $POD sim.trimtab.dev/reject=true")
	} else {
		s.line("kubectl delete pod $POD --wait=false") // kubectl may miss the end of a pod whose namesake follows at once.
	}
	if w.kind == "Job" { // Its replacement waits for a backoff, which a second failure would double.
		w.disturbed = true
		s.line("await 1/%d kubectl get job/%s -o jsonpath={.status.failed}/{.status.ready}", w.replicas, w.name)
	}
}
