package rig

import (
	"encoding/json"
	"os"
	"path/filepath"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
)

// Become makes a pipeline that has not started one of another kind. It keeps the part of the spec that all kinds
// share, and merges some fields, in YAML, into that. Spec, Edit and Feed are for revenue alone.
func (p *Pipeline) Become(kind, fields string) {
	p.t.Helper()
	shared, err := json.Marshal(map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(), "kind": kind, "metadata": map[string]string{"name": p.Config.Name}, "spec": p.Config.Pipeline(),
	})
	Must(p.t, err)
	patch, err := yaml.YAMLToJSON([]byte("spec: {" + fields + "}"))
	Must(p.t, err)
	merged, err := jsonpatch.MergePatch(shared, patch)
	Must(p.t, err)
	resource, err := manifest.LoadAny(merged)
	Must(p.t, err)
	old := p.Config
	p.Config = control.ConfigOf(resource)
	p.Config.Version, p.Config.Namespace, p.Config.Name, p.Config.UID = old.Version, old.Namespace, old.Name, old.UID
	p.Config.Serial, p.Config.Workers = old.Serial, old.Workers
	p.Publish()
}

// SetSecret gives the workers a key of a Secret.
func (p *Pipeline) SetSecret(key v1alpha1.SecretKey, value string) {
	p.t.Helper()
	Must(p.t, os.MkdirAll(filepath.Join(p.secretsDir(), key.Name), 0o700))
	Must(p.t, os.WriteFile(filepath.Join(p.secretsDir(), key.Name, key.Key), []byte(value), 0o600))
}
