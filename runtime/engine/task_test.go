package engine

import (
	"errors"
	"testing"

	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/frame"
)

func TestATaskAppliesOnlyItsOwnLineageAndGeneration(t *testing.T) {
	for name, c := range map[string]struct {
		generation, lineage int64
		applied             bool
		err                 error
	}{
		"its own":                        {2, 7, true, nil},
		"an earlier generation":          {1, 7, false, nil},
		"a later generation":             {3, 7, false, fault.ErrFenced},
		"another pipeline":               {2, 8, false, nil},
		"another pipeline that is ahead": {3, 8, false, nil},
	} {
		state := NewState(2, Inputs{{NewInput(0)}})
		state.Lineage = 7
		task := newTask(state, Timing{}, nil)
		header := frame.Header{Generation: c.generation, Lineage: c.lineage, Partitions: []int{1}, Ranges: []frame.Range{{To: 5}}}
		applied, err := task.admit(exchange.Message{Value: header.Append(nil)})
		if moved := task.state.Inputs[0][0].Mark == 5; applied != c.applied || moved != c.applied || !errors.Is(err, c.err) {
			t.Errorf("a frame of %s: applied %t, mark moved %t, error %v", name, applied, moved, err)
		}
	}
}
