package main

import (
	"cmp"
	"fmt"
	"html"
	"os"
	"slices"
	"strings"
	"testing"

	"tidemark.dev/tidemark/bench/results"
	"tidemark.dev/tidemark/test/rig"
)

// panel is a group of bars on one scale.
type panel struct {
	title string
	bars  []bar
}

type bar struct {
	engine string
	value  float64
}

// chartScenario draws the figures that the scenario kafka last saved.
func chartScenario(t testing.TB, b *bench) {
	f, err := results.Load[kafkaFigures]("kafka")
	if err != nil {
		t.Fatalf("the chart shows the scenario kafka, so run that first: %v", err)
	}
	rig.Must(t, os.WriteFile(b.svg, []byte(draw(f.panels())), 0o644))
	t.Log("wrote", b.svg)
}

func (f kafkaFigures) panels() []panel {
	panels := []panel{
		{title: "Thousand events per CPU second, the broker's included (more is better)"},
		{title: "Peak memory, MiB (less is better)"},
		{title: "Bytes added to Kafka, % of the source's (less is better)"},
	}
	for _, r := range f.Runs {
		_, cpu, broker := r.net()
		for i, value := range []float64{
			float64(f.Records) / (cpu + broker).Seconds() / 1000, float64(r.Whole.Peak) / (1 << 20), 100 * float64(r.Whole.written()) / float64(f.SourceBytes),
		} {
			panels[i].bars = append(panels[i].bars, bar{r.Engine, value})
		}
	}
	return panels
}

// draw returns an SVG without a background, in middle tones that show on white and on black.
func draw(panels []panel) string {
	const width, left, longest, rowHeight, barHeight = 600, 110, 430, 22, 16
	var body strings.Builder
	y := 0
	for _, p := range panels {
		y += rowHeight
		fmt.Fprintf(&body, "<text y=\"%d\" font-weight=\"600\">%s</text>\n", y-6, html.EscapeString(p.title))
		most := slices.MaxFunc(p.bars, func(a, b bar) int { return cmp.Compare(a.value, b.value) }).value
		for _, b := range p.bars {
			length, colour, digits := max(1, b.value/cmp.Or(most, 1)*longest), "#9aa3ad", 0
			if b.engine == tidemark {
				colour = "#2f81f7"
			}
			if b.value < 10 {
				digits = 1
			}
			fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>", left-8, y+barHeight-1, titles[b.engine])
			fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%.0f\" height=\"%d\" rx=\"2\" fill=\"%s\"/>", left, y+2, length, barHeight, colour)
			fmt.Fprintf(&body, "<text x=\"%.0f\" y=\"%d\">%.*f</text>\n", left+length+6, y+barHeight-1, digits, b.value)
			y += rowHeight
		}
		y += rowHeight / 2
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="system-ui, sans-serif" font-size="13" fill="#747d88">`+"\n<title>Hourly revenue from Kafka to Kafka</title>\n%s</svg>\n", width, y, &body)
}
