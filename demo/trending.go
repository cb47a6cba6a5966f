package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/demo/screen"
	"tidemark.dev/tidemark/runtime/trending"
)

const (
	chartTitle  = "Tidemark: the top 10 hashtags of the last hour, every minute"
	chartSpan   = 2 * time.Hour
	chartLength = 10
	// chartDelay is the disorder that the pipeline allows.
	chartDelay = 10 * time.Minute
)

var everyday = strings.Fields("coffee music travel football books weather art golang cats cooking running gardening chess jazz")

type place struct {
	Key   string `json:"key"`
	Count int64  `json:"count"`
}

// chart tells the story of two hours in which first an eclipse and then a cup final take over.
type chart struct {
	stage
	// minutes holds the true counts of each minute from the opening, and records how many carry them.
	minutes [chartSpan / time.Minute]map[string]int64
	records int64

	// Windows go by the minutes from the opening to their ends.
	current    []place
	currentEnd int
	final      map[int][]place
}

// Trending runs the demo of a TrendingPipeline.
func Trending(ctx context.Context, out io.Writer, length time.Duration) error {
	s := &chart{final: map[int][]place{}}
	s.stage = newStage(s, screen.New(out), yesterday(18))
	s.writePosts()
	return s.run(ctx, length, script{
		title: chartTitle, what: "Posts", how: "some twice, some minutes late, some in capitals",
		kind: "TrendingPipeline", fields: "fields: {eventID: id}, keys: {foldCase: true}", watermark: "outOfOrderness: " + chartDelay.String(),
		source: "posts", topics: []string{"trending-hashtags"},
		span: chartSpan, stopAt: 47 * time.Minute, moveAt: 55 * time.Minute,
	})
}

func (s *chart) verdict() []string {
	return []string{"", s.screen.Paint(screen.Green,
		fmt.Sprintf("Exact: %d FINAL lists and the current one match a recount of %s records.", len(s.final), grouped(s.records)))}
}

func (s *chart) writePosts() {
	random := rand.New(rand.NewPCG(1, 2))
	usual := rand.NewZipf(random, 1.1, 2, uint64(len(everyday)-1))
	for i := range s.minutes {
		s.minutes[i] = map[string]int64{}
	}
	for id, arrival := 0, time.Duration(0); arrival < chartSpan; id, arrival = id+1, arrival+400*time.Millisecond {
		at, tag := arrival, everyday[usual.Uint64()]
		if random.IntN(20) == 0 {
			at = max(0, at-time.Duration(random.IntN(300))*time.Second)
		}
		if minute := at / time.Minute; random.IntN(2) == 0 && minute >= 20 && minute < 50 {
			tag = "eclipse"
		} else if random.IntN(2) == 0 && minute >= 80 {
			tag = "final"
		}
		s.minutes[at/time.Minute][tag]++
		if random.IntN(10) == 0 {
			tag = strings.ToUpper(tag)
		}
		value := fmt.Appendf(nil, `{"id":%d,"event_time":%q,"hashtags":[%q]}`, id, s.opening.Add(at).Format(time.RFC3339Nano), tag)
		for range 1 + random.IntN(30)/29 {
			s.unsent = append(s.unsent, &kgo.Record{Partition: int32(len(s.unsent) % partitions), Timestamp: s.opening.Add(arrival), Value: value})
		}
	}
	s.records = int64(len(s.unsent))
}

// recount returns the true list of a window.
func (s *chart) recount(end int) (list []place) {
	totals := map[string]int64{}
	for _, minute := range s.minutes[max(0, end-60):end] {
		for tag, count := range minute {
			totals[tag] += count
		}
	}
	for tag, count := range totals {
		list = append(list, place{tag, count})
	}
	slices.SortFunc(list, func(a, b place) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Key, b.Key)) })
	return list[:min(len(list), chartLength)]
}

func (s *chart) differences() (differences []string) {
	compare := func(end int, got []place) {
		if want := s.recount(end); !slices.Equal(got, want) {
			differences = append(differences, fmt.Sprintf("the hour up to minute %d has %v, not %v", end, got, want))
		}
	}
	for end := 1; end < int((chartSpan-chartDelay)/time.Minute); end++ {
		compare(end, s.final[end])
	}
	if compare(len(s.minutes), s.current); s.counters.Records != s.records {
		differences = append(differences, fmt.Sprintf("%d of %d records have been read", s.counters.Records, s.records))
	}
	return differences
}

// limit lets the clock go, a quarter of an hour at a time, a little ahead of the current list.
func (s *chart) limit() time.Duration {
	return min(time.Duration(s.currentEnd/15*15+30)*time.Minute, chartSpan)
}

func (s *chart) receive(records []*kgo.Record) error {
	for _, record := range records {
		var row struct {
			End   time.Time `json:"window_end"`
			Top   []place   `json:"top"`
			State string    `json:"result_state"`
		}
		if err := json.Unmarshal(record.Value, &row); err != nil {
			return fmt.Errorf("the result %s: %w", record.Value, err)
		}
		end := int(row.End.Sub(s.opening) / time.Minute)
		if row.State != trending.Final {
			s.current, s.currentEnd = row.Top, end
			continue
		}
		if before := s.final[end-1]; len(row.Top) > 0 && (len(before) == 0 || before[0].Key != row.Top[0].Key) {
			s.screen.Log(fmt.Sprintf("%s  #%s leads the hour up to %s", s.clock.Format(clockFormat), row.Top[0].Key, row.End.Format(clockFormat)))
		}
		s.final[end] = row.Top
	}
	return nil
}

func (s *chart) picture() []string {
	paint, final := s.screen.Paint, s.final[len(s.final)]
	label := func(state string, end int) string {
		return state + ", up to " + s.opening.Add(time.Duration(end)*time.Minute).Format(clockFormat)
	}
	lines := append(s.heading(chartTitle, fmt.Sprintf("a list is FINAL %.0f minutes after its end", chartDelay.Minutes())),
		paint(screen.Yellow, fmt.Sprintf("%-57s", label(trending.Early, s.currentEnd)))+paint(screen.Green, label(trending.Final, len(s.final))))
	for i := range chartLength {
		left, right := fmt.Sprintf("%2d%55s", i+1, ""), ""
		if i < len(s.current) {
			p := s.current[i]
			bar := strings.Repeat("█", int(p.Count*barWidth/s.current[0].Count))
			left = fmt.Sprintf("%2d #%-9s %6s %s  ", i+1, p.Key, grouped(p.Count), paint(screen.Yellow, fmt.Sprintf("%-*s", barWidth, bar)))
		}
		if i < len(final) {
			right = fmt.Sprintf("#%-9s %6s", final[i].Key, grouped(final[i].Count))
		}
		lines = append(lines, strings.TrimRight(left+right, " "))
	}
	return append(lines, s.footing(s.figure(s.counters.Counted, "counted"), s.figure(s.counters.Duplicates, "duplicates"))...)
}
