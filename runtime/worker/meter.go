package worker

import (
	"sync"

	"tidemark.dev/tidemark/runtime/exchange"
)

// meter knows how many of the bytes that this process has sent to the exchange are not yet trimmed.
type meter struct {
	mu         sync.Mutex
	partitions []meteredPartition
	untrimmed  int64
	bounds     []exchange.Bounds
}

type meteredPartition struct {
	// unplaced counts the bytes sent since the last look at the bounds.
	unplaced int64
	spans    []meteredSpan
}

// meteredSpan says that so many bytes lie below an offset, and above that of the span before.
type meteredSpan struct{ end, bytes int64 }

type meteredWriter struct {
	exchange.Writer
	meter *meter
}

func (m *meter) writer(log exchange.Log) exchange.Writer { return meteredWriter{log.NewWriter(), m} }

func (w meteredWriter) Send(partition int, frame []byte) {
	m := w.meter
	m.mu.Lock()
	for len(m.partitions) <= partition {
		m.partitions = append(m.partitions, meteredPartition{})
	}
	m.partitions[partition].unplaced += int64(len(frame))
	m.untrimmed += int64(len(frame))
	m.mu.Unlock()
	w.Writer.Send(partition, frame)
}

// observe takes the exchange's current bounds.
func (m *meter) observe(bounds []exchange.Bounds) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bounds = bounds
	for i := range min(len(m.partitions), len(bounds)) {
		p := &m.partitions[i]
		if p.unplaced > 0 {
			p.spans, p.unplaced = append(p.spans, meteredSpan{bounds[i].End, p.unplaced}), 0
		}
		for len(p.spans) > 0 && p.spans[0].end <= bounds[i].Start {
			m.untrimmed -= p.spans[0].bytes
			p.spans = p.spans[1:]
		}
	}
}

func (m *meter) bytes() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.untrimmed
}

// lag returns how far an offset is from the end of a task's partition, as last observed.
func (m *meter) lag(task int, offset int64) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if task >= len(m.bounds) {
		return 0
	}
	return max(0, m.bounds[task].End-offset)
}
