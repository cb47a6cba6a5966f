// Package objects builds the Kubernetes objects that make up a pipeline. Its functions are pure.
package objects

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/control"
)

// The labels of everything that belongs to a pipeline.
const (
	KindLabel     = "tidemark.dev/kind"
	PipelineLabel = "tidemark.dev/pipeline"
)

// Defaults are the operator's settings for the workers of every pipeline.
type Defaults struct {
	Image       string                `json:"-"`
	Resources   v1alpha1.Resources    `json:"resources,omitzero"`
	PodTemplate *runtime.RawExtension `json:"podTemplate,omitempty"`
	// AllowFrom, unless empty, is who may reach a worker's status port.
	AllowFrom []networkingv1.NetworkPolicyPeer `json:"allowFrom,omitempty"`
}

// Pipeline is a resource of any pipeline kind.
type Pipeline struct {
	Kind   string
	Object metav1.Object
}

// Name is that of each of the pipeline's objects, such as purchases-revenue.
func (p Pipeline) Name() string {
	return p.Object.GetName() + "-" + strings.ToLower(strings.TrimSuffix(p.Kind, "Pipeline"))
}

// Labels select the pipeline's objects.
func (p Pipeline) Labels() map[string]string {
	return map[string]string{KindLabel: p.Kind, PipelineLabel: p.Object.GetName()}
}

func (p Pipeline) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: p.Labels()}
}

// meta leaves out the owner during deletion, when the garbage collector would take away the workers that purge the state.
func (p Pipeline) meta() metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: p.Name(), Namespace: p.Object.GetNamespace(), Labels: p.Labels()}
	if p.Object.GetDeletionTimestamp() == nil {
		meta.OwnerReferences = OwnedBy(p.Kind, p.Object)
	}
	return meta
}

// OwnedBy makes a resource of this API the controller of an object.
func OwnedBy(kind string, owner metav1.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}}
}

// ConfigMap holds the workers' Config and the operator's Record.
func (p Pipeline) ConfigMap(step plan.Plan) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: p.meta(), Data: map[string]string{
		control.ConfigKey: string(plan.Encode(step.Config)),
		plan.RecordKey:    string(plan.Encode(step.Record)),
	}}
}

// StatefulSet neither orders nor updates its pods: the operator replaces each when its tasks have left.
func (p Pipeline) StatefulSet(record *plan.Record) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: p.meta(), Spec: appsv1.StatefulSetSpec{
		Replicas:            new(int32(record.Pods)),
		Selector:            p.selector(),
		ServiceName:         p.Name(),
		PodManagementPolicy: appsv1.ParallelPodManagement,
		UpdateStrategy:      appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
		Template:            pod(record.Release.Template, record.Secrets()),
	}}
}

// ServiceAccount is the workers' identity unless the spec names another.
func (p Pipeline) ServiceAccount() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: p.meta()}
}

// Role lets a worker read its own ConfigMap and nothing else.
func (p Pipeline) Role() *rbacv1.Role {
	return &rbacv1.Role{ObjectMeta: p.meta(), Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{p.Name()}, Verbs: []string{"get", "list", "watch"},
	}}}
}

// RoleBinding grants the Role to the release's account, and to those of pods that are not yet replaced.
func (p Pipeline) RoleBinding(record *plan.Record, pods []corev1.Pod) *rbacv1.RoleBinding {
	accounts := []string{record.Release.Template.Pod.Spec.ServiceAccountName}
	for i := range pods {
		accounts = append(accounts, pods[i].Spec.ServiceAccountName)
	}
	slices.Sort(accounts)
	binding := &rbacv1.RoleBinding{ObjectMeta: p.meta(), RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: p.Name()}}
	for _, account := range slices.Compact(accounts) {
		binding.Subjects = append(binding.Subjects, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: account, Namespace: p.Object.GetNamespace()})
	}
	return binding
}

// DisruptionBudget never lets a broken worker block a node drain.
func (p Pipeline) DisruptionBudget(maxUnavailable int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: p.meta(), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector:                   p.selector(),
		MaxUnavailable:             new(intstr.FromInt32(maxUnavailable)),
		UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
	}}
}

// NetworkPolicy admits only the given peers, and only to the status port. Workers never talk to each other.
func (p Pipeline) NetworkPolicy(from []networkingv1.NetworkPolicyPeer) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{ObjectMeta: p.meta(), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: *p.selector(),
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress: []networkingv1.NetworkPolicyIngressRule{{
			From: from, Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt(control.StatusPort))}},
		}},
	}}
}

// Savepoint has no owner, so that it outlives the pipeline as its files do.
func (p Pipeline) Savepoint(trigger plan.Trigger) *v1alpha1.Savepoint {
	labels := p.Labels()
	labels[plan.TriggerLabel] = trigger.Label
	return &v1alpha1.Savepoint{
		ObjectMeta: metav1.ObjectMeta{Name: trigger.Name, Namespace: p.Object.GetNamespace(), Labels: labels},
		Spec:       v1alpha1.SavepointSpec{Pipeline: v1alpha1.PipelineReference{Kind: p.Kind, Name: p.Object.GetName()}},
	}
}
