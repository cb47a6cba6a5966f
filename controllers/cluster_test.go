//go:build servers

package controllers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/runtime/control"
)

// simulatedCluster stands in for the StatefulSet controller, the kubelet and the workers. Each pod gets a loopback
// address. A pipeline's name says how its workers behave: "hung" ones never answer, and "refused" ones cannot purge.
type simulatedCluster struct {
	client.Client
	addresses int
}

func simulate(ctx context.Context, config *rest.Config) (*simulatedCluster, error) {
	mgr, err := manager.New(config, manager.Options{Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		return nil, err
	}
	c := &simulatedCluster{Client: mgr.GetClient()}
	if err := builder.ControllerManagedBy(mgr).For(&appsv1.StatefulSet{}).Owns(&corev1.Pod{}).Complete(c); err != nil {
		return nil, err
	}
	go func() {
		if err := mgr.Start(ctx); err != nil {
			log.Print(err)
		}
	}()
	return c, nil
}

func (c *simulatedCluster) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var set appsv1.StatefulSet
	if err := c.Get(ctx, request.NamespacedName, &set); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var errs []error
	for ordinal := range int32(4) {
		pod := &corev1.Pod{ObjectMeta: *set.Spec.Template.ObjectMeta.DeepCopy(), Spec: set.Spec.Template.Spec}
		pod.Namespace, pod.Name = set.Namespace, fmt.Sprintf("%s-%d", set.Name, ordinal)
		exists := c.Get(ctx, client.ObjectKeyFromObject(pod), new(corev1.Pod)) == nil
		if wanted := ordinal < *set.Spec.Replicas; wanted && !exists {
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
			errs = append(errs, c.start(ctx, pod, request.NamespacedName))
		} else if exists && !wanted {
			errs = append(errs, c.Delete(ctx, pod))
		}
	}
	if set.Status.ObservedGeneration != set.Generation {
		set.Status.ObservedGeneration = set.Generation
		errs = append(errs, c.Status().Update(ctx, &set))
	}
	return reconcile.Result{}, errors.Join(errs...)
}

func (c *simulatedCluster) start(ctx context.Context, pod *corev1.Pod, configMap client.ObjectKey) error {
	if err := c.Create(ctx, pod); err != nil {
		return err
	}
	c.addresses++
	pod.Status.PodIP = fmt.Sprintf("127.77.%d.%d", c.addresses/250, 1+c.addresses%250)
	listener, err := net.Listen("tcp", fmt.Sprintf("%s:%d", pod.Status.PodIP, control.StatusPort))
	if err != nil {
		return err
	}
	name, hung := pod.Name, strings.HasPrefix(pod.Labels[objects.PipelineLabel], "hung")
	go func() {
		log.Print(http.Serve(listener, http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			if hung {
				<-request.Context().Done()
			} else if config, err := c.config(request.Context(), configMap); err == nil {
				_ = json.NewEncoder(response).Encode(workerStatus(config, name))
			}
		})))
	}()
	return c.Status().Update(ctx, pod)
}

func (c *simulatedCluster) config(ctx context.Context, key client.ObjectKey) (config control.Config, err error) {
	var stored corev1.ConfigMap
	if err := c.Get(ctx, key, &stored); err != nil {
		return config, err
	}
	err = json.Unmarshal([]byte(stored.Data[control.ConfigKey]), &config)
	return config, err
}

// workerStatus has figures that change all the time.
func workerStatus(config control.Config, pod string) control.Status {
	now := time.Now()
	status := control.Status{Serial: config.Serial, Ready: true, Generation: 1}
	if config.Pipeline().Source.Topics[0] == "missing" || config.Purge && config.Name == "refused" {
		status.Ready, status.Problems = false, []control.Problem{{Reason: "AccessDenied", Message: "it is refused", Stalled: true}}
		return status
	}
	for _, task := range config.Workers[pod].Prefetch {
		status.Tasks = append(status.Tasks, control.TaskStatus{Task: task, Phase: control.Prefetched})
	}
	for _, task := range config.Workers[pod].Run {
		status.Tasks = append(status.Tasks, control.TaskStatus{Task: task, Phase: control.Running, StateBytes: now.Unix(), Checkpointed: now})
		if task < int(config.Pipeline().Shards) {
			continue
		}
		status.Totals = &control.Totals{Watermark: now, Counters: control.Counters{Records: now.UnixMilli(), Counted: now.UnixMilli()}}
		status.Purged = config.Purge
		for _, request := range config.Savepoints {
			status.Savepoints = append(status.Savepoints, control.SavepointStatus{ID: request.ID, Done: true, Deleted: request.Delete, URL: "s3://b/" + request.ID})
		}
	}
	return status
}
