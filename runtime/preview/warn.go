package preview

import (
	"fmt"
	"slices"
	"strings"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/display"
	"tidemark.dev/tidemark/runtime/money"
)

// leastAmounts is how many amounts it takes before their being whole says anything.
const leastAmounts = 10

type amounts struct{ all, whole int }

func (a *amounts) add(amount money.Amount) {
	if a.all++; amount.Rat().IsInt() {
		a.whole++
	}
}

// warn names the mistakes that leave every record valid and the results wrong.
func (r *Report) warn(input v1alpha1.Input, amounts amounts, neverSeen []string) {
	warn := func(format string, args ...any) { r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...)) }
	c := r.Counters
	if c.Filtered == c.Records {
		warn("Every record is filtered. Check input.filter and emitFrom.")
	}
	for _, setting := range neverSeen {
		warn("No counted event has a value for %s. Check the path now: changing it later takes new state.", setting)
	}
	for _, field := range r.Fields {
		if lacking := c.Records - c.Filtered - field.Found; input.Filter == "" && !field.Optional && field.Found > 0 && 5*lacking > c.Records && lacking > 2 {
			warn(`%s of the records lack %s. If they are events of other kinds, leave them out with input.filter, as in: event.type == "purchase"`,
				display.Percent(float64(lacking)/float64(c.Records)), field.Path)
			break
		}
	}
	if valid := c.Records - c.Invalid - c.Filtered; c.Conflicts > 2 && 100*c.Conflicts > valid {
		warn("%s of the events reuse an ID with other content, and are not counted. Either the ID does not identify one event, or a field that "+
			"changes on a retry, such as the time of sending, is in the fingerprint.", display.Percent(float64(c.Conflicts)/float64(valid)))
	}
	if input.Amount == nil && amounts.all >= leastAmounts && amounts.whole == amounts.all {
		warn("Every amount is a whole number. If they are cents, set input.amount.scale: 2.")
	}
	for _, path := range r.Paths {
		used := slices.ContainsFunc(r.Fields, func(f Field) bool { return f.Path == path.Path }) || strings.Contains(string(input.Filter), path.Path)
		if amounts.all > 0 && input.Currency == nil && !used && len(path.Values) > 1 && strings.HasSuffix(strings.ToLower(path.Path), "currency") {
			warn("%s holds %s. Unless the amounts are converted already, make it a dimension or set input.currency, or they are added up.", path.Path, strings.Join(path.Values, " and "))
		}
	}
}
