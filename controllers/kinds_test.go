package controllers

import (
	"os"
	"strings"
	"testing"

	"tidemark.dev/tidemark/api/v1alpha1"
)

func TestEveryKindIsKnownEverywhere(t *testing.T) {
	for _, kind := range v1alpha1.PipelineKinds {
		config := describe(kind.New()).config
		if spec := config.Spec(); spec.ResourceKind() != kind.Name {
			t.Errorf("workers would take a %s for %q", kind.Name, spec.ResourceKind())
		}
		plural := strings.ToLower(kind.Name) + "s"
		for _, want := range []struct{ file, text string }{
			{"kustomization.yaml", "crd/tidemark.dev_" + plural + ".yaml"},
			{"operator/operator.yaml", plural + "/status"},
			{"crd/tidemark.dev_savepoints.yaml", "- " + kind.Name},
			{"argocd/argocd-cm.yaml", "health.tidemark.dev_" + kind.Name},
			{"argocd/argocd-cm.yaml", "actions.tidemark.dev_" + kind.Name},
		} {
			content, err := os.ReadFile("../config/" + want.file)
			if must(t, err); !strings.Contains(string(content), want.text) {
				t.Errorf("config/%s lacks %q", want.file, want.text)
			}
		}
	}
}
