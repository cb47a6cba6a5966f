package recount

import (
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/money"
	"tidemark.dev/tidemark/runtime/verdict"
)

// amendments say, by event ID, what counts instead of what was sent. An exclusion is the zero Sum.
type amendments map[string]Sum

func newAmendments(spec v1alpha1.Amendments) (amendments, error) {
	all := amendments{}
	for _, id := range spec.Exclude {
		all[id] = Sum{}
	}
	for _, replacement := range spec.Replace {
		amount, err := money.Parse([]byte(replacement.Amount))
		if err != nil {
			return nil, fault.Errorf(fault.InvalidSpec, "the amount for the ID %.80q %w", replacement.EventID, err)
		}
		if _, twice := all[replacement.EventID]; twice {
			return nil, fault.Errorf(fault.InvalidSpec, "the ID %.80q is amended twice; exclude it or give it one amount", replacement.EventID)
		}
		all[replacement.EventID] = Sum{1, amount}
	}
	return all, nil
}

func (a amendments) apply(id verdict.ID, sent Sum) (Sum, bool) {
	if len(a) == 0 {
		return sent, false
	} else if instead, ok := a[id.String()]; ok {
		return instead, true
	}
	return sent, false
}

// beyond returns the amendments that others do not already make.
func (a amendments) beyond(others amendments) amendments {
	more := amendments{}
	for id, instead := range a {
		if known, ok := others[id]; !ok || known != instead {
			more[id] = instead
		}
	}
	return more
}
