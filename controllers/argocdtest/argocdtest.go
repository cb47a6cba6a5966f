// Package argocdtest runs the Lua scripts of config/argocd as Argo CD would.
package argocdtest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Customization returns a kind's "health" or "actions".
func Customization(t testing.TB, what, kind string) string {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	source, err := os.ReadFile(filepath.Join(filepath.Dir(here), "..", "..", "config", "argocd", "argocd-cm.yaml"))
	must(t, err)
	var configMap struct{ Data map[string]string }
	must(t, yaml.UnmarshalStrict(source, &configMap))
	return configMap.Data["resource.customizations."+what+".tidemark.dev_"+kind]
}

// Run runs a script on the global obj, without the string and math libraries.
func Run(t testing.TB, script string, object any) *lua.LTable {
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

// Health returns what Argo CD shows for a resource, such as Healthy. It must come with a message.
func Health(t testing.TB, kind string, object any) string {
	t.Helper()
	health := Run(t, Customization(t, "health", kind), object)
	if health.RawGetString("message") == lua.LNil {
		t.Errorf("the health of a %s has no message", kind)
	}
	return health.RawGetString("status").String()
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
