//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tidemark.dev/tidemark/runtime/control"
)

func lacks(text string, phrases ...string) error {
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			return fmt.Errorf("want %q in\n%s", phrase, text)
		}
	}
	return nil
}

func TestTheCommandLineAndTheMetricsShowAPipeline(t *testing.T) {
	p, _ := smallPipeline(t, "insight")
	p.edit("metrics: {arrivalDelayBy: platform}").apply().await("Running")
	output, err := run("", *binary, "savepoint", name, "-n", p.namespace, "--name", "mine")
	must(t, errors.Join(err, lacks(output, "mine is complete")))
	eventually(t, stepLimit, func() error {
		output, err = run("", *binary, "status", "-n", p.namespace)
		return errors.Join(err, lacks(output, "It is held by partition insight/", "EARLY", "shard-1", "merger", "Complete"))
	})
	t.Log("\n" + output)

	scrape := func(pods []corev1.Pod) (text string) {
		for _, pod := range pods {
			body, _ := clientset.CoreV1().Pods(pod.Namespace).ProxyGet("http", pod.Name, fmt.Sprint(control.StatusPort), control.MetricsPath, nil).DoRaw(t.Context())
			text += string(body) // A failure shows as a missing metric.
		}
		return text
	}
	eventually(t, stepLimit, func() error {
		var operators corev1.PodList
		return errors.Join(kube.List(t.Context(), &operators, client.InNamespace(operatorNamespace)),
			lacks(scrape(p.pods()), `tidemark_arrival_delay_by_field_seconds_count{field="platform"`),
			lacks(scrape(operators.Items), "tidemark_operator_leading 1",
				`tidemark_pipeline_condition{kind="RevenuePipeline",namespace="insight",pipeline="purchases",reason="Running",status="True",type="Ready"} 1`))
	})
}
