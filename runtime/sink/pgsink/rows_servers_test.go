//go:build servers

package pgsink

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/sink/sinktest"
)

func revisionsIn(table string) string {
	return "SELECT concat_ws(' ', dimensions->>'country', revision, result_state, revenue) FROM " + table + " ORDER BY dimensions->>'country', revision"
}

func TestUpsertEqualsOfferingRowsOneByOne(t *testing.T) {
	db := newDatabase(t)
	w := claim(t, db.sink(spec{}), firstOwner)
	random := rand.New(rand.NewPCG(3, 4))
	const windows = 100
	var model [windows]sinktest.Result
	for range 10 {
		var rows []sink.Row
		wantRejected := 0
		for range 300 {
			window, state := random.IntN(windows), "ON_TIME"
			if random.IntN(8) == 0 {
				state = "FINAL"
			}
			offered := sinktest.NewResult(fmt.Sprintf("%02d", window), 1+random.Int64N(20), state)
			rows = append(rows, offered.Row())
			if stored := &model[window]; offered.Revision > stored.Revision && stored.State != "FINAL" {
				*stored = offered
			} else {
				wantRejected++
			}
		}
		if rejected := w.write(rows...); rejected != wantRejected {
			t.Errorf("%d rejected, want %d", rejected, wantRejected)
		}
		var want []string
		for _, r := range model {
			if r.Revision > 0 {
				want = append(want, fmt.Sprintf("%s %d %s %s", r.Dimensions["country"], r.Revision, r.State, r.Revenue))
			}
		}
		db.want(revisionsIn("revenue"), want...)
	}
}

func TestChangelog(t *testing.T) {
	db := newDatabase(t)
	plain := changelog
	plain.ServingTable = ""
	w := claim(t, db.sink(plain), firstOwner)
	w.write(result("DE", 2, "EARLY"), result("FR", 1, "FINAL"), result("IT", 1, "EARLY"))

	// A serving table that is added later, was dropped or missed some writes, catches up.
	claim(t, db.sink(changelog), firstOwner)
	db.exec("DROP TABLE serving")
	claim(t, db.sink(changelog), firstOwner)
	db.want(revisionsIn("serving"), "DE 2 EARLY 2.25", "FR 1 FINAL 1.25", "IT 1 EARLY 1.25")
	claim(t, db.sink(plain), firstOwner).write(result("IT", 2, "EARLY"))
	writer := db.as("SELECT, INSERT ON revenue, revenue_too_late, revenue_latest")
	db.exec("GRANT SELECT, INSERT, UPDATE ON serving, tidemark_marks TO PUBLIC")
	w = claim(t, newSink(t, writer, changelog), firstOwner)

	if rejected := w.write(result("DE", 3, "ON_TIME"), result("DE", 1, "EARLY"), result("DE", 2, "EARLY"), result("FR", 2, "ON_TIME")); rejected != 1 {
		t.Errorf("%d rejected, want the one repeat", rejected)
	}
	db.want(revisionsIn("revenue"),
		"DE 1 EARLY 1.25", "DE 2 EARLY 2.25", "DE 3 ON_TIME 3.25", "FR 1 FINAL 1.25", "FR 2 ON_TIME 2.25", "IT 1 EARLY 1.25", "IT 2 EARLY 2.25")
	for _, latest := range []string{"revenue_latest", "serving"} {
		db.want(revisionsIn(latest), "DE 3 ON_TIME 3.25", "FR 1 FINAL 1.25", "IT 2 EARLY 2.25")
	}
}

func TestSideOutputsAreIdempotent(t *testing.T) {
	db := newDatabase(t)
	w := claim(t, db.sink(spec{}), firstOwner)
	one, two := sinktest.NewRecord(1).Row(), sinktest.NewRecord(2).Row()
	if rejected := w.write(one, one) + w.write(two, one); rejected != 0 {
		t.Errorf("%d repeats were counted as rejected revisions", rejected)
	}
	db.want(`SELECT concat("offset", ' ', raw IS NULL) FROM revenue_too_late ORDER BY 1`, "1 t", "2 t")
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	db := newDatabase(t)
	w := claim(t, db.sink(spec{}), firstOwner)
	db.exec(`ALTER TABLE revenue_too_late ADD CONSTRAINT small CHECK ("offset" < 10)`)
	w.mark.Offset = 5
	_, err := w.Write(t.Context(), []sink.Row{result("DE", 1, "EARLY"), sinktest.NewRecord(10).Row()}, w.mark)
	wantFault(t, err, fault.SinkIncompatible, `"small"`)
	db.want(revisionsIn("revenue"))
	db.want("SELECT input_offset::text FROM tidemark_marks", "0")
}

func letters(random *rand.Rand, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"[random.IntN(62)]
	}
	return string(text)
}

// objectOf returns the longest object of such members within 2 KiB.
func objectOf(member func(i int) string) string {
	text := "{" + member(0)
	for i := 1; ; i++ {
		next := "," + member(i)
		if len(text)+len(next) >= 2048 {
			return text + "}"
		}
		text += next
	}
}

func TestNoContentFailsAWrite(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	longestName := letters(random, 253)
	row := func(start, dimensions string) sink.Row {
		return sink.Row{Value: fmt.Appendf(nil, `{"pipeline":%q,"window_start":%q,"dimensions":%s,"revision":1,"result_state":"EARLY"}`, longestName, start, dimensions)}
	}
	const noon = "2026-03-01T12:00:00Z"
	usual := objectOf(func(int) string { return fmt.Sprintf("%q:%q", letters(random, 8), letters(random, 50)) })
	numbers := objectOf(func(i int) string { return fmt.Sprintf(`"%s":%d`, letters(random, 2), i%10) })
	rows := []sink.Row{row("0000-01-01T00:00:00Z", "{}"), row("9999-12-31T23:59:59.999999999-23:59", "{}")}
	for _, dimensions := range []string{
		usual, numbers, strings.Replace(numbers, ":9", ":8", 1),
		objectOf(func(int) string { return fmt.Sprintf(`%q:""`, letters(random, 2)) }),
		objectOf(func(int) string { return fmt.Sprintf(`%q:[[],{},1.5,null]`, letters(random, 2)) }),
		`{"a":` + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + "}",
		`{"a":"\u0000"}`, `{"a":"␀"}`, `{"a":"␀0"}`, `{"a":"\\u0000"}`, `{"\u0000":""}`, `{"a":"x\ud800"}`, "{\"a\":\"y\xff\"}",
		`{"a":1e999999}`, `{"a":1E-99999999999999999999}`,
	} {
		rows = append(rows, row(noon, dimensions))
	}
	results := len(rows)
	long := letters(random, 100_000)
	for _, key := range []string{long + "a", long + "b", long[:2500], "nul\x00"} {
		rows = append(rows, sinktest.Record{Pipeline: longestName, Key: key, Raw: "\x00"}.Row())
	}

	db := newDatabase(t)
	w := claim(t, db.sink(changelog), firstOwner)
	if first, again := w.write(rows...), w.write(rows...); first != 0 || again != results {
		t.Errorf("%d and then %d rejected, want 0 and %d: distinct keys must stay distinct, and equal ones equal", first, again, results)
	}
	db.want("SELECT count(*)::text FROM serving", fmt.Sprint(results))
	db.want("SELECT count(*)::text FROM revenue_too_late", "4")
	db.want(`SELECT count(*)::text FROM revenue WHERE dimensions IN ('`+usual+`', '{"a":"␀0"}')`, "2")
}
