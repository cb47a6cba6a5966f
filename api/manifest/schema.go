package manifest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"
)

// parseSchema returns the schema of a CRD's only version, without status.
func parseSchema(definition []byte) (*structural.Structural, error) {
	var parsed apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(definition, &parsed); err != nil {
		return nil, fmt.Errorf("read the embedded CRD: %w", err)
	}
	external := parsed.Spec.Versions[0].Schema.OpenAPIV3Schema
	delete(external.Properties, "status")
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(external, &internal, nil); err != nil {
		return nil, fmt.Errorf("convert the embedded CRD: %w", err)
	}
	return structural.NewStructural(&internal)
}

// dropConnections makes optional what files and an output directory stand in for.
func dropConnections(schema *structural.Structural) {
	spec := schema.Properties["spec"]
	spec.ValueValidation.Required = slices.DeleteFunc(spec.ValueValidation.Required, func(name string) bool {
		return slices.Contains([]string{"kafka", "source", "sinks", "checkpoints"}, name)
	})
	checkpoints := spec.Properties["checkpoints"]
	checkpoints.ValueValidation.Required = nil
	checkpoints.Default.Object = map[string]any{}
	spec.Properties["checkpoints"] = checkpoints
}

// admit takes an object through the API server's steps for a create, and reports the first thing wrong with it.
func admit(object map[string]any, schema *structural.Structural) error {
	_, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return fmt.Errorf("metadata: %w", err)
	}
	unknown = append(unknown, pruning.PruneWithOptions(object, schema, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	if len(unknown) > 0 {
		return unknownField(schema, unknown[0])
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, schema)
	defaulting.Default(object, schema)

	errs := validation.ValidateCustomResource(nil, object, validation.NewSchemaValidatorFromOpenAPI(schema.ToKubeOpenAPI()))
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, schema, object)...)
	if len(errs) == 0 {
		keepRulesFor(schema, []any{object})
		errs, _ = cel.NewValidator(schema, true, celconfig.PerCallLimit).Validate(context.Background(), nil, schema, object, nil, celconfig.RuntimeCELCostBudget)
	}
	return explain(schema, errs)
}

// keepRulesFor removes the rules that cannot apply to new values: those of absent fields, and those that compare
// with an earlier version. Compiling rules is most of the cost of loading a manifest.
func keepRulesFor(schema *structural.Structural, values []any) {
	schema.XValidations = slices.DeleteFunc(schema.XValidations, func(rule apiextensionsv1.ValidationRule) bool {
		return len(values) == 0 || strings.Contains(rule.Rule, "oldSelf")
	})
	if schema.Items != nil {
		var items []any
		for _, value := range values {
			list, _ := value.([]any)
			items = append(items, list...)
		}
		keepRulesFor(schema.Items, items)
	}
	for name, property := range schema.Properties {
		var members []any
		for _, value := range values {
			if object, _ := value.(map[string]any); object[name] != nil {
				members = append(members, object[name])
			}
		}
		keepRulesFor(&property, members)
		schema.Properties[name] = property
	}
}
