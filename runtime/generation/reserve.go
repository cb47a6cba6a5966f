package generation

import (
	"context"
	"encoding/json"
	"errors"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
)

// Reserve takes a generation number for someone who only writes to the sinks. The running generation goes on,
// and the next one starts above the number.
func (s *Site) Reserve(ctx context.Context, name string, above int64) (int64, error) {
	head, record, err := s.readRecord(ctx)
	if err != nil {
		return 0, err
	} else if record.Running == nil || record.Next != nil {
		return 0, errors.New("the pipeline is starting a generation; try again when it is Ready")
	}
	record.Highest = max(record.Highest, above) + 1
	if head.State, err = json.Marshal(record); err != nil {
		return 0, err
	}
	// The claim is the write. It keeps the owner's rank, so that it shuts no leader out.
	head.Owner.Name = name
	if _, err := checkpoint.Claim(ctx, s.recordStore(), head, head.Owner, s.Sched.Now()); err != nil {
		return 0, control.Blame(control.Checkpoints, err)
	}
	return record.Highest, s.Tidy(ctx)
}
