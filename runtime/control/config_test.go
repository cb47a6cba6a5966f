package control

import (
	"strings"
	"testing"

	"tidemark.dev/tidemark/api/v1alpha1"
)

func TestPipelinesThatShareAURLShareNoPrefix(t *testing.T) {
	var prefixes []string
	for _, name := range []string{"shop", "shop.revenuepipeline", "revenuepipeline"} {
		for _, c := range []Config{
			{Revenue: &v1alpha1.RevenuePipelineSpec{}}, {Trending: &v1alpha1.TrendingPipelineSpec{}}, {Fraud: &v1alpha1.FraudPipelineSpec{}},
		} {
			c.Namespace, c.Name = "sales", name
			prefixes = append(prefixes, c.StatePrefix(), c.FilesPrefix())
		}
	}
	if want := "sales/shop.revenuepipeline/"; prefixes[1] != want {
		t.Errorf("files go to %s, want %s", prefixes[1], want)
	}
	for i, outer := range prefixes {
		for j, inner := range prefixes {
			if i != j && strings.HasPrefix(inner, outer) {
				t.Errorf("%s lies within %s", inner, outer)
			}
		}
	}
}
