package enginetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/source"
)

// script runs the lines of one pipeline in one variant.
type script struct {
	*tasks
	variant variant
	dialect Dialect
	parser  engine.Parser

	partitions []*partition
	// now is the readers' clock, and reached the latest time that any line has named.
	now, reached int64

	transcript strings.Builder
	counters   control.Counters
	rows       engine.Output
}

// partition is a source partition, which has a reader to itself.
type partition struct {
	number         int
	log            []source.Record
	reader, zombie *reader
}

type reader struct {
	*engine.Reader
	at           *engine.Partition
	disconnected bool
}

// line is a command, its options, and its other words.
type line struct {
	command string
	options map[string]string
	words   []string
}

func parseLine(text string) line {
	words := strings.Split(strings.TrimSpace(text), " ")
	l := line{command: words[0], options: map[string]string{}}
	for _, word := range words[1:] {
		if name, value, ok := strings.Cut(word, "="); ok && slices.Contains([]string{"partition", "partitions", "clock", "arrived", "from"}, name) {
			l.options[name] = value
		} else {
			l.words = append(l.words, word)
		}
	}
	return l
}

func (s *script) number(text string) int {
	n, err := strconv.ParseUint(text, 10, 16)
	s.check(err)
	return int(n)
}

func (s *script) time(text string) int64 {
	at, err := ParseTime(text)
	s.check(err)
	return at.UnixMilli()
}

func newScript(at place, dialect Dialect, workload engine.Workload, v variant, header string) *script {
	s := &script{tasks: newTasks(&at, workload, v), variant: v, dialect: dialect}
	s.now, s.reached = today.AddDate(0, 0, v.days).UnixMilli(), today.UnixMilli()
	l := parseLine(header)
	if clock, ok := l.options["clock"]; ok {
		s.now = s.time(clock)
	}
	var err error
	s.parser, err = workload.NewParser(decode.JSONFormat)
	s.check(err)
	s.partitions = make([]*partition, s.number(cmp.Or(l.options["partitions"], "1")))
	for i := range s.partitions {
		s.partitions[i] = &partition{number: i, reader: s.newReader(i, 0)}
	}
	s.tick()
	return s
}

func (s *script) newReader(number, from int) *reader {
	r := new(reader)
	r.Reader = engine.NewReader(s.workload.Timing(), s.origin, engine.FrameBytes, func(shard int, frame []byte) {
		if !r.disconnected {
			s.deliver(shard, frame, &s.rows)
		}
		if shard == len(s.shards)-1 {
			s.printRows()
		}
	})
	r.Count(0, len(s.partitions))
	r.at = r.Add(0, number, engine.NewInput(int64(from)), s.now)
	r.at.CaughtUp = s.now
	return r
}

// run runs a block and returns its transcript.
func (s *script) run(block string) string {
	s.transcript.Reset()
	for text := range strings.Lines(block) {
		if l := parseLine(text); l.command != "" && !strings.HasPrefix(l.command, "#") {
			s.do(l)
		}
		if s.variant.reopen {
			s.reopen()
		}
	}
	s.flush(nil)
	s.printCounters()
	return s.transcript.String()
}

func (s *script) do(l line) {
	number := s.number(cmp.Or(l.options["partition"], "0"))
	if number >= len(s.partitions) {
		s.fail("there is no partition %d", number)
	}
	p, rest := s.partitions[number], strings.Join(l.words, " ")
	switch l.command {
	case "event":
		value, at, err := s.dialect.Event(l.words)
		s.check(err)
		s.produce(p, l, value, at.UnixMilli())
		return
	case "record":
		s.produce(p, l, []byte(rest), engine.None)
		return
	case "tombstone":
		s.produce(p, l, nil, engine.None)
		return
	}
	s.flush(nil)
	switch l.command {
	case "watermark":
		watermark := s.time(rest)
		s.reached = max(s.reached, watermark)
		for _, each := range s.partitions {
			if at := each.reader.at; (each == p || l.options["partition"] == "") && watermark > at.Watermark {
				at.Watermark, at.Advanced = watermark, s.now
				each.reader.Flush(s.now)
			}
		}
	case "wait":
		d, err := time.ParseDuration(rest)
		s.check(err)
		s.wait(d.Milliseconds())
	case "status":
		s.printStatus()
	case "backlog":
		p.reader.at.CaughtUp = engine.End
	case "caught-up":
		p.reader.at.CaughtUp = s.now
	case "disconnect", "reconnect":
		p.reader.disconnected = l.command == "disconnect"
	case "restart":
		if rest == "zombie" {
			p.zombie = p.reader
		}
		p.reader = s.newReader(p.number, s.number(l.options["from"]))
		s.read(p, p.reader)
		p.reader.Flush(s.now)
	case "zombie-reads":
		if p.zombie == nil {
			s.fail("partition %d has no zombie", number)
		}
		s.read(p, p.zombie)
		p.zombie.Flush(s.now)
	case "resend":
		s.resend(&s.rows)
		s.printRows()
	default:
		s.fail("there is no command %q", l.command)
	}
}

func (s *script) produce(p *partition, l line, value []byte, eventTime int64) {
	arrival := max(s.reached, eventTime)
	if arrived, ok := l.options["arrived"]; ok {
		arrival = s.time(arrived)
	}
	s.reached = max(s.reached, arrival)
	s.flush(p)
	p.log = append(p.log, source.Record{Offset: int64(len(p.log)), Timestamp: arrival, Value: value})
	if s.read(p, p.reader); !s.variant.bundle {
		s.flush(nil)
	}
}

func (s *script) read(p *partition, r *reader) {
	for _, record := range p.log[min(int(r.at.To), len(p.log)):] {
		payload, proposal, err := s.parser.Parse(nil, &decode.Record{Record: record, Topic: s.origin.Topics[0], Partition: p.number}, s.now)
		s.check(err)
		r.Propose(r.at, record.Offset, record.Epoch, payload, proposal, s.now)
	}
}

// flush sends the records that wait in any partition's reader but one.
func (s *script) flush(except *partition) {
	for _, p := range s.partitions {
		if p != except && p.reader.Buffered() {
			p.reader.Flush(s.now)
		}
	}
}

func (s *script) tick() {
	for _, p := range s.partitions {
		if p.reader.Flush(s.now); p.zombie != nil {
			p.zombie.Flush(s.now)
		}
	}
}

// wait ticks at each emit interval, often enough to renew leases, and at its end.
func (s *script) wait(millis int64) {
	for timing, end := s.workload.Timing(), s.now+millis; s.now < end; s.tick() {
		s.now = min(timing.NextEmit(s.now), s.now+timing.IdleTimeout/3, end)
	}
}

// finish checks that every record is accounted for, whatever the scenario was about.
func (s *script) finish() {
	s.wait(s.workload.Timing().EmitInterval)
	records := 0
	for _, p := range s.partitions {
		records += len(p.log)
	}
	if counters := s.merger.Totals().Counters; counters.Records != int64(records) {
		s.fail("the source has %d records, but the counters end as %+v", records, counters)
	}
	for _, each := range s.all() {
		closeTables(each)
	}
}

// printRows prints what one frame to every shard has caused. Side outputs come first, in the order of the source.
func (s *script) printRows() {
	type side struct {
		Partition, Offset int
		text              string
	}
	var sides []side
	var results []string
	for _, row := range s.rows.Rows {
		text, err := s.dialect.Describe(row.Output, row.Value)
		if s.check(err); text == "" {
			continue
		} else if row.Output == 0 {
			results = append(results, text)
			continue
		}
		at := side{text: s.workload.Outputs()[row.Output].Name + ": " + text}
		s.check(json.Unmarshal(row.Value, &at))
		sides = append(sides, at)
	}
	s.rows.Reset()
	slices.SortFunc(sides, func(a, b side) int { return cmp.Or(a.Partition-b.Partition, a.Offset-b.Offset) })
	for _, at := range sides {
		fmt.Fprintf(&s.transcript, "%s (partition %d, offset %d)\n", at.text, at.Partition, at.Offset)
	}
	for _, text := range results {
		fmt.Fprintln(&s.transcript, text)
	}
}

func (s *script) printCounters() {
	before, now := s.counters, s.merger.Totals().Counters
	var changes []string
	note := func(name string, change int64) {
		if change != 0 {
			changes = append(changes, fmt.Sprintf("%s %+d", name, change))
		}
	}
	note("counted", now.Counted-before.Counted)
	note("duplicates", now.Duplicates-before.Duplicates)
	note("conflicts", now.Conflicts-before.Conflicts)
	note("too late", now.TooLate-before.TooLate)
	note("invalid", now.Invalid-before.Invalid)
	note("filtered", now.Filtered-before.Filtered)
	if s.counters = now; changes != nil {
		fmt.Fprintln(&s.transcript, strings.Join(changes, ", "))
	}
}

// printStatus prints one line, because every shard hears the same of every partition.
func (s *script) printStatus() {
	var lines []string
	for _, shard := range s.shards {
		text, survey := "no watermark", shard.Survey()
		if watermark := engine.Time(shard.State().Watermark); !watermark.IsZero() {
			text = "watermark " + FormatTime(watermark)
		}
		if survey.Active > 0 {
			text += fmt.Sprintf(", held by partition %d", survey.Partition)
		}
		if survey.Idle > 0 {
			text += fmt.Sprintf(", %d idle", survey.Idle)
		}
		if gap, open := shard.State().Inputs.Gap(); open {
			text += fmt.Sprintf(", partition %d lacks offsets [%d, %d)", gap.Partition, gap.From, gap.To)
		}
		lines = append(lines, text)
	}
	fmt.Fprintln(&s.transcript, strings.Join(slices.Compact(lines), "\n"))
}
