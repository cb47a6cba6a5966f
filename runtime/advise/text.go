package advise

import (
	"math"
	"time"

	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/runtime/display"
)

const barWidth = 30

func about(d Duration) string { return display.About(time.Duration(d)) }

// Text returns the advice for a terminal.
func (a *Advice) Text() (string, error) {
	var page display.Page
	span := a.To.Sub(a.From)
	page.Line("%s valid events of %s records arrived in %s from %s, %.1f a second", display.Count(a.Events), display.Count(a.Records),
		display.About(span), display.Time(a.From), float64(a.Events)/span.Seconds())
	if a.FollowedIDs < a.ArrivalDelay.Events {
		page.Line("The figures are estimated from %s IDs, picked by their hashes", display.Count(a.FollowedIDs))
	}
	a.ArrivalDelay.plot(&page, "Arrival delay", "first copies")
	a.RetryAge.plot(&page, "Retry age", "retries")

	page.Section("watermark.outOfOrderness: how long ON_TIME waits. Target: %s of the revenue in it", display.Percent(a.Target.OnTime))
	a.options(&page, a.ByOutOfOrderness, func(c Choice) (Duration, float64) { return c.OutOfOrderness, 1 - c.OnTime }, "ON_TIME after", "on time", "corrected", "too late", "state")
	page.Section("window.allowedLateness: how long corrections are taken. Target: %s of the revenue in FINAL", display.Percent(a.Target.Complete))
	a.options(&page, a.ByLateness, func(c Choice) (Duration, float64) { return c.AllowedLateness, c.TooLate }, "FINAL after", "corrected", "too late", "state", "memory", "disk")
	page.Section("deduplication.retention: how long IDs are remembered. Target: at most %s counted twice", display.Percent(a.Target.Twice))
	a.options(&page, a.ByRetention, func(c Choice) (Duration, float64) { return c.Retention, c.Twice }, "counted twice", "IDs", "state", "memory", "disk")

	page.Section("Recommendation. Shares are of the revenue, and sizes for all workers together")
	rows := [][]string{{"", "NOW", "RECOMMENDED"}}
	for _, name := range []string{"outOfOrderness", "allowedLateness", "retention", "ON_TIME after", "FINAL after", "on time", "corrected", "too late", "counted twice", "IDs", "state", "memory", "disk"} {
		rows = append(rows, []string{name, a.Current.figures()[name], a.Recommended.figures()[name]})
	}
	exchange := display.Bytes(a.ExchangeBytesPerSecond) + "/s"
	page.Table(append(rows, []string{"exchange traffic", exchange, exchange})...)
	for _, warning := range a.Warnings {
		page.Section("Warning: %s", warning)
	}
	patch, err := yaml.Marshal(a.Patch)
	page.Section("# Merge this into the manifest. Nothing has been changed.")
	return page.String() + string(patch), err
}

func (c Choice) figures() map[string]string {
	twice := display.Percent(c.Twice) + " seen"
	if c.FullRetention {
		twice = "never"
	}
	return map[string]string{
		"outOfOrderness": c.OutOfOrderness.String(), "allowedLateness": c.AllowedLateness.String(), "retention": c.Retention.String(),
		"ON_TIME after": about(c.OnTimeAfter), "FINAL after": about(c.FinalAfter),
		"on time": display.Percent(c.OnTime), "corrected": display.Percent(c.Corrected), "too late": display.Percent(c.TooLate), "counted twice": twice,
		"IDs": display.Count(c.IDs), "state": display.Bytes(float64(c.StateBytes)), "memory": display.Bytes(float64(c.MemoryBytes)), "disk": display.Bytes(float64(c.DiskBytes)),
	}
}

// options leaves out the settings that lose about as much as a shorter one that it shows.
func (a *Advice) options(page *display.Page, choices []Choice, of func(Choice) (setting Duration, loss float64), columns ...string) {
	rows, shown := [][]string{append(append([]string{"setting"}, columns...), "")}, math.Inf(1)
	recommended, _ := of(a.Recommended)
	for i, c := range choices {
		setting, loss := of(c)
		if loss >= 0.9*shown && setting != recommended && i < len(choices)-1 {
			continue
		}
		row := []string{setting.String()}
		for _, column := range columns {
			row = append(row, c.figures()[column])
		}
		if shown = loss; setting == recommended {
			row = append(row, "<- recommended")
		}
		rows = append(rows, row)
	}
	page.Table(rows...)
}

// plot draws the counts on a logarithmic scale, since it is the tail that decides.
func (d Distribution) plot(page *display.Page, title, of string) {
	if d.Events == 0 {
		page.Section("%s: the sample has no %s", title, of)
		return
	}
	page.Section("%s of %s %s: p50 %s, p95 %s, p99 %s, p99.9 %s, greatest %s", title, display.Count(d.Events), of, about(d.P50), about(d.P95), about(d.P99), about(d.P999), about(d.Max))
	rows, events := [][]string{{"up to", "events", "revenue", "(logarithmic)"}}, float64(d.Events)
	for _, bar := range d.Bars {
		rows = append(rows, []string{about(bar.UpTo), display.Percent(bar.Events), display.Percent(bar.Money), display.Bar(math.Log1p(bar.Events*events), math.Log1p(events), barWidth)})
	}
	page.Table(rows...)
}
