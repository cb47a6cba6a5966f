package objects

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/secret"
)

const (
	dataDir    = "/var/lib/tidemark"
	secretsDir = string(secret.Mounted)
	dataVolume = "state"
	nonRoot    = 65532
	// gracePeriod covers a worker's last checkpoint.
	gracePeriod = 15
)

// Template renders the pod of a release: the operator's own, then the defaults' podTemplate, then the spec's.
func (p Pipeline) Template(defaults Defaults, spec v1alpha1.Pods) (plan.Template, error) {
	pod := p.basePod(defaults, spec)
	for _, patch := range []*runtime.RawExtension{defaults.PodTemplate, spec.PodTemplate} {
		if patch == nil {
			continue
		}
		merged, err := strategicpatch.StrategicMergePatch(plan.Encode(pod), patch.Raw, pod)
		if err == nil {
			pod = corev1.PodTemplateSpec{}
			err = json.Unmarshal(merged, &pod)
		}
		if err != nil {
			return plan.Template{}, fmt.Errorf("spec.podTemplate: %w", err)
		}
	}
	container := worker(&pod)
	if container == nil {
		return plan.Template{}, fmt.Errorf("spec.podTemplate: must keep the container %s", fleet.Container)
	}
	if i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Image == "" }); i >= 0 {
		return plan.Template{}, fmt.Errorf("spec.podTemplate: the container %q has no image; the workers' container is named %s", pod.Spec.Containers[i].Name, fleet.Container)
	}
	container.Args = append(container.Args, "--memory-limit", strconv.FormatInt(container.Resources.Limits.Memory().Value(), 10))
	for key, value := range p.Labels() {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value)
	}
	return plan.Template{Inputs: plan.Digest(spec), Digest: plan.Digest(pod), Pod: pod}, nil
}

func (p Pipeline) basePod(defaults Defaults, spec v1alpha1.Pods) corev1.PodTemplateSpec {
	probe := func(path string, period, failures int32) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt(control.StatusPort)}},
			PeriodSeconds: period, TimeoutSeconds: 5, FailureThreshold: failures,
		}
	}
	apart := func(weight int32, topology string) corev1.WeightedPodAffinityTerm {
		return corev1.WeightedPodAffinityTerm{Weight: weight, PodAffinityTerm: corev1.PodAffinityTerm{LabelSelector: p.selector(), TopologyKey: topology}}
	}
	resources := cmp.Or(spec.Resources, &defaults.Resources)
	meta := metav1.ObjectMeta{Annotations: map[string]string{"kubectl.kubernetes.io/default-container": fleet.Container}}
	return corev1.PodTemplateSpec{ObjectMeta: meta, Spec: corev1.PodSpec{
		ServiceAccountName:            cmp.Or(spec.ServiceAccountName, p.Name()),
		AutomountServiceAccountToken:  new(true),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(gracePeriod)),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(nonRoot)), RunAsGroup: new(int64(nonRoot)), FSGroup: new(int64(nonRoot)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
				apart(100, corev1.LabelHostname), apart(50, corev1.LabelTopologyZone),
			},
		}},
		Volumes: []corev1.Volume{{Name: dataVolume, VolumeSource: volume(spec.Storage)}},
		Containers: []corev1.Container{{
			Name:    fleet.Container,
			Image:   cmp.Or(spec.Image, defaults.Image),
			Command: []string{"/tidemark", "worker"},
			Args: []string{
				"--config-map", p.Name(), "--namespace", p.Object.GetNamespace(), "--name", "$(POD_NAME)",
				"--data-dir", dataDir, "--secrets-dir", secretsDir, "--listen", fmt.Sprintf(":%d", control.StatusPort),
			},
			Env: []corev1.EnvVar{{
				Name: "POD_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}},
			}},
			Ports:                    []corev1.ContainerPort{{Name: "status", ContainerPort: control.StatusPort, Protocol: corev1.ProtocolTCP}},
			Resources:                corev1.ResourceRequirements{Requests: amounts(resources.Requests), Limits: amounts(resources.Limits)},
			VolumeMounts:             []corev1.VolumeMount{{Name: dataVolume, MountPath: dataDir}},
			LivenessProbe:            probe(control.HealthPath, 10, 6),
			ReadinessProbe:           probe(control.ReadyPath, 5, 3),
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
				Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}}
}

// volume is claimed for each pod rather than for each ordinal. So no pod is tied to a node or zone, and any
// change of size or class is an ordinary upgrade.
func volume(storage v1alpha1.Storage) corev1.VolumeSource {
	if storage.EmptyDir {
		return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: storage.Size}}
	}
	return corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{
		VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			StorageClassName: storage.StorageClassName,
			Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *storage.Size}},
		}},
	}}
}

func amounts(from v1alpha1.ResourceAmounts) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range map[corev1.ResourceName]*resource.Quantity{corev1.ResourceCPU: from.CPU, corev1.ResourceMemory: from.Memory} {
		if amount != nil {
			list[name] = *amount
		}
	}
	return list
}

func worker(pod *corev1.PodTemplateSpec) *corev1.Container {
	if i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == fleet.Container }); i >= 0 {
		return &pod.Spec.Containers[i]
	}
	return nil
}

// Image returns the workers' image.
func Image(template plan.Template) string { return worker(&template.Pod).Image }

// CheckDurable refuses a file:// store that would vanish with its pod.
func CheckDurable(template plan.Template, store v1alpha1.ObjectStore) error {
	location, err := url.Parse(store.URL)
	if err != nil || location.Scheme != "file" {
		return err
	}
	dir := path.Clean(location.Path) + "/"
	for _, mount := range worker(&template.Pod).VolumeMounts {
		lasting := func(v corev1.Volume) bool { return v.Name == mount.Name && v.EmptyDir == nil && v.Ephemeral == nil }
		if strings.HasPrefix(dir, path.Clean(mount.MountPath)+"/") && slices.ContainsFunc(template.Pod.Spec.Volumes, lasting) {
			return nil
		}
	}
	return fmt.Errorf("%s would be lost with the pod; mount a shared volume there with spec.podTemplate, or use an object store", store.URL)
}

// pod completes a template with its Secrets. They are optional, so that a worker starts and names the one that is missing.
func pod(template plan.Template, secrets []string) corev1.PodTemplateSpec {
	pod := *template.Pod.DeepCopy()
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, fleet.TemplateAnnotation, template.Digest)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, fleet.SecretsAnnotation, strings.Join(secrets, " "))
	container := worker(&pod)
	for _, secret := range secrets {
		name := "secret-" + plan.Digest(secret)
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
			Name: name, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret, Optional: new(true)}},
		})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path.Join(secretsDir, secret), ReadOnly: true})
	}
	return pod
}
