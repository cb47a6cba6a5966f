//go:build e2e

// Package e2e installs the chart into the cluster of the current kubeconfig, and runs pipelines there against real
// Kafka, PostgreSQL and S3 servers on this host. It needs helm and kubectl, and a cluster that can be thrown away.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/test/servers"
)

var (
	host      = flag.String("host", os.Getenv("CLUSTER_HOST_IP"), "an address of this host that pods can reach")
	image     = flag.String("image", "localhost/tidemark:e2e", "the image, already on the nodes")
	nextImage = flag.String("next-image", "localhost/tidemark:e2e-next", "another tag of it, to upgrade to")
	nodes     = flag.String("nodes", "", "a script with the node commands of hack/cluster/cluster.sh")
	binary    = flag.String("binary", "../../bin/tidemark", "the program that is in the image")

	killOperator = flag.Bool("kill-operator", false, "kill the operator after every step that it records")
	stateIDs     = flag.Int("ids", 0, "fill the state with this many IDs first, and hold the stalls to their limits")
)

const operatorNamespace = "tidemark-system"

var (
	kube      client.WithWatch
	clientset *kubernetes.Clientset
	kafka     *servers.Kafka
	postgres  *servers.Postgres
	s3        *servers.S3
)

func TestMain(m *testing.M) {
	flag.Parse()
	code, err := runSuite(m)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func runSuite(m *testing.M) (code int, err error) {
	if *host == "" {
		return 0, errors.New("-host is required")
	}
	cluster, err := config.GetConfig()
	if err != nil {
		return 0, err
	}
	if err := v1alpha1.AddToScheme(scheme.Scheme); err != nil {
		return 0, err
	}
	if kube, err = client.NewWithWatch(cluster, client.Options{}); err != nil {
		return 0, err
	}
	if clientset, err = kubernetes.NewForConfig(cluster); err != nil {
		return 0, err
	}
	if kafka, err = servers.StartKafka(servers.KafkaOptions{Host: *host}); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, kafka.Close()) }()
	if postgres, err = servers.StartPostgres(servers.PostgresOptions{Host: *host}); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, postgres.Close()) }()
	if s3, err = servers.StartS3(servers.S3Options{Host: *host}); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s3.Close()) }()
	if err := errors.Join(s3.CreateBucket(context.Background(), "tidemark"), install()); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// install gives Kafka the name that the sample manifests use, and installs the chart.
func install() error {
	_, port, err := net.SplitHostPort(kafka.Addrs()[0])
	if err != nil {
		return err
	}
	_, err = run(restricted("kafka")+restricted(operatorNamespace)+fmt.Sprintf(`
{apiVersion: v1, kind: Service, metadata: {name: kafka, namespace: kafka}, spec: {ports: [{port: 9092}]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, ports: [{name: "", port: %s}], endpoints: [{addresses: [%q]}],
 metadata: {name: kafka, namespace: kafka, labels: {kubernetes.io/service-name: kafka}}}`, port, *host), "kubectl", "apply", "-f", "-")
	if err != nil {
		return err
	}
	return helm(*image)
}

func helm(image string) error {
	colon := strings.LastIndex(image, ":")
	// The tests read the workers' status through the API server, which the NetworkPolicy must admit.
	_, err := run(fmt.Sprintf(`
image: {repository: %q, tag: %q, pullPolicy: Never}
networkPolicy: {allowFrom: [{ipBlock: {cidr: 0.0.0.0/0}}]}
worker:
  env:
    - {name: AWS_ENDPOINT_URL, value: %q}
    - {name: AWS_REGION, value: %q}
    - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
`, image[:colon], image[colon+1:], s3.Endpoint, servers.S3Region),
		"helm", "upgrade", "--install", "tidemark", "../../charts/tidemark", "--namespace", operatorNamespace, "--values", "-", "--wait")
	return err
}

// restricted is the manifest of a namespace at the strictest Pod Security level.
func restricted(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}\n---\n", name)
}

func run(input, program string, args ...string) (string, error) {
	command := exec.Command(program, args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output), err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually retries check until it returns nil.
func eventually(t *testing.T, limit time.Duration, check func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", limit, err)
		}
		time.Sleep(250 * time.Millisecond)
	}
}
