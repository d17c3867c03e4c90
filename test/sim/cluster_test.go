package sim_test

import (
	"cmp"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-project/trimtab/kit"
	"github.com/trimtab-project/trimtab/kit/kittest"
)

func deleteOptions(policy metav1.DeletionPropagation) metav1.DeleteOptions {
	return metav1.DeleteOptions{PropagationPolicy: new(cmp.Or(policy, metav1.DeletePropagationBackground))}
}

func TestGarbageCollection(t *testing.T) {
	simulate(t, func(w *world) kittest.Scenario {
		owners := map[string]*corev1.ServiceAccount{}
		family := func(name string, of ...string) func() {
			return func() {
				child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
				for _, owner := range of {
					if owners[owner] == nil {
						owners[owner] = create[corev1.ServiceAccount](w, `metadata: {namespace: default, name: %s}`, owner)
					}
					ref := kit.ControllerRef(owners[owner])
					ref.Controller = nil
					child.OwnerReferences = append(child.OwnerReferences, ref)
				}
				w.Create(child)
			}
		}
		remove := func(owner string, policy metav1.DeletionPropagation) func() {
			return func() { w.Delete(owners[owner], deleteOptions(policy)) }
		}
		exists := func(name string) bool { return kittest.Get[*corev1.ConfigMap](w.Cluster, namespace, name) != nil }
		seen := map[string]bool{}
		return kittest.Scenario{
			Steps: []func(){
				family("kept", "alive"), family("shared", "alive", "background", "foreground"),
				family("doomed", "background"), remove("background", ""),
				family("freed", "orphaning"), remove("orphaning", metav1.DeletePropagationOrphan),
				family("first", "foreground"), remove("foreground", metav1.DeletePropagationForeground),
			},
			Always: func() error {
				for _, name := range []string{"kept", "shared", "freed"} {
					if seen[name] && !exists(name) {
						return fmt.Errorf("%s was collected", name)
					}
					seen[name] = exists(name)
				}
				return nil
			},
			Finally: func() error {
				accounts := len(kittest.List[*corev1.ServiceAccount](w.Cluster))
				return check(!exists("doomed") && !exists("first") && accounts == 2, "garbage remains, or %d accounts are not the default and alive", accounts)
			},
		}
	})
}

func TestNoVolumeIsGivenTwiceOrReleasedWrongly(t *testing.T) {
	simulate(t, func(w *world) kittest.Scenario {
		var steps []func()
		for i := range 4 {
			steps = append(steps, func() {
				create[corev1.PersistentVolume](w, `
metadata: {name: v%d}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], persistentVolumeReclaimPolicy: Delete, csi: {driver: d, volumeHandle: v%[1]d}}`, i)
			}, func() {
				create[corev1.PersistentVolumeClaim](w, `
metadata: {namespace: default, name: c%d}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, i)
			})
		}
		w.Rand.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
		bound := func() (n int, _ error) {
			for _, c := range kittest.List[*corev1.PersistentVolumeClaim](w.Cluster) {
				if pv := kittest.Get[*corev1.PersistentVolume](w.Cluster, "", c.Spec.VolumeName); pv != nil {
					if pv.Spec.ClaimRef == nil || pv.Spec.ClaimRef.UID != c.UID || pv.Status.Phase == corev1.VolumeReleased || c.Status.Phase == corev1.ClaimLost {
						return 0, fmt.Errorf("claim %s has volume %s, which is not its own", c.Name, pv.Name)
					}
					n++
				}
			}
			return n, nil
		}
		return kittest.Scenario{
			Steps:   steps,
			Always:  func() error { _, err := bound(); return err },
			Finally: func() error { n, _ := bound(); return check(n == 4, "%d claims are bound", n) },
		}
	})
}

func TestNoCIDRIsGivenTwice(t *testing.T) {
	simulate(t, func(w *world) kittest.Scenario {
		var steps []func()
		for i := range 4 {
			steps = append(steps, func() {
				w.Delete(w.addNode(10+i), deleteOptions(""))
				w.addNode(20 + i)
			})
		}
		given := func() (map[string]bool, error) {
			cidrs := map[string]bool{}
			for _, node := range kittest.List[*corev1.Node](w.Cluster) {
				if cidr := node.Spec.PodCIDR; cidrs[cidr] {
					return nil, fmt.Errorf("%s is given twice", cidr)
				} else if cidr != "" {
					cidrs[cidr] = true
				}
			}
			return cidrs, nil
		}
		return kittest.Scenario{
			Steps:   steps,
			Always:  func() error { _, err := given(); return err },
			Finally: func() error { cidrs, _ := given(); return check(len(cidrs) == 7, "%d nodes have a range", len(cidrs)) },
		}
	})
}
