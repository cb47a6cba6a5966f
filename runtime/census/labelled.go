package census

import (
	"strings"
	"sync"
)

const (
	// Other stands for the labels that found no room.
	Other = "(other)"
	// maxLabels and maxLabelBytes bound what a topic's content can make Prometheus store.
	maxLabels, maxLabelBytes = 32, 200
	// staleAfter is how long a label keeps its place unused, so that a new client version gets an old one's.
	staleAfter = hour
)

// labelled keeps a count for each of a bounded number of labels. It is safe for concurrent use.
type labelled[T any] struct {
	mu      sync.Mutex
	entries map[string]*entry[T]
	// fullUntil is a time before which no entry is stale.
	fullUntil int64
}

type entry[T any] struct {
	count T
	used  int64
}

func (l *labelled[T]) at(label string, now int64) *T {
	label = strings.ToValidUTF8(label[:min(len(label), maxLabelBytes)], "\uFFFD")
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries[label] == nil && !l.makeRoom(now) {
		label = Other
	}
	e := l.entries[label]
	if e == nil {
		e = new(entry[T])
		l.entries[strings.Clone(label)] = e
	}
	e.used = now
	return &e.count
}

func (l *labelled[T]) makeRoom(now int64) bool {
	if l.entries == nil {
		l.entries = map[string]*entry[T]{}
	}
	if len(l.entries) >= maxLabels && now >= l.fullUntil {
		l.fullUntil = now + staleAfter
		for label, e := range l.entries {
			if e.used+staleAfter <= now {
				delete(l.entries, label)
			} else {
				l.fullUntil = min(l.fullUntil, e.used+staleAfter)
			}
		}
	}
	return len(l.entries) < maxLabels
}

func read[T, R any](l *labelled[T], of func(*T) R) map[string]R {
	l.mu.Lock()
	defer l.mu.Unlock()
	values := map[string]R{}
	for label, e := range l.entries {
		values[label] = of(&e.count)
	}
	return values
}
