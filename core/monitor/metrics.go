// Package monitor is what a box tells its operator: metrics, its own log, and the support bundle.
// None of it has a command, a path, a host, a person or anything else that a task or a user has written.
package monitor

import (
	"io"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"hutch/core/api"
	"hutch/core/record"
)

// Gauge is one value as it is now. Its labels' names and values alternate.
type Gauge struct {
	Name, Help string
	Value      float64
	Labels     []string
}

// Metrics are a core's. Its counters start from zero.
type Metrics struct {
	gauges                     func() ([]Gauge, error)
	events, ended, connections *prometheus.CounterVec
	starts                     prometheus.Histogram
	registry                   func() *prometheus.Registry
}

// NewMetrics returns metrics that ask for the gauges at each scrape.
func NewMetrics(gauges func() ([]Gauge, error)) *Metrics {
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "hutch_" + name + "_total", Help: help}, []string{label})
		for _, value := range values { // so that the first one shows as an increase
			c.WithLabelValues(value)
		}
		return c
	}
	m := &Metrics{
		gauges:      gauges,
		events:      counter("events", "Events written to the action log.", "kind"),
		ended:       counter("tasks_ended", "Tasks that have ended.", "state", "done", "failed", "stopped", "interrupted"),
		connections: counter("connections", "Connections that tasks have made on this box, once they are logged.", "verdict", "allowed", "refused"),
		starts: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "hutch_task_start_seconds", Help: "The time that it took to start a task here that did not queue.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}),
	}
	m.registry = sync.OnceValue(func() *prometheus.Registry {
		r := prometheus.NewRegistry()
		r.MustRegister(m.events, m.ended, m.connections, m.starts, prometheus.CollectorFunc(m.collect), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		return r
	})
	return m
}

func (m *Metrics) collect(to chan<- prometheus.Metric) {
	gauges, err := m.gauges()
	up := Gauge{Name: "healthy", Help: "Whether the core can read and write all of its state.", Value: map[bool]float64{true: 1}[err == nil]}
	for _, g := range append(gauges, up) {
		var names, values []string
		for pair := range slices.Chunk(g.Labels, 2) {
			names, values = append(names, pair[0]), append(values, pair[1])
		}
		to <- prometheus.MustNewConstMetric(prometheus.NewDesc("hutch_"+g.Name, g.Help, names, nil), prometheus.GaugeValue, g.Value, values...)
	}
}

// Count takes in a fact that has been logged.
func (m *Metrics) Count(fact record.Fact) {
	m.events.WithLabelValues(record.Kind(fact)).Inc()
	switch f := fact.(type) {
	case record.Ended:
		m.ended.WithLabelValues(string(f.State)).Inc()
	case record.Counted:
		for verdict, list := range map[string][]api.Traffic{"allowed": f.Reached, "refused": f.Refused} {
			for i := 0; i < len(list) && !f.SoFar; i++ {
				m.connections.WithLabelValues(verdict).Add(float64(list[i].Count))
			}
		}
	}
}

// Started takes in how long a start took.
func (m *Metrics) Started(took time.Duration) { m.starts.Observe(took.Seconds()) }

// ContentType is that of what Write writes.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Write writes them in Prometheus' text format.
func (m *Metrics) Write(w io.Writer) error {
	families, err := m.registry().Gather()
	for i := 0; i < len(families) && err == nil; i++ {
		_, err = expfmt.MetricFamilyToText(w, families[i])
	}
	return err
}
