package host

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	clientcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/worker"
)

// configure hands a configuration to a worker. One that it cannot use leaves the worker as it is.
func configure(w *worker.Worker, data []byte) {
	config := new(control.Config)
	err := json.Unmarshal(data, config)
	switch {
	case err == nil && config.Version > control.ConfigVersion:
		err = fmt.Errorf("it has format %d, but this release knows %d: use the operator's own image", config.Version, control.ConfigVersion)
	case err == nil && config.Pipeline() == nil:
		err = errors.New("it holds no kind of pipeline that this release knows")
	}
	if err != nil {
		w.Log.Error("ignoring the configuration", "error", err)
		return
	}
	if err := censusOf(w).SplitBy(config.Pipeline()); err != nil {
		w.Log.Warn("not splitting the arrival delay", "error", err)
	}
	w.Configure(config)
}

// FollowConfigMap gives a worker every version of a ConfigMap until ctx ends. It runs in a pod.
func FollowConfigMap(ctx context.Context, w *worker.Worker, namespace, name string) error {
	klog.SetSlogLogger(w.Log) // The Kubernetes client would write plain text among the worker's JSON.
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	client, err := clientcorev1.NewForConfig(config)
	if err != nil {
		return err
	}
	apply := func(object any) {
		if configMap, ok := object.(*corev1.ConfigMap); ok {
			configure(w, []byte(configMap.Data[control.ConfigKey]))
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.RESTClient(), "configmaps", namespace, fields.OneTermEqualSelector("metadata.name", name)),
		ObjectType:    &corev1.ConfigMap{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: apply, UpdateFunc: func(_, object any) { apply(object) }},
	})
	go informer.RunWithContext(ctx)
	return nil
}

// FollowFile gives a worker every version of a file until ctx ends.
func FollowFile(ctx context.Context, w *worker.Worker, path string) error {
	last, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	configure(w, last)
	go func() {
		for w.Sched.Wait(ctx, nil, 100*time.Millisecond); ctx.Err() == nil; w.Sched.Wait(ctx, nil, 100*time.Millisecond) {
			if data, err := os.ReadFile(path); err == nil && !bytes.Equal(data, last) {
				last = data
				configure(w, data)
			}
		}
	}()
	return nil
}
