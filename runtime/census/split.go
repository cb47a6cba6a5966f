package census

import (
	"reflect"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/event"
)

const (
	// Missing is the label of events that have no single value in the field.
	Missing = "(missing)"
	// unsampled is how many events of each second are all read. After n events, one in 1+n/unsampled is.
	unsampled = 256
)

// split is the arrival delay by the value of a field. The field has a reader of its own, because asking the
// pipeline's for one more path could make a record invalid.
type split struct {
	spec   event.Spec
	rules  *event.Rules
	delays labelled[Histogram]
}

// SplitBy follows spec.metrics.arrivalDelayBy. A change starts afresh, and an error turns the split off.
func (c *Census) SplitBy(pipeline *v1alpha1.PipelineSpec) error {
	path := pipeline.Metrics.ArrivalDelayBy
	spec := event.Alone(event.Field{Name: "metrics.arrivalDelayBy", Path: path}, pipeline.Input)
	if s := c.split.Load(); s != nil && reflect.DeepEqual(s.spec, spec) {
		return nil
	}
	if c.split.Store(nil); path == "" {
		return nil
	}
	rules, err := event.New(spec)
	if err == nil {
		c.split.Store(&split{spec: spec, rules: rules})
	}
	return err
}

// ArrivalDelayBy returns the path of the field, and the delays for each of its values.
func (c *Census) ArrivalDelayBy() (path string, delays map[string]Distribution) {
	s := c.split.Load()
	if s == nil {
		return "", nil
	}
	return s.spec.Fields[0].Path, read(&s.delays, (*Histogram).Read)
}

// sampler decodes a second time only some of the events of a busy second, and lets each stand for those it skips.
type sampler struct {
	format decode.Format
	split  *split
	reader *event.Reader
	// seen counts the events since began, and skipped those since the last sample.
	began, seen, skipped int64
}

func (p *sampler) sample(s *split, record *decode.Record, delay, now int64) {
	if now < p.began || now >= p.began+second {
		p.began, p.seen = now, 0
	}
	p.seen++
	if p.skipped++; p.skipped <= p.seen/unsampled {
		return
	}
	s.delays.at(p.label(s, record, now), now).Add(delay, p.skipped)
	p.skipped = 0
}

func (p *sampler) label(s *split, record *decode.Record, now int64) string {
	if p.split != s {
		reader, err := s.rules.NewReader(p.format)
		if err != nil {
			return Missing
		}
		p.split, p.reader = s, reader
	}
	if e, err := p.reader.Read(record, now); err == nil && e.Verdict == event.Valid {
		if text, err := e.Values[0].Text(); err == nil && len(text) > 0 {
			return string(text)
		}
	}
	return Missing
}

// Check says what is wrong with spec.metrics, if anything.
func Check(pipeline *v1alpha1.PipelineSpec) error { return new(Census).SplitBy(pipeline) }
