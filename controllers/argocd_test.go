//go:build servers

package controllers

import (
	"testing"

	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/argocdtest"
)

func expectHealth(t *testing.T, kind string, object client.Object, want string) {
	t.Helper()
	if got := argocdtest.Health(t, kind, object); got != want {
		t.Errorf("health is %s, want %s", got, want)
	}
}

// act runs an action, which must be the only one on offer, and applies what it did to spec.suspend.
func act(t *testing.T, pipeline *v1alpha1.RevenuePipeline, name string) {
	t.Helper()
	var actions struct {
		Discovery   string `json:"discovery.lua"`
		Definitions []struct {
			Name   string `json:"name"`
			Action string `json:"action.lua"`
		} `json:"definitions"`
	}
	must(t, yaml.UnmarshalStrict([]byte(argocdtest.Customization(t, "actions", "RevenuePipeline")), &actions))
	offered := argocdtest.Run(t, actions.Discovery, pipeline)
	for _, definition := range actions.Definitions {
		if disabled := offered.RawGetString(definition.Name).(*lua.LTable).RawGetString("disabled"); disabled != lua.LBool(definition.Name != name) {
			t.Errorf("before %s, %s has disabled=%s", name, definition.Name, disabled)
		}
		if definition.Name == name {
			suspend := argocdtest.Run(t, definition.Action, pipeline).RawGetString("spec").(*lua.LTable).RawGetString("suspend")
			edit(t, pipeline, "suspend: "+map[lua.LValue]string{lua.LTrue: "true", lua.LNil: "null"}[suspend])
		}
	}
}

func TestArgoCD(t *testing.T) {
	t.Parallel()
	const kind = "RevenuePipeline"
	unseen := create(t, "unwatched", "argo", "")
	expectHealth(t, kind, unseen, "Progressing")
	if unseen.Status.ObservedGeneration != -1 {
		t.Errorf("kstatus would take %+v for ready", unseen.Status)
	}

	pipeline := create(t, "few", "argo", "")
	await(t, pipeline, "Running", "")
	expectHealth(t, kind, pipeline, "Healthy")
	act(t, pipeline, "suspend")
	expectHealth(t, kind, pipeline, "Progressing")
	await(t, pipeline, "Suspended", "")
	expectHealth(t, kind, pipeline, "Suspended")
	act(t, pipeline, "resume")
	await(t, pipeline, "Running", "")
	expectHealth(t, kind, pipeline, "Healthy")

	edit(t, pipeline, "source: {topics: [missing]}, upgrade: {timeout: 10s, healthyFor: 1s}")
	await(t, pipeline, "Upgrading", "")
	expectHealth(t, kind, pipeline, "Progressing")
	await(t, pipeline, "RolledBack", "it is refused")
	expectHealth(t, kind, pipeline, "Degraded")
}
