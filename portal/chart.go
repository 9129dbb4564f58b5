package portal

import (
	"fmt"
	"strings"
	"time"

	"hutch/core/api"
)

// A chart is drawn on a grid of this size, and stretched to fit.
const chartWidth, chartHeight = 600, 100

type point struct {
	at    time.Time
	value int64
}

type chart struct {
	Name, Empty   string
	Top, From, To string // its axes' labels
	Line          string // an SVG path
	Bars          []bar
}

type bar struct {
	X, Y, Width, Height float64
	Label               string
}

func lineChart(name, empty string, points []point, label func(int64) string) chart {
	c := chart{Name: name, Empty: empty}
	if len(points) < 2 {
		return c
	}
	first, last, top := points[0].at, points[len(points)-1].at, int64(1)
	for _, p := range points {
		top = max(top, p.value)
	}
	var line strings.Builder
	for i, p := range points {
		if i%(len(points)/chartWidth+1) == 0 || i == len(points)-1 {
			x := chartWidth * float64(p.at.Sub(first)) / float64(max(last.Sub(first), 1))
			fmt.Fprintf(&line, "%.1f,%.1f ", x, chartHeight-chartHeight*float64(p.value)/float64(top))
		}
	}
	c.Top, c.From, c.To, c.Line = label(top), first.Local().Format(time.TimeOnly), last.Local().Format(time.TimeOnly+" MST"), line.String()
	return c
}

func dayChart(name, empty string, days []api.Spent) chart {
	c, top := chart{Name: name, Empty: empty}, api.Money(0)
	for _, d := range days {
		top = max(top, d.Amount)
	}
	if top == 0 {
		return c
	}
	const day = "2 Jan"
	c.Top, c.From, c.To = money(top), days[0].At.Format(day), days[len(days)-1].At.Format(day)
	for i, d := range days {
		each, height := chartWidth/float64(len(days)), chartHeight*float64(d.Amount)/float64(top)
		if d.Amount > 0 {
			c.Bars = append(c.Bars, bar{each * (float64(i) + 0.15), chartHeight - max(height, 1), each * 0.7, max(height, 1), d.At.Format(day) + ": " + money(d.Amount)})
		}
	}
	return c
}
