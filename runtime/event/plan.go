package event

import (
	"fmt"
	"strings"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/files"
)

// plan says where in a record each field is.
type plan struct {
	paths, required []string
}

func derivedName(path string) string {
	if name, ok := strings.CutPrefix(path, "$derived."); ok {
		return name
	}
	return ""
}

func (p *plan) compile(_ v1alpha1.Input, fields []Field) error {
	for _, field := range fields {
		if err := decode.CheckPath(field.Path); err != nil {
			return fmt.Errorf("%s: %w", field.Name, err)
		}
		if p.paths = append(p.paths, field.Path); !field.Optional {
			p.required = append(p.required, field.Path)
		}
	}
	return nil
}

// Files returns the options with which to open files of these events.
func (r *Rules) Files() files.Options {
	return files.Options{Columns: r.required, CSV: r.spec.Input.CSV}
}
