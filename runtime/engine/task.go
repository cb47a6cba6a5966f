package engine

import (
	"fmt"

	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/frame"
	"tidemark.dev/tidemark/runtime/statedir"
)

// task is what shards and the merger share: applying each range of each input once, and keeping time.
type task struct {
	state  State
	timing Timing
	stored Logic
	// survey is as of the last frame.
	survey Survey
	dirty  bool

	frame   frame.Frame
	records []Record
}

func newTask(state State, timing Timing, logic Logic) task {
	state.Logic = nil
	return task{state: state, timing: timing, stored: logic, survey: state.Inputs.Survey(state.Tick, timing.IdleTimeout)}
}

// admit reads a message and leaves its new records in t.records. It reports false for one of an older
// generation or of another pipeline.
func (t *task) admit(m exchange.Message) (bool, error) {
	s := &t.state
	err := t.frame.Decode(m.Value, s.Generation)
	if err == nil && t.frame.Lineage != s.Lineage {
		s.Offset = m.Offset + 1
		return false, nil
	}
	if err == nil && t.frame.Generation > s.Generation {
		return false, fmt.Errorf("generation %d has begun: %w", t.frame.Generation, fault.ErrFenced)
	}
	current, moved := t.frame.Generation == s.Generation, false
	if err == nil && current {
		t.records, moved, err = s.Inputs.Admit(&t.frame, t.records[:0])
	}
	if err != nil {
		return false, unreadable(m, err)
	}
	s.Offset = m.Offset + 1
	t.dirty = t.dirty || moved || len(t.frame.Records) > 0
	if current {
		t.keepTime()
	}
	return current, nil
}

func unreadable(m exchange.Message, err error) error {
	if fault.ReasonOf(err) != "" {
		return err
	}
	return fault.Errorf(fault.ExchangeDataLoss, "offset %d of the exchange cannot be read (%w): stop whatever else writes to the topic, then restore a savepoint", m.Offset, err)
}

// keepTime moves the watermark to the least of the active inputs'. If all are idle it moves at the speed
// of the ticks, just far enough to end the window that holds the last event.
func (t *task) keepTime() {
	s := &t.state
	elapsed := max(0, t.frame.Tick-s.Tick)
	s.Tick += elapsed
	t.survey = s.Inputs.Survey(s.Tick, t.timing.IdleTimeout)
	watermark := t.survey.Least
	quiet := t.survey.Active == 0 && t.survey.Idle > 0
	if quiet {
		watermark = t.survey.Greatest
		if s.Quiet && watermark != None {
			watermark = min(max(watermark, s.Watermark)+elapsed, t.timing.WindowEnd(watermark+t.timing.OutOfOrderness))
		}
	}
	s.Quiet = quiet
	if watermark > s.Watermark {
		s.Watermark, t.dirty = watermark, true
	}
}

// State returns the task's state without that of its logic. It is valid until the next message.
func (t *task) State() *State { return &t.state }

// Survey returns the summary of the inputs as of the last frame.
func (t *task) Survey() Survey { return t.survey }

// Dirty reports whether anything but ticks has arrived since the last Save.
func (t *task) Dirty() bool { return t.dirty }

// Save returns the state and the files from which the task resumes.
func (t *task) Save() (encoded []byte, files []statedir.File, err error) {
	state := t.state
	state.Logic, files, err = t.stored.Save()
	t.dirty = false
	return state.Encode(), files, err
}

// Tables returns the sets of files that the caller merges, cleans up and closes.
func (t *task) Tables() []statedir.Table { return t.stored.Tables() }
