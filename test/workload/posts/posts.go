// Package posts generates posts whose hashtags' counts are known by construction, and checks a pipeline's lists
// against them. It shares no code with the runtime.
//
// The truth holds for the top 10 of an hour, sliding by a minute, with ten minutes of disorder, and these fields:
//
//	{"id":"…","timestamp":"…","hashtags":["tag1","tag7"],"received_at":"…"}
//
// A post has one to three hashtags, of a million whose popularity drifts, and may repeat one. 1% are up to five
// minutes late.
package posts

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// What the truth assumes.
const (
	Top            = 10
	Window         = time.Hour
	OutOfOrderness = 10 * time.Minute
)

// Viral is the hashtag of Generator.Viral.
const Viral = "viral"

// Generator makes posts and remembers their counts.
type Generator struct {
	// Viral gives every second post the hashtag Viral alone.
	Viral bool

	random *rand.Rand
	rank   *rand.Zipf
	posts  int
	// minutes holds the counts by Unix minute and hashtag.
	minutes map[int64]map[string]int64
	tags    []string
}

// NewGenerator returns a generator whose posts depend on the seed and their arrivals alone.
func NewGenerator(seed uint64) *Generator {
	random := rand.New(rand.NewPCG(seed, 0))
	return &Generator{random: random, rank: rand.NewZipf(random, 1.2, 1, 1_000_000), minutes: map[int64]map[string]int64{}}
}

// Next returns a post that arrives at a time.
func (g *Generator) Next(arrival time.Time) []byte {
	delay := 5 * time.Second
	if g.random.IntN(100) == 0 {
		delay = 5 * time.Minute
	}
	at := arrival.Add(-time.Duration(g.random.Int64N(int64(delay))))
	g.posts, g.tags = g.posts+1, g.tags[:0]
	if g.Viral && g.posts%2 == 0 {
		g.tags = append(g.tags, Viral)
	} else {
		for range 1 + g.random.IntN(3) {
			g.tags = append(g.tags, "tag"+strconv.FormatInt(int64(g.rank.Uint64())+arrival.Unix()/1200%1000, 10))
		}
	}
	minute := at.Unix() / 60
	if g.minutes[minute] == nil {
		g.minutes[minute] = map[string]int64{}
	}
	const layout = "2006-01-02T15:04:05.000Z"
	line := strconv.AppendInt(append(make([]byte, 0, 160), `{"id":"`...), int64(g.posts), 10)
	line = append(at.UTC().AppendFormat(append(line, `","timestamp":"`...), layout), `","hashtags":[`...)
	for i, tag := range g.tags {
		if !slices.Contains(g.tags[:i], tag) {
			g.minutes[minute][tag]++
		}
		line = append(append(append(line, '"'), tag...), `",`...)
	}
	return append(arrival.UTC().AppendFormat(append(line[:len(line)-1], `],"received_at":"`...), layout), `"}`...)
}

// Posts returns how many posts there have been.
func (g *Generator) Posts() int { return g.posts }

// Entry is a place in a list.
type Entry struct {
	Key   string `json:"key"`
	Count int64  `json:"count"`
}

// Rank sorts entries by falling count, and ties by key.
func Rank(entries []Entry) {
	slices.SortFunc(entries, func(a, b Entry) int {
		if a.Count != b.Count {
			return cmp.Compare(b.Count, a.Count)
		}
		return cmp.Compare(a.Key, b.Key)
	})
}

func top(totals map[string]int64) (list []Entry) {
	for key, count := range totals {
		if count > 0 && (len(list) < Top || count >= list[Top-1].Count) {
			list = append(list, Entry{key, count})
			Rank(list)
			list = list[:min(len(list), Top)]
		}
	}
	return list
}

// Lists returns the list of each window that has posts, by the Unix time of its end.
func (g *Generator) Lists() map[int64][]Entry {
	const length = int64(Window / time.Minute)
	lists, totals, minutes := map[int64][]Entry{}, map[string]int64{}, slices.Sorted(maps.Keys(g.minutes))
	for last := minutes[0]; last < minutes[len(minutes)-1]+length; last++ {
		for tag, count := range g.minutes[last] {
			totals[tag] += count
		}
		for tag, count := range g.minutes[last-length] {
			totals[tag] -= count
		}
		if list := top(totals); list != nil {
			lists[60*(last+1)] = list
		}
	}
	return lists
}

// Check expects one FINAL row, with the right list, for each window in lists that ends by a time, and no other.
func Check(lists map[int64][]Entry, rows [][]byte, through time.Time) error {
	final := map[int64]bool{}
	for _, text := range rows {
		var row struct {
			Start time.Time `json:"window_start"`
			End   time.Time `json:"window_end"`
			Top   []Entry   `json:"top"`
			State string    `json:"result_state"`
		}
		if err := json.Unmarshal(text, &row); err != nil {
			return fmt.Errorf("the row %s: %w", text, err)
		}
		switch end := row.End.Unix(); {
		case final[end]:
			return fmt.Errorf("the row %s follows its window's FINAL", text)
		case row.State != "FINAL":
		case row.End.Sub(row.Start) != Window || !slices.Equal(row.Top, lists[end]):
			return fmt.Errorf("the row %s should list %v", text, lists[end])
		default:
			final[end] = true
		}
	}
	for end := range lists {
		if !final[end] && end <= through.Unix() {
			return fmt.Errorf("the window that ends at %s is not FINAL", time.Unix(end, 0).UTC())
		}
	}
	if len(final) == 0 {
		return errors.New("no window is FINAL")
	}
	return nil
}
