//go:build servers

package controllers

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/test/servers"
)

// These tests run the operator's binary against a real API server, with the rights that the chart gives it in two
// namespaces. Pods and workers are simulated.
var (
	tools    = filepath.Join(cmp.Or(os.Getenv("TIDEMARK_TOOLS"), os.ExpandEnv("$HOME/.cache/tidemark")), "cluster/conda/bin")
	scratch  string
	kube     client.WithWatch
	cluster  *simulatedCluster
	operator *servers.Process
)

const chart = "../charts/tidemark"

func TestMain(m *testing.M) {
	flag.Parse()
	runtimelog.SetLogger(logr.Discard())
	code, err := runSuite(m)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func runSuite(m *testing.M) (code int, err error) {
	if scratch, err = os.MkdirTemp("", "operator"); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	if output, err := exec.Command("go", "build", "-o", scratch, "../cmd/tidemark").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%w: %s", err, output)
	}
	env := envtest.Environment{BinaryAssetsDirectory: tools, ControlPlaneStartTimeout: 2 * time.Minute, ControlPlaneStopTimeout: time.Minute}
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	config, err := env.Start()
	if err != nil {
		return 0, fmt.Errorf("run hack/install.sh cluster first: %w", err)
	}
	defer func() { err = errors.Join(err, env.Stop()) }()
	if err := errors.Join(v1alpha1.AddToScheme(scheme.Scheme), install(&env)); err != nil {
		return 0, err
	}
	if kube, err = client.NewWithWatch(config, client.Options{}); err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if cluster, err = simulate(ctx, config); err != nil {
		return 0, err
	}
	if operator, err = startOperator(); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, operator.Close()) }()
	if code = m.Run(); code != 0 {
		log.Print(operator.Output())
	}
	return code, nil
}

func install(env *envtest.Environment) error {
	user, err := env.AddUser(envtest.User{Name: "system:serviceaccount:tidemark-system:tidemark-operator"}, nil)
	if err != nil {
		return err
	}
	kubeconfig, err := user.KubeConfig()
	err = errors.Join(err, os.WriteFile(scratch+"/operator.conf", kubeconfig, 0o600), os.WriteFile(scratch+"/admin.conf", env.KubeConfig, 0o600))
	step := func(program string, args ...string) (output string) {
		if err == nil {
			output, err = tool("", program, args...)
		}
		return output
	}
	for _, namespace := range []string{"tidemark-system", "few", "many", "unwatched"} {
		step("kubectl", "create", "namespace", namespace)
	}
	step("helm", "install", "tidemark", chart, "--namespace", "tidemark-system", "--set", "watchNamespaces={few,many}")
	step("kubectl", "wait", "--for=condition=Established", "crd", "--all")
	defaults := step("kubectl", "get", "--namespace", "tidemark-system", "configmap/tidemark-operator", "-o", `jsonpath={.data.worker\.yaml}`)
	return errors.Join(err, os.WriteFile(scratch+"/worker.yaml", []byte(defaults), 0o600))
}

func startOperator() (*servers.Process, error) {
	return servers.StartProcess(servers.Command{
		Name: "operator", Path: scratch + "/tidemark", Env: []string{"KUBECONFIG=" + scratch + "/operator.conf"},
		Args: []string{
			"operator", "--namespaces=few,many", "--lease-namespace=tidemark-system", "--worker-defaults", scratch + "/worker.yaml",
			"--metrics=0", "--health=0",
		},
	})
}

func tool(input, program string, args ...string) (string, error) {
	command := exec.Command(filepath.Join(tools, program), args...)
	command.Stdin, command.Env = strings.NewReader(input), append(os.Environ(), "KUBECONFIG="+scratch+"/admin.conf", "KUBECACHEDIR="+scratch)
	var complaints strings.Builder
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &complaints)
	}
	return string(output), err
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(3 * time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// create makes the minimal sample, with some fields added, as kubectl would: without defaults.
func create(t *testing.T, namespace, name, fields string) *v1alpha1.RevenuePipeline {
	t.Helper()
	object := sample(t, fields)
	object.SetNamespace(namespace)
	object.SetName(name)
	must(t, kube.Create(t.Context(), object))
	pipeline := new(v1alpha1.RevenuePipeline)
	must(t, kube.Get(t.Context(), client.ObjectKeyFromObject(object), pipeline))
	return pipeline
}

func edit(t *testing.T, pipeline *v1alpha1.RevenuePipeline, fields string) {
	t.Helper()
	must(t, kube.Patch(t.Context(), pipeline, client.RawPatch(client.Merge.Type(), specPatch(t, fields))))
}

// await refreshes a pipeline until Ready has a reason and its message holds a phrase.
func await(t *testing.T, pipeline *v1alpha1.RevenuePipeline, reason, phrase string) {
	t.Helper()
	eventually(t, func() error {
		must(t, kube.Get(t.Context(), client.ObjectKeyFromObject(pipeline), pipeline))
		ready := meta.FindStatusCondition(pipeline.Status.Conditions, v1alpha1.ConditionReady)
		if ready == nil || ready.Reason != reason || !strings.Contains(ready.Message, phrase) || pipeline.Status.ObservedGeneration != pipeline.Generation {
			return fmt.Errorf("%s: Ready is %+v, want %s with %q", pipeline.Name, ready, reason, phrase)
		}
		return nil
	})
}
