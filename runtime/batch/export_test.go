package batch

// Stats tell a test which ways a Shuffle has taken.
type Stats struct{ SpilledBytes, Splits, Hot int64 }

func (s *Shuffle) Stats() Stats {
	return Stats{SpilledBytes: s.spilled.Load(), Splits: s.splits.Load(), Hot: s.hot.Load()}
}
