package console

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sluicemq/sluice/internal/observe"
	"github.com/sluicemq/sluice/internal/observe/explain"
)

// chart is drawn in a square of 100, which the page stretches. Its labels are not part of the
// drawing, so they keep their size.
type chart struct {
	Title string
	Lines []line
	// Ticks label the top, the middle and the bottom; Times the left, the middle and the right.
	Ticks, Times []string
	Columns      []column
}

type line struct {
	Name, Class, Latest string
	// Points is empty until there is history.
	Points string
	values []float64
}

// column is the part of a chart over which one moment's figures show as a tip.
type column struct{ X, Width, Tip string }

func depthChart(t observe.Trend) chart {
	spell := func(depth float64) string { return explain.Number(int64(math.Round(depth))) }
	return draw("Depth", t.Step, spell, line{Name: "Messages", Class: "in", values: t.Depth})
}

func rateChart(title string, t observe.Trend, in, out string) chart {
	return draw(title, t.Step, explain.Rate, line{Name: in, Class: "in", values: t.In}, line{Name: out, Class: "out", values: t.Out})
}

func draw(title string, step explain.Seconds, spell func(float64) string, lines ...line) chart {
	c := chart{Title: title, Lines: lines}
	last := len(lines[0].values) - 1
	if last < 1 {
		return c
	}
	var top float64
	for _, l := range lines {
		top = max(top, roundUp(slices.Max(l.values)))
	}
	span, width := step*explain.Seconds(last), 100/float64(last)
	c.Ticks = []string{tick(top), tick(top / 2), "0"}
	c.Times = []string{span.String() + " ago", (span / 2).String() + " ago", "now"}

	for i, l := range lines {
		points := make([]string, len(l.values))
		for n, value := range l.values {
			points[n] = fmt.Sprintf("%.1f,%.1f", float64(n)*width, 100-100*value/top)
		}
		c.Lines[i].Points, c.Lines[i].Latest = strings.Join(points, " "), spell(l.values[last])
	}
	for n := range last + 1 {
		tip := []string{(step * explain.Seconds(last-n)).String() + " ago"}
		for _, l := range lines {
			tip = append(tip, l.Name+": "+spell(l.values[n]))
		}
		c.Columns = append(c.Columns, column{fmt.Sprintf("%.2f", (float64(n)-0.5)*width), fmt.Sprintf("%.2f", width), strings.Join(tip, "\n")})
	}
	return c
}

// roundUp finds a round number above value whose half is whole too.
func roundUp(value float64) float64 {
	for scale := 1.0; ; scale *= 10 {
		for _, round := range []float64{4, 6, 8, 10, 12, 16, 20, 30} {
			if round*scale >= value {
				return round * scale
			}
		}
	}
}

func tick(value float64) string {
	scaled, prefix := humanize.ComputeSI(value)
	return humanize.Ftoa(scaled) + prefix
}
