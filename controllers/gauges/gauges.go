// Package gauges shows Prometheus the status of resources. It is read at the time of a scrape, so a metric
// survives the operator and vanishes with its resource.
package gauges

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const scrapeTimeout = 5 * time.Second

// Set gives a gauge its value in one scrape.
type Set func(desc *prometheus.Desc, value float64, labels ...string)

// With returns a Set that puts some labels before the others.
func (set Set) With(first ...string) Set {
	return func(desc *prometheus.Desc, value float64, labels ...string) {
		set(desc, value, append(first[:len(first):len(first)], labels...)...)
	}
}

// Flag is 1 or 0.
func Flag(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Collector is a prometheus.Collector and a manager.Runnable.
type Collector struct {
	// Descs are all that Measure may set.
	Descs []*prometheus.Desc
	// Measure fails the scrape with its error, since absent gauges would clear their alerts.
	Measure func(ctx context.Context, set Set) error
}

// Start serves the gauges for as long as this operator leads.
func (c *Collector) Start(ctx context.Context) error {
	if err := metrics.Registry.Register(c); err != nil {
		return err
	}
	<-ctx.Done()
	metrics.Registry.Unregister(c)
	return nil
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.Descs {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	err := c.Measure(ctx, func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	})
	if err != nil {
		out <- prometheus.NewInvalidMetric(c.Descs[0], err)
	}
}
