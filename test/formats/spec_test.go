package formats

import (
	"strings"
	"testing"

	"tidemark.dev/tidemark/api/manifest"
)

func TestInputSettingsThatAreRefused(t *testing.T) {
	const key = "{name: s, key: k}"
	for input, want := range map[string]string{
		"id: {}":                                               "exactly one of hashOf and position",
		"id: {position: true, hashOf: [a]}":                    "exactly one of hashOf and position",
		"derived: {a.b: '1'}":                                  "spec.input.derived",
		"amount: {scale: -1}":                                  "spec.input.amount.scale",
		"currency: {}":                                         "spec.input.currency.code",
		"registry: {url: 'https://u:p@sr'}":                    "without credentials",
		"registry: {url: 'sr:8081'}":                           "http or https",
		"registry: {url: 'http://sr', tls: {}}":                "only to an https URL",
		"registry: {url: 'http://sr', token: " + key + "}":     "in the clear",
		"registry: {url: 'https://sr', username: " + key + "}": "username with password",
	} {
		if _, err := manifest.LoadForFiles(source("input: {" + input + "}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", input, err, want)
		}
	}
}
