package fraud

import (
	"fmt"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fraud/cards"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// merger writes each of the shards' decisions at once, even while its generation is catching up: a decision
// is never revised, so it has nothing to wait for.
type merger struct {
	verdict.Clerk
	verdicts verdict.Tally
	// declined is the part of the counted swipes that were.
	declined int64

	opening, key, row []byte
}

// OpenMerger implements engine.Workload.
func (r *Rules) OpenMerger(origin engine.Origin, saved []byte, _ engine.Disk) (engine.MergerLogic, error) {
	m := &merger{opening: verdict.Opening(&origin)}
	m.Clerk = verdict.Clerk{Origin: origin, Tally: &m.verdicts, Outputs: len(r.Outputs()), Combine: m.combine, AppendFields: appendFields}
	in := wire.NewReader(saved)
	if saved != nil {
		m.verdicts, m.declined = verdict.ReadTally(&in), in.Uint()
	}
	if err := in.Err(); err != nil {
		return nil, fmt.Errorf("decode the merger's state: %w", err)
	}
	return m, nil
}

// Succeed implements engine.Workload. No row is ever open.
func (r *Rules) Succeed(saved, _ []byte) ([]byte, error) { return saved, nil }

func (m *merger) combine(kind int64, in *wire.Reader, settled bool, out *engine.Output) error {
	if kind != kindDecisions {
		in.Fail()
	}
	var s swipe
	for len(in.Rest()) > 0 {
		payload, evidence := wire.NewReader(in.Bytes()), in.Bytes()
		_, headers := verdict.ReadKind(&payload)
		if s.read(&payload); payload.Err() != nil || len(evidence) != 0 && len(evidence) != cards.FixBytes {
			in.Fail()
			break
		}
		if len(evidence) > 0 {
			m.declined++
		}
		if !settled {
			m.key, m.row = s.transaction.AppendText(m.key[:0]), s.appendDecision(append(m.row[:0], m.opening...), evidence)
			out.Add(Results, m.key, m.row)
			out.SetHeaders(headers)
		}
	}
	return nil
}

func (m *merger) Advance(engine.Progress, *engine.Output) error { return nil }

func (m *merger) Save() ([]byte, []statedir.File, error) {
	return wire.AppendUint(m.verdicts.Append(nil), m.declined), nil, nil
}

func (m *merger) Tables() []statedir.Table { return nil }

func (m *merger) ClosedThrough() int64 { return engine.None }

func (m *merger) Totals() control.Totals {
	totals := m.verdicts.Totals()
	totals.Declined = m.declined
	return totals
}
