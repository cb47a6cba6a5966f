// Command apidocs writes the API reference from the CRDs, which are generated from the types.
package main

import (
	"cmp"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:generate go run . ../../config/crd ../../docs/api.md

const preamble = `# API reference

<!-- Generated from api/v1alpha1 by "make generate". -->

The kinds of ` + "`tidemark.dev/v1alpha1`" + `. A required field is in **bold**. [Operations](operations.md#what-an-edit-does) says how
an edit of each field is applied, and [config/samples](../config/samples) holds whole manifests.
`

type schema = apiextensionsv1.JSONSchemaProps

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: apidocs CRD_DIR OUTPUT")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(dir, output string) error {
	paths, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if err != nil {
		return err
	}
	var contents, body strings.Builder
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(source, &crd); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		kind, root := crd.Spec.Names.Kind, crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		fmt.Fprintf(&contents, "- [%s](#%s)\n", kind, strings.ToLower(kind))
		fmt.Fprintf(&body, "\n## %s\n\n%s\n", kind, root.Description)
		page := page{&body, kind, map[string]schema{}}
		page.rules(*root)
		page.object("spec", root.Properties["spec"])
		page.object("status", root.Properties["status"])
	}
	return os.WriteFile(output, []byte(preamble+"\n"+contents.String()+body.String()), 0o644)
}

type page struct {
	*strings.Builder
	kind string
	// described holds the objects that have a section, so that one of the same shape links there.
	described map[string]schema
}

func (p page) object(path string, object schema) {
	fmt.Fprintf(p, "\n### %s %s\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n", p.kind, path)
	var nested []string
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field := object.Properties[name]
		kind, inner := typeOf(field)
		switch {
		case name == "conditions":
			kind = "list of conditions"
		case len(inner.Properties) > 0:
			section, known := p.section(inner)
			if !known {
				section = path + "." + name
				p.described[section], nested = inner, append(nested, section)
			}
			kind = fmt.Sprintf("[%s](#%s-%s)", kind, strings.ToLower(p.kind), strings.ToLower(strings.ReplaceAll(section, ".", "")))
		}
		label, preset := "`"+name+"`", ""
		if slices.Contains(object.Required, name) {
			label = "**" + label + "**"
		}
		if field.Default != nil && string(field.Default.Raw) != "{}" {
			preset = "`" + strings.Trim(string(field.Default.Raw), `"`) + "`"
		}
		fmt.Fprintf(p, "| %s | %s | %s | %s |\n", label, kind, preset, meaning(field, len(inner.Properties) == 0))
	}
	p.rules(object)
	for _, section := range nested {
		p.object(section, p.described[section])
	}
}

func (p page) section(object schema) (path string, known bool) {
	for path, described := range p.described {
		if reflect.DeepEqual(described.Properties, object.Properties) {
			return path, true
		}
	}
	return "", false
}

func (p page) rules(object schema) {
	if len(object.XValidations) > 0 {
		fmt.Fprintln(p)
	}
	for _, rule := range object.XValidations {
		if rule.FieldPath != "" {
			fmt.Fprintf(p, "- `%s`: %s.\n", rule.FieldPath[1:], rule.Message)
		} else {
			fmt.Fprintf(p, "- Rule: %s.\n", rule.Message)
		}
	}
}

// typeOf names a field's type, and returns the schema of its values.
func typeOf(field schema) (string, schema) {
	switch {
	case field.Items != nil:
		kind, inner := typeOf(*field.Items.Schema)
		return "list of " + kind, inner
	case field.AdditionalProperties != nil:
		kind, inner := typeOf(*field.AdditionalProperties.Schema)
		return "map of " + kind, inner
	case field.XIntOrString:
		return "quantity", field
	case field.Format == "date-time":
		return "RFC 3339 time", field
	case len(field.Enum) > 0:
		var values []string
		for _, value := range field.Enum {
			values = append(values, strings.ReplaceAll(string(value.Raw), `"`, "`"))
		}
		return strings.Join(values, ", "), field
	case len(field.XValidations) > 0 && field.Type == "string" && strings.Contains(field.XValidations[0].Rule, "duration(self)"):
		return "duration", field
	}
	return cmp.Or(field.Type, "object"), field
}

func meaning(field schema, withRules bool) string {
	text := strings.Join(strings.Fields(field.Description), " ")
	if field.Minimum != nil && field.Maximum != nil {
		text += fmt.Sprintf(" From %.0f to %.0f.", *field.Minimum, *field.Maximum)
	}
	if most := cmp.Or(field.MaxItems, field.MaxProperties); most != nil {
		text += fmt.Sprintf(" At most %d.", *most)
	}
	for _, rule := range field.XValidations {
		if message, _, _ := strings.Cut(rule.Message, ", with the units"); withRules {
			text += " " + strings.ToUpper(message[:1]) + message[1:] + "."
		}
	}
	return strings.NewReplacer("|", `\|`, "$", `\$`).Replace(text)
}
