package fraud

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/event"
	"tidemark.dev/tidemark/runtime/fraud/cards"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// The places of the coordinates among an event's values.
const (
	fieldLatitude = iota
	fieldLongitude
)

const (
	// maxHeaderBytes keeps frames and rows within Kafka's limits. A header that would pass it is left out.
	maxHeaderBytes = 16 << 10
	// These bound the cache of header names.
	rememberedNames, rememberedNameBytes = 256, 256
)

// axes are in the order of the fields.
var axes = [...]struct {
	limit float64
	err   error
}{{90, errors.New("is not a number from -90 to 90")}, {180, errors.New("is not a number from -180 to 180")}}

// anyOf returns an expression for the names that match some pattern, in which only * is special.
func anyOf(patterns []string) *regexp.Regexp {
	quoted := make([]string, len(patterns))
	for i, pattern := range patterns {
		quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "")), `\*`, ".*")
	}
	return regexp.MustCompile(fmt.Sprintf("(?is)^(?:%s)$", strings.Join(quoted, "|")))
}

type parser struct {
	verdict.Parser
	correlation *regexp.Regexp
	passedOn    map[string]bool
	headers     []byte
}

// NewParser implements engine.Workload.
func (r *Rules) NewParser(format decode.Format) (engine.Parser, error) {
	reader, err := r.events.NewReader(format)
	p := &parser{correlation: anyOf(r.correlation), passedOn: map[string]bool{}}
	p.Parser = verdict.Parser{Events: reader, KeepRaw: r.keepRaw, AppendEvent: p.appendSwipe}
	return p, err
}

func (p *parser) Parse(dst []byte, record *decode.Record, now int64) ([]byte, engine.Proposal, error) {
	p.headers = p.headers[:0]
	for _, header := range record.Headers {
		if !p.passesOn(header.Key) {
			continue
		}
		if more := sink.AppendHeader(p.headers, header.Key, header.Value); len(more) <= maxHeaderBytes {
			p.headers = more
		}
	}
	if len(p.headers) > 0 {
		dst = wire.AppendBytes(append(dst, verdict.KindHeaded), p.headers)
	}
	return p.Parser.Parse(dst, record, now)
}

func (p *parser) passesOn(name string) bool {
	passes, known := p.passedOn[name]
	if !known {
		if len(p.passedOn) == rememberedNames {
			clear(p.passedOn)
		}
		passes = p.correlation.MatchString(name)
		if len(name) <= rememberedNameBytes {
			p.passedOn[name] = passes
		}
	}
	return passes
}

// appendSwipe appends what swipe.read reads, or rejects the event.
func (p *parser) appendSwipe(dst []byte, e *event.Event) ([]byte, error) {
	var place [len(axes)]int32
	for field, axis := range axes {
		text, err := e.Values[field].Ungrouped().Numeral()
		if err != nil {
			return nil, p.Events.Reject(field, err)
		}
		degrees, err := strconv.ParseFloat(string(text), 64)
		if inRange := math.Abs(degrees) <= axis.limit; err != nil || !inRange {
			return nil, p.Events.Reject(field, axis.err)
		}
		place[field] = int32(math.Round(degrees * cards.Degree))
	}
	dst = verdict.AppendID(verdict.AppendID(dst, e.ID), e.Key)
	dst = cards.Fix{Time: e.Time, Latitude: place[fieldLatitude], Longitude: place[fieldLongitude]}.Append(dst)
	return wire.AppendUint(dst, max(0, e.Arrival-e.Time)), nil
}
