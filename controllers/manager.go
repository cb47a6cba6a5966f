// Package controllers is the operator. Packages plan, objects and health make its decisions; this one reads from
// and writes to the API server.
package controllers

import (
	"context"
	"errors"
	"net/http"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/controllers/ledgers"
	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/controllers/recounts"
)

const (
	concurrentPasses = 8
	passTimeout      = 30 * time.Second
)

// Options configure the operator.
type Options struct {
	Defaults objects.Defaults
	// Namespaces are those to watch. Empty means all.
	Namespaces []string
	// LeaseNamespace holds the lease by which one of several operators is elected. Empty turns the election off.
	LeaseNamespace string
	// MetricsAddress and HealthAddress are listened on, unless "0".
	MetricsAddress, HealthAddress string
}

// Run runs the operator until ctx ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	types := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(types), v1alpha1.AddToScheme(types)); err != nil {
		return err
	}
	caching, err := cacheOptions(options)
	if err != nil {
		return err
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme: types, Cache: caching,
		Metrics: server.Options{BindAddress: options.MetricsAddress}, HealthProbeBindAddress: options.HealthAddress,
		LeaderElection: options.LeaseNamespace != "", LeaderElectionNamespace: options.LeaseNamespace,
		LeaderElectionID: "tidemark-operator", LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return err
	}
	err = errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.Add(statusGauges(mgr.GetCache())),
		ledgers.Setup(mgr, options.Defaults),
		recounts.Setup(mgr),
		mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.Savepoint{}, pipelineIndex, func(object client.Object) []string {
			pipeline := object.(*v1alpha1.Savepoint).Spec.Pipeline
			return []string{pipeline.Kind + "/" + pipeline.Name}
		}))
	for _, kind := range v1alpha1.PipelineKinds {
		err = errors.Join(err, addController(ctx, mgr, kind, options))
	}
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// cacheOptions keep only the operator's own objects in memory, and of a pod only what it reads.
func cacheOptions(options Options) (cache.Options, error) {
	own, err := labels.Parse(objects.PipelineLabel)
	caching := cache.Options{
		DefaultLabelSelector: own,
		DefaultTransform:     cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&v1alpha1.RevenueRecount{}:       {Label: labels.Everything()},
			&v1alpha1.LedgerReconciliation{}: {Label: labels.Everything()},
			&v1alpha1.Savepoint{}:            {Label: labels.Everything()},
			&corev1.Pod{}:                    {Transform: slimPod},
		},
	}
	for _, kind := range v1alpha1.PipelineKinds {
		caching.ByObject[kind.New()] = cache.ByObject{Label: labels.Everything()}
	}
	if len(options.Namespaces) > 0 {
		caching.DefaultNamespaces = map[string]cache.Config{}
	}
	for _, namespace := range options.Namespaces {
		caching.DefaultNamespaces[namespace] = cache.Config{}
	}
	return caching, err
}

func slimPod(object any) (any, error) {
	if pod, ok := object.(*corev1.Pod); ok {
		pod.ManagedFields = nil
		pod.Spec = corev1.PodSpec{NodeName: pod.Spec.NodeName, ServiceAccountName: pod.Spec.ServiceAccountName}
	}
	return object, nil
}

// childKinds are the kinds of which only metadata is cached.
func childKinds(defaults objects.Defaults) []schema.GroupVersionKind {
	children := []schema.GroupVersionKind{
		appsv1.SchemeGroupVersion.WithKind("StatefulSet"),
		corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
		rbacv1.SchemeGroupVersion.WithKind("Role"),
		rbacv1.SchemeGroupVersion.WithKind("RoleBinding"),
		policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"),
	}
	if len(defaults.AllowFrom) > 0 {
		children = append(children, networkingv1.SchemeGroupVersion.WithKind("NetworkPolicy"))
	}
	return children
}

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	object := new(metav1.PartialObjectMetadata)
	object.SetGroupVersionKind(kind)
	return object
}

func addController(ctx context.Context, mgr manager.Manager, kind v1alpha1.PipelineKind, options Options) error {
	r := &reconciler{
		kind: kind, defaults: options.Defaults, memories: map[client.ObjectKey]*memory{},
		client: mgr.GetClient(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder("tidemark"),
	}
	// Workers are reached directly, never through a proxy.
	transport := &http.Transport{IdleConnTimeout: time.Minute}
	// Sources are started before the first pass.
	answers := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		r.newMemory = func(key client.ObjectKey) *memory {
			wake := func() { queue.Add(reconcile.Request{NamespacedName: key}) }
			return &memory{prober: fleet.NewProber(ctx, transport, wake), applied: map[string]applied{}}
		}
		return nil
	})
	toPipeline := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		owner := v1alpha1.PipelineReference{Kind: object.GetLabels()[objects.KindLabel], Name: object.GetLabels()[objects.PipelineLabel]}
		if savepoint, ok := object.(*v1alpha1.Savepoint); ok {
			owner = savepoint.Spec.Pipeline
		}
		if owner.Kind != kind.Name {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: owner.Name}}}
	})
	watcher := builder.ControllerManagedBy(mgr).For(kind.New()).WatchesRawSource(answers).
		Watches(&corev1.Pod{}, toPipeline).Watches(&corev1.ConfigMap{}, toPipeline).Watches(&v1alpha1.Savepoint{}, toPipeline).
		WithOptions(controller.Options{MaxConcurrentReconciles: concurrentPasses, ReconciliationTimeout: passTimeout})
	for _, child := range childKinds(options.Defaults) {
		watcher = watcher.Watches(metadataOf(child), toPipeline)
	}
	return watcher.Complete(r)
}
