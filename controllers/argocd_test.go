//go:build servers

package controllers

import (
	"encoding/json"
	"os"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/api/v1alpha1"
)

func customization(t *testing.T, key string) string {
	t.Helper()
	source, err := os.ReadFile("../config/argocd/argocd-cm.yaml")
	must(t, err)
	var configMap struct{ Data map[string]string }
	must(t, yaml.UnmarshalStrict(source, &configMap))
	return configMap.Data["resource.customizations."+key]
}

// runLua runs a script as Argo CD does: on the global obj, without the string and math libraries.
func runLua(t *testing.T, script string, object client.Object) *lua.LTable {
	t.Helper()
	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	lua.OpenBase(vm)
	lua.OpenTable(vm)
	encoded, err := json.Marshal(object)
	must(t, err)
	var decoded any
	must(t, json.Unmarshal(encoded, &decoded))
	vm.SetGlobal("obj", toLua(vm, decoded))
	must(t, vm.DoString(script))
	return vm.CheckTable(-1)
}

func toLua(vm *lua.LState, value any) lua.LValue {
	table := vm.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case float64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(vm, item))
		}
	case map[string]any:
		for key, member := range value {
			table.RawSetString(key, toLua(vm, member))
		}
	default:
		return lua.LNil
	}
	return table
}

func expectHealth(t *testing.T, kind string, object client.Object, want string) {
	t.Helper()
	health := runLua(t, customization(t, "health.tidemark.dev_"+kind), object)
	if got, message := health.RawGetString("status"), health.RawGetString("message"); got.String() != want || message == lua.LNil {
		t.Errorf("health is %s (%s), want %s", got, message, want)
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
	must(t, yaml.UnmarshalStrict([]byte(customization(t, "actions.tidemark.dev_RevenuePipeline")), &actions))
	offered := runLua(t, actions.Discovery, pipeline)
	for _, definition := range actions.Definitions {
		if disabled := offered.RawGetString(definition.Name).(*lua.LTable).RawGetString("disabled"); disabled != lua.LBool(definition.Name != name) {
			t.Errorf("before %s, %s has disabled=%s", name, definition.Name, disabled)
		}
		if definition.Name == name {
			suspend := runLua(t, definition.Action, pipeline).RawGetString("spec").(*lua.LTable).RawGetString("suspend")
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
