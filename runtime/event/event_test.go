package event

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/source"
)

type derived = map[string]v1alpha1.Expression

var now = time.Date(2026, 9, 24, 12, 0, 0, 0, time.UTC).UnixMilli()

func spec(input v1alpha1.Input, id, amount string) Spec {
	return Spec{
		Input: input, ID: Field{Name: "fields.id", Path: id}, Time: Field{Name: "fields.time", Path: "at"},
		Fields:    []Field{{Name: "fields.amount", Path: amount, Fixed: true}},
		Watermark: v1alpha1.Watermark{MaxFutureSkew: metav1.Duration{Duration: time.Hour}, MaxAge: metav1.Duration{Duration: 48 * time.Hour}},
	}
}

func reader(t *testing.T, spec Spec) *Reader {
	t.Helper()
	rules, err := New(spec)
	if err != nil {
		t.Fatal(err)
	}
	r, err := rules.NewReader(decode.JSONFormat)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// record has a key, headers, and the time 10:00 unless its fields give one.
func record(fields string) *decode.Record {
	if !strings.Contains(fields, `"at"`) {
		fields += `,"at":"2026-09-24T10:00:00Z"`
	}
	return &decode.Record{Topic: "t", Partition: 2, Record: source.Record{
		Offset: 7, Timestamp: now - 1000, Value: []byte("{" + fields + "}"), Key: []byte(`{"order":9}`),
		Headers: []source.Header{{Key: "ce.id", Value: []byte("old")}, {Key: "ce.id", Value: []byte("h")}, {Key: "binary", Value: []byte{0xff, 1}}},
	}}
}

// judge reads a record as a workload with one amount would.
func judge(t *testing.T, r *Reader, record *decode.Record) (*Event, string) {
	t.Helper()
	e, err := r.Read(record, now)
	if err == nil && e.Verdict == Valid {
		amount, cause := r.Amount(e.Values[0])
		if cause == nil {
			return e, fmt.Sprintf("%s %s %s", e.ID, engine.Time(e.Time).Format("15:04"), amount)
		}
		err = r.Reject(0, cause)
	}
	if err != nil {
		t.Fatal(err)
	}
	if e.Proposal.Time != engine.None {
		t.Errorf("%s moves the watermark", record.Value)
	}
	if e.Verdict == Filtered {
		return e, "filtered"
	}
	return e, e.Reason
}

func TestVerdicts(t *testing.T) {
	debezium := v1alpha1.Input{Amount: &v1alpha1.AmountFormat{Encoding: v1alpha1.AmountBase64, Scale: 2}}
	guarded := v1alpha1.Input{Currency: &v1alpha1.CurrencyGuard{Field: "cur", Code: "USD"}}
	filtered := v1alpha1.Input{Filter: `event.type == "buy" && event.qty > 0`, Derived: derived{"total": `event.qty * event.price`}}
	for _, c := range []struct {
		input                    v1alpha1.Input
		id, amount, fields, want string
	}{
		{id: "id", amount: "n", fields: `"id":"a","n":1`, want: "a 10:00 1.00"},
		{id: "id", amount: "n", fields: `"id":"","n":1`, want: "id (fields.id) is empty"},
		{id: "id", amount: "n", fields: `"id":"` + strings.Repeat("x", 1025) + `"`, want: "id (fields.id) is longer than 1 KiB"},
		{id: "id", amount: "n", fields: `"id":"a"`, want: "n (fields.amount) is missing"},
		{id: "id", amount: "n", fields: `"id":"a","at":"2026-09-24T13:00:00Z"`, want: "at (fields.time) is more than 1h0m0s (maxFutureSkew) ahead of the event's arrival"},
		{id: "id", amount: "n", fields: `"id":"a","at":"2026-09-22T11:00:00Z"`, want: "at (fields.time) is more than 48h0m0s (maxAge) behind the event's arrival"},
		{v1alpha1.Input{TimeZone: "Asia/Tokyo"}, "id", "n", `"id":"a","n":1,"at":"2026-09-24 19:00:00"`, "a 10:00 1.00"},

		{id: "$key", amount: "$key.order", fields: `"order":1`, want: `{"order":9} 10:00 9.00`},
		{id: `$headers["ce.id"]`, amount: `["$key"]`, fields: `"$key":1`, want: "h 10:00 1.00"},
		{id: "$headers.binary", amount: "$keyed", fields: `"$keyed":1`, want: "ff01 10:00 1.00"},
		{id: "$headers.none", amount: "n", fields: `"n":1`, want: "$headers.none (fields.id) is missing"},
		{id: "$timestamp", amount: "n", fields: `"n":1`, want: "2026-09-24T11:59:59Z 10:00 1.00"},
		{v1alpha1.Input{Derived: derived{"id": `headers["ce.id"] + "/" + string(key.order)`}}, "$derived.id", "n", `"n":1`, "h/9 10:00 1.00"},

		{v1alpha1.Input{Amount: &v1alpha1.AmountFormat{Scale: 6}}, "id", "n", `"id":"a","n":"-4990000"`, "a 10:00 -4.99"},
		{v1alpha1.Input{Amount: &v1alpha1.AmountFormat{Scale: 18}}, "id", "n", `"id":"a","n":2500000000000000000`, "a 10:00 2.50"},
		{debezium, "id", "n", `"id":"a","n":"MDk="`, "a 10:00 123.45"},
		{debezium, "id", "n", `"id":"a","n":"+x4="`, "a 10:00 -12.50"},
		{debezium, "id", "n", `"id":"a","n":{"scale":3,"value":"MDk="}`, "a 10:00 12.345"},
		{debezium, "id", "n", `"id":"a","n":{"value":"MDk="}`, "n (fields.amount) " + errBase64.Error()},
		{debezium, "id", "n", `"id":"a","n":1234`, "n (fields.amount) " + errBase64.Error()},

		{guarded, "id", "n", `"id":"a","n":1,"cur":"usd"`, "a 10:00 1.00"},
		{guarded, "id", "n", `"id":"a","n":1,"cur":"EUR"`, "cur (input.currency.field) is not USD"},
		{guarded, "id", "n", `"id":"a","n":1`, "cur (input.currency.field) is missing"},

		{filtered, "id", "$derived.total", `"id":"a","type":"buy","qty":3,"price":0.1`, "a 10:00 0.30"},
		{filtered, "id", "$derived.total", `"type":"view","at":null`, "filtered"},
		{filtered, "id", "$derived.total", `"id":"a","type":"buy"`, "input.filter calculates with a value that is not a number; the record lacks event.qty"},
		{filtered, "id", "$derived.total", `"id":"a","type":"buy","qty":3`, "$derived.total (fields.amount) calculates with a value that is not a number; the record lacks event.price"},

		// These two IDs are kept in state, so their values are part of the semantics version.
		{v1alpha1.Input{ID: &v1alpha1.MadeID{Position: true}}, "id", "n", `"n":1`, "t/2/7/57088fb4 10:00 1.00"},
		{v1alpha1.Input{ID: &v1alpha1.MadeID{HashOf: []string{"user", "n"}}}, "id", "n", `"user":"7","n":1`, "fcb0957a722e7ae89767de313ca11de1 10:00 1.00"},
		{v1alpha1.Input{ID: &v1alpha1.MadeID{HashOf: []string{"n", "user"}}}, "id", "n", `"n":1.0,"user":7,"more":1`, "fcb0957a722e7ae89767de313ca11de1 10:00 1.00"},
		{v1alpha1.Input{ID: &v1alpha1.MadeID{HashOf: []string{"user"}}}, "id", "n", `"n":1`, errNoneThere.Error()},
	} {
		if _, got := judge(t, reader(t, spec(c.input, c.id, c.amount)), record(c.fields)); got != c.want {
			t.Errorf("%.60s by %s and %s:\n got %s\nwant %s", c.fields, c.id, c.amount, got, c.want)
		}
	}
}

// A reader that starts again, on a later clock or an edited spec, must send each record to the same shard.
func TestTheRouteDependsOnNothingThatCanChange(t *testing.T) {
	for _, id := range []string{"id", "$derived.id"} {
		edits := []v1alpha1.Input{
			{}, {Filter: "false"}, {Filter: "event.no > 1"}, {Filter: "event.twice == 1"}, {Filter: "key.order == 9"},
			{Currency: &v1alpha1.CurrencyGuard{Field: "twice", Code: "USD"}},
		}
		var first engine.Proposal
		for i, input := range edits {
			input.Derived = derived{"id": "event.id"}
			odd := record(`"id":"a","n":1,"twice":1,"twice":2`)
			odd.Key = []byte("not JSON")
			e, verdict := judge(t, reader(t, spec(input, id, "n")), odd)
			if i == 0 {
				first = e.Proposal
			}
			if !e.Proposal.Routed || e.Proposal.Route != first.Route {
				t.Errorf("%s with %+v (%s): routed as %+v, not %+v", id, input, verdict, e.Proposal, first)
			}
		}
	}
}

func TestAKeyRoutesInPlaceOfTheID(t *testing.T) {
	byCard := spec(v1alpha1.Input{}, "id", "n")
	byCard.Key = Field{Name: "fields.card", Path: "card"}
	r := reader(t, byCard)
	route := func(fields string) uint64 {
		e, _ := judge(t, r, record(fields))
		return e.Proposal.Route
	}
	if card := route(`"id":1,"card":1`); card != route(`"id":2,"card":1`) || card != route(`"card":1`) || card == route(`"id":1,"card":2`) {
		t.Error("the route does not follow the card")
	}
}

type outage struct{}

func (outage) Fields(*decode.Record) ([]decode.Value, error) {
	return nil, &decode.Blocked{Err: errors.New("down")}
}

func TestABlockedRecordGetsNoVerdict(t *testing.T) {
	r, err := reader(t, spec(v1alpha1.Input{}, "id", "n")).NewReader(func([]string) (decode.Decoder, error) { return outage{}, nil })
	if err != nil {
		t.Fatal(err)
	}
	if _, err := r.Read(record(`"id":1`), now); err == nil {
		t.Error("a record was judged during an outage")
	}
	if e, err := r.Read(new(decode.Record), now); err != nil || e.Verdict != Filtered {
		t.Errorf("a tombstone: got %+v, %v", e, err)
	}
}

func TestWhatStateDependsOnIsInTheShape(t *testing.T) {
	describe := func(input v1alpha1.Input) (shape, settings string) {
		if input.Derived["n"] == "" {
			input.Derived = derived{"n": "1"}
		}
		r := reader(t, spec(input, "id", "$derived.n"))
		return r.Shape(), r.Settings()
	}
	shape, settings := describe(v1alpha1.Input{})
	for _, input := range []v1alpha1.Input{
		{ID: &v1alpha1.MadeID{Position: true}}, {ID: &v1alpha1.MadeID{HashOf: []string{"id"}}}, {TimeZone: "UTC"},
		{Amount: &v1alpha1.AmountFormat{Scale: 2}}, {Registry: &v1alpha1.SchemaRegistry{}}, {Derived: derived{"n": "2"}},
	} {
		if got, _ := describe(input); got == shape {
			t.Errorf("%+v leaves the shape as %s", input, got)
		}
	}
	for _, input := range []v1alpha1.Input{
		{Filter: "true"}, {Currency: &v1alpha1.CurrencyGuard{Field: "c", Code: "USD"}}, {Derived: derived{"n": "1", "new": "2"}},
		{CSV: &v1alpha1.CSVFormat{DateOrder: v1alpha1.DayFirst}},
	} {
		if gotShape, gotSettings := describe(input); gotShape != shape || gotSettings == settings {
			t.Errorf("%+v gives %s and %s", input, gotShape, gotSettings)
		}
	}
}

func TestABadSpecIsRefusedByName(t *testing.T) {
	for want, bad := range map[string]Spec{
		`spec.fields.id: the path "a..b"`:                      spec(v1alpha1.Input{}, "a..b", "n"),
		`spec.fields.id: a header is written`:                  spec(v1alpha1.Input{}, "$headers", "n"),
		`spec.fields.amount: input.derived has no entry "n"`:   spec(v1alpha1.Input{}, "id", "$derived.n"),
		`spec.input.derived.n: line 1, column 4: Syntax error`: spec(v1alpha1.Input{Derived: derived{"n": "1 +"}}, "id", "n"),
		`spec.input.filter: line 1, column 1: undeclared`:      spec(v1alpha1.Input{Filter: "kind == 1"}, "id", "n"),
		`spec.input.timeZone: "Local"`:                         spec(v1alpha1.Input{TimeZone: "Local"}, "id", "n"),
		`spec.input.timeZone: "London"`:                        spec(v1alpha1.Input{TimeZone: "London"}, "id", "n"),
	} {
		if _, err := New(bad); fault.ReasonOf(err) != fault.InvalidSpec || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
