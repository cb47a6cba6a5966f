//go:build servers

package insight

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/objects"
)

var clusterTools = filepath.Join(cmp.Or(os.Getenv("TIDEMARK_TOOLS"), os.ExpandEnv("$HOME/.cache/tidemark")), "cluster/conda/bin")

// run returns what a program printed, and fails the test if the program does.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	run(t, "promtool", "check", "rules", alertsFile)
	run(t, "promtool", "test", "rules", alertTests)
}

type rendered struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Data     map[string]string
	Spec     struct {
		ruleFile
		Template            corev1.PodTemplateSpec
		Selector            metav1.LabelSelector
		PodMetricsEndpoints []struct{ Port string }
	}
}

func TestChart(t *testing.T) {
	t.Parallel()
	helm, args := filepath.Join(clusterTools, "helm"), []string{"template", "tidemark", chart, "--set", "crds.install=false"}
	if output := run(t, helm, args...); strings.Contains(output, "monitoring.coreos.com") {
		t.Error("by default the chart needs the Prometheus Operator")
	}
	args = append(args, "--set", "monitoring.podMonitors=true,monitoring.alerts=true,monitoring.dashboard=true,monitoring.labels.release=mine,monitoring.runbookURL=https://wiki.example/t")
	if output, err := exec.Command(helm, args...).CombinedOutput(); err == nil || !strings.Contains(string(output), "networkPolicy.allowFrom") {
		t.Errorf("a Prometheus that is locked out gives %v: %.200s", err, output)
	}
	byKind := map[string][]rendered{}
	for document := range strings.SplitSeq(run(t, helm, append(args, "--set", "networkPolicy.allowFrom[0].podSelector.matchLabels.app=prometheus")...), "\n---\n") {
		var object rendered
		if must(t, yaml.Unmarshal([]byte(document), &object)); object.Metadata.Labels["release"] == "mine" || object.Kind == "Deployment" {
			byKind[object.Kind] = append(byKind[object.Kind], object)
		}
	}

	worker, err := objects.Pipeline{Kind: "RevenuePipeline", Object: &metav1.ObjectMeta{Name: "p"}}.
		Template(objects.Defaults{Image: "image"}, v1alpha1.Pods{Storage: v1alpha1.Storage{Size: new(resource.MustParse("1Gi"))}})
	must(t, err)
	for _, pod := range []corev1.PodTemplateSpec{byKind["Deployment"][0].Spec.Template, worker.Pod} {
		scrapes := 0
		for _, monitor := range byKind["PodMonitor"] {
			selector, err := metav1.LabelSelectorAsSelector(&monitor.Spec.Selector)
			must(t, err)
			if selector.Matches(labels.Set(pod.Labels)) && slices.ContainsFunc(pod.Spec.Containers[0].Ports, func(p corev1.ContainerPort) bool {
				return p.Name == monitor.Spec.PodMetricsEndpoints[0].Port && p.ContainerPort == 8080
			}) {
				scrapes++
			}
		}
		if scrapes != 1 {
			t.Errorf("%d PodMonitors scrape the %s", scrapes, pod.Spec.Containers[0].Name)
		}
	}
	if !slices.EqualFunc(byKind["PrometheusRule"][0].Spec.alerts(), rules(t).alerts(), func(got, want alert) bool {
		return got.Expr == want.Expr && got.Annotations["summary"] == want.Annotations["summary"] &&
			got.Annotations["runbook_url"] == "https://wiki.example/t#"+strings.ToLower(want.Alert)
	}) {
		t.Errorf("the rules are %+v", byKind["PrometheusRule"][0].Spec.ruleFile)
	}
	if dashboard := byKind["ConfigMap"][0]; dashboard.Data["tidemark.json"] != read(t, dashboardFile) || dashboard.Metadata.Labels["grafana_dashboard"] != "1" {
		t.Errorf("the dashboard is not as Grafana's sidecar expects it: %v", dashboard.Metadata)
	}
}
