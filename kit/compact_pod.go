package kit

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-project/trimtab/kit/internal/share"
)

var (
	podSpecs      share.Messages[corev1.PodSpec, *corev1.PodSpec]
	podStatuses   share.Messages[corev1.PodStatus, *corev1.PodStatus]
	podConditions share.Pool[[4]string, *corev1.PodCondition]
	secretLists   share.Pool[string, []string]
)

// compactPod copies values out, never addresses: one pointer into the decoded
// pod would keep all of it alive.
func compactPod(full *corev1.Pod) *Pod {
	pod := ownPart(full)
	pod.Spec.PodSpec, pod.Status.PodStatus = sharedSpec(full.Spec, pod.Spec.Volumes), sharedStatus(full.Status)
	return pod
}

// ownPart returns what differs between siblings.
func ownPart(full *corev1.Pod) *Pod {
	delete(full.Annotations, corev1.LastAppliedConfigAnnotation)
	share.Meta(full)
	return &Pod{ObjectMeta: full.ObjectMeta, Spec: ownSpec(&full.Spec), Status: ownStatus(&full.Status)}
}

func ownSpec(spec *corev1.PodSpec) PodSpec {
	own := PodSpec{
		NodeName: share.String(spec.NodeName), Hostname: spec.Hostname,
		PinnedNode: share.String(pinnedNode(spec.Affinity)), Secrets: secretsOf(spec),
	}
	for _, v := range spec.Volumes {
		if v.ConfigMap == nil && v.Secret == nil && v.Projected == nil && v.DownwardAPI == nil &&
			v.EmptyDir == nil && v.HostPath == nil && v.Image == nil {
			own.Volumes = append(own.Volumes, v)
		}
	}
	return own
}

func sharedSpec(spec corev1.PodSpec, volumes []corev1.Volume) *corev1.PodSpec {
	spec.NodeName, spec.Hostname, spec.Volumes, spec.EphemeralContainers = "", "", nil, nil
	if spec.Affinity != nil {
		spec.Affinity.NodeAffinity = nil
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			trimContainer(&containers[i], volumes)
		}
	}
	return podSpecs.Of(&spec, shareParts)
}

func trimContainer(c *corev1.Container, volumes []corev1.Volume) {
	var mounts []corev1.VolumeMount
	for _, mount := range c.VolumeMounts {
		if slices.ContainsFunc(volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
			mounts = append(mounts, mount)
		}
	}
	*c = corev1.Container{
		Name: c.Name, Image: c.Image, Ports: c.Ports, Resources: c.Resources, ResizePolicy: c.ResizePolicy, RestartPolicy: c.RestartPolicy,
		SecurityContext: c.SecurityContext, VolumeMounts: mounts, VolumeDevices: c.VolumeDevices,
	}
}

func pinnedNode(affinity *corev1.Affinity) string {
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return ""
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

func secretsOf(spec *corev1.PodSpec) (names []string) {
	for _, ref := range spec.ImagePullSecrets {
		names = append(names, ref.Name)
	}
	for i := range spec.Volumes {
		v := &spec.Volumes[i]
		switch {
		case v.Secret != nil:
			names = append(names, v.Secret.SecretName)
		case v.CSI != nil && v.CSI.NodePublishSecretRef != nil:
			names = append(names, v.CSI.NodePublishSecretRef.Name)
		case v.Projected != nil:
			for _, source := range v.Projected.Sources {
				if source.Secret != nil {
					names = append(names, source.Secret.Name)
				}
			}
		}
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			names = appendEnvSecrets(names, containers[i].Env, containers[i].EnvFrom)
		}
	}
	for _, c := range spec.EphemeralContainers {
		names = appendEnvSecrets(names, c.Env, c.EnvFrom)
	}
	if names == nil {
		return nil
	}
	slices.Sort(names)
	names = slices.Clip(slices.Compact(names))
	return secretLists.Get(strings.Join(names, "/"), names)
}

func appendEnvSecrets(names []string, env []corev1.EnvVar, sources []corev1.EnvFromSource) []string {
	for _, variable := range env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			names = append(names, from.SecretKeyRef.Name)
		}
	}
	for _, source := range sources {
		if source.SecretRef != nil {
			names = append(names, source.SecretRef.Name)
		}
	}
	return names
}

func ownStatus(status *corev1.PodStatus) PodStatus {
	own := PodStatus{PodIPs: status.PodIPs, StartTime: status.StartTime, Conditions: make([]PodCondition, len(status.Conditions))}
	for i, c := range status.Conditions {
		key := [4]string{string(c.Type), string(c.Status), c.Reason, c.Message}
		state := podConditions.Find(key)
		if state == nil {
			state = podConditions.Get(key, &corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason, Message: c.Message})
		}
		own.Conditions[i] = PodCondition{state, c.LastTransitionTime}
	}
	return own
}

func sharedStatus(status corev1.PodStatus) *corev1.PodStatus {
	status.PodIP, status.PodIPs, status.HostIP, status.HostIPs = "", nil, "", nil
	status.StartTime, status.Conditions, status.EphemeralContainerStatuses = nil, nil, trimStatuses(status.EphemeralContainerStatuses)
	status.InitContainerStatuses, status.ContainerStatuses = trimStatuses(status.InitContainerStatuses), trimStatuses(status.ContainerStatuses)
	if status.Phase == corev1.PodRunning {
		// When a running pod's init containers ended matters to no one, and would keep it from being shared.
		for _, c := range status.InitContainerStatuses {
			if ended := c.State.Terminated; ended != nil {
				ended.StartedAt, ended.FinishedAt = metav1.Time{}, metav1.Time{}
			}
		}
	}
	return podStatuses.Of(&status, func(status *corev1.PodStatus) {
		for i := range status.ContainerStatuses {
			c := &status.ContainerStatuses[i]
			c.Resources = requirements.Of(c.Resources, nil)
		}
	})
}

func trimStatuses(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	for i := range statuses {
		c := &statuses[i]
		c.Image, c.ImageID, c.ContainerID, c.VolumeMounts, c.User = "", "", "", nil, nil
		if c.State.Running != nil {
			c.State.Running.StartedAt = metav1.Time{}
		}
		for _, ended := range []*corev1.ContainerStateTerminated{c.State.Terminated, c.LastTerminationState.Terminated} {
			if ended != nil {
				ended.ContainerID = ""
			}
		}
	}
	return statuses
}
