package controllers

import (
	"cmp"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/workload"
)

// desiredRelease returns the release that a spec asks for.
func desiredRelease(builder objects.Pipeline, spec *v1alpha1.PipelineSpec, particular particulars, defaults objects.Defaults) (*plan.Release, error) {
	if err := cmp.Or(manifest.Check(&spec.Operations), particular.invalid); err != nil {
		return nil, err
	}
	if _, err := workload.For(&particular.config); err != nil {
		return nil, err
	}
	template, err := builder.Template(defaults, spec.Pods)
	if err != nil {
		return nil, err
	}
	config := particular.config
	config.Namespace, config.Name, config.UID = builder.Object.GetNamespace(), builder.Object.GetName(), string(builder.Object.GetUID())
	config.Pipeline().Operations = v1alpha1.Operations{}
	plan.ApplyAtOnce(config.Pipeline(), &v1alpha1.PipelineSpec{})

	for _, store := range collect[v1alpha1.ObjectStore](reflect.ValueOf(config)) {
		if err := objects.CheckDurable(template, store); err != nil {
			return nil, err
		}
	}
	var secrets []string
	for _, key := range collect[v1alpha1.SecretKey](reflect.ValueOf(config)) {
		secrets = append(secrets, key.Name)
	}
	slices.Sort(secrets)
	return &plan.Release{Template: template, Rules: plan.Rules{Config: config, Secrets: slices.Compact(secrets)}}, nil
}

// collect finds every T within a spec, so that a field added to the API cannot be overlooked.
func collect[T v1alpha1.SecretKey | v1alpha1.ObjectStore](value reflect.Value) (found []T) {
	if !value.IsValid() || !value.CanInterface() {
		return nil
	}
	if one, ok := reflect.TypeAssert[T](value); ok {
		return []T{one}
	}
	switch value.Kind() {
	case reflect.Pointer:
		return collect[T](value.Elem())
	case reflect.Struct:
		for i := range value.NumField() {
			found = append(found, collect[T](value.Field(i))...)
		}
	case reflect.Slice:
		for i := range value.Len() {
			found = append(found, collect[T](value.Index(i))...)
		}
	}
	return found
}

// desiredRestore resolves spec.restore. Its token depends on the field alone, so that a resource that is created
// again with the field still set does not go back in time.
func desiredRestore(restore *v1alpha1.Restore, record *plan.Record, savepoints []v1alpha1.Savepoint) (*control.Restore, error) {
	if restore == nil {
		return nil, nil
	}
	// The store remembers tokens for ever. Were one to follow the type's layout, a new field would repeat every restore.
	token := "restore-" + plan.Digest(fmt.Sprintf("%q %q %d", restore.Savepoint, restore.URL, restore.Attempt))
	if record != nil && record.Requested == token {
		return nil, nil
	}
	if restore.URL != "" {
		return &control.Restore{Token: token, URL: restore.URL}, nil
	}
	i := slices.IndexFunc(savepoints, func(s v1alpha1.Savepoint) bool { return s.Name == restore.Savepoint })
	switch {
	case i < 0:
		return nil, fmt.Errorf("spec.restore.savepoint: there is no Savepoint %s in this namespace; use spec.restore.url, or remove spec.restore", restore.Savepoint)
	case !plan.Usable(&savepoints[i]):
		return nil, fmt.Errorf("spec.restore.savepoint: Savepoint %s is not complete, or has expired", restore.Savepoint)
	}
	return &control.Restore{Token: token, URL: savepoints[i].Status.URL}, nil
}

// stateURL is where a pipeline's state lives.
func stateURL(config control.Config) string {
	location, err := url.Parse(config.Pipeline().Checkpoints.URL)
	if err != nil {
		return ""
	}
	return location.JoinPath(strings.TrimSuffix(config.StatePrefix(), "/")).String()
}
