//go:build servers

package insight

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/rig"
)

func newAPIServer() *envtest.Environment {
	log.SetLogger(logr.Discard())
	env := &envtest.Environment{
		BinaryAssetsDirectory: clusterTools, ControlPlaneStartTimeout: 2 * time.Minute, ControlPlaneStopTimeout: time.Minute,
		CRDInstallOptions: envtest.CRDInstallOptions{Paths: []string{"../../config/crd"}, MaxTime: time.Minute},
	}
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	return env
}

// enrol gives a pipeline its resource and pods in an API server, and returns a kubeconfig for that. An API server
// does not proxy to the loopback, so a server in front of it takes those requests to the workers.
func enrol(t *testing.T, config *rest.Config, p *rig.Pipeline) (kube client.Client, kubeconfig string) {
	must(t, v1alpha1.AddToScheme(scheme.Scheme))
	kube, err := client.New(config, client.Options{})
	must(t, err)
	namespace, mux := p.Config.Namespace, http.NewServeMux()
	resource := &v1alpha1.RevenuePipeline{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: p.Config.Name}, Spec: *p.Spec().DeepCopy()}
	must(t, kube.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	must(t, kube.Create(t.Context(), resource))
	for _, w := range p.Workers {
		must(t, kube.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: w.Name, Labels: objects.Pipeline{Kind: "RevenuePipeline", Object: resource}.Labels()},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "worker", Image: "unused"}}},
		}))
		prefix := fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:%d/proxy", namespace, w.Name, control.StatusPort)
		mux.Handle(prefix+"/", http.StripPrefix(prefix, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: w.Addr})))
	}
	address, err := url.Parse(config.Host)
	must(t, err)
	toAPIServer := httputil.NewSingleHostReverseProxy(address)
	toAPIServer.Transport, err = rest.TransportFor(config)
	must(t, err)
	mux.Handle("/", toAPIServer)
	front := httptest.NewServer(mux)
	t.Cleanup(front.Close)

	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: elsewhere, clusters: [{name: c, cluster: {server: %q}}],
contexts: [{name: elsewhere, context: {cluster: c}}, {name: here, context: {cluster: c, namespace: %s}}]}`, front.URL, namespace), 0o600))
	return kube, kubeconfig
}
