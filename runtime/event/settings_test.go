package event

import (
	"testing"

	"tidemark.dev/tidemark/api/v1alpha1"
)

// A run directory holds this text, and is taken for another spec's if it changes.
func TestSettingsKeepTheirSpelling(t *testing.T) {
	rules, err := New(Spec{ID: Field{Path: "id"}, Input: v1alpha1.Input{
		Filter: "event.live", Derived: map[string]v1alpha1.Expression{"b": "2", "a": "1"},
		Currency: &v1alpha1.CurrencyGuard{Field: "currency", Code: "USD"},
		CSV:      &v1alpha1.CSVFormat{DecimalMark: v1alpha1.DecimalComma, DateOrder: v1alpha1.DayFirst},
	}})
	if err != nil {
		t.Fatal(err)
	}
	const want = `skew 4611686018427387904, age 4611686018427387904, paths ["id" "currency"], filter "event.live", derived map["a":"1" "b":"2"], ` +
		`currency USD, decimal mark "Comma", date order "DayFirst"`
	if got := rules.Settings(); got != want {
		t.Errorf("the settings are %s", got)
	}
}
