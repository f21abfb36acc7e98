// Opentelemetry sends the metrics of a counter and a limiter to an OpenTelemetry exporter.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	bridge "go.opentelemetry.io/contrib/bridges/prometheus"
	"go.opentelemetry.io/otel/exporters/stdout/stdoutmetric"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
	"github.com/hitring/hitring/metrics"
)

func run(ctx context.Context) error {
	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR"), Password: os.Getenv("REDIS_PASSWORD")})
	defer rdb.Close()
	counter, err := aggregator.New(rdb, aggregator.Config{Name: "jobs"})
	if err != nil {
		return err
	}
	stats, err := metrics.NewCollector(counter, metrics.Options{})
	if err != nil {
		return err
	}
	decisions := metrics.NewDecisions("per-queue")
	limiter, err := limit.New(counter, limit.Config{
		Rules:   []limit.Rule{{Max: 3, Window: time.Minute}},
		Observe: decisions.Observe,
	})
	if err != nil {
		return err
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(stats, decisions)
	exporter, err := stdoutmetric.New(stdoutmetric.WithPrettyPrint()) // or an OTLP exporter
	if err != nil {
		return err
	}
	producer := bridge.NewMetricProducer(bridge.WithGatherer(registry))
	provider := metric.NewMeterProvider(metric.WithReader(metric.NewPeriodicReader(exporter, metric.WithProducer(producer))))

	// This loop stands for your service.
	for range 5 {
		if _, err = limiter.Allow(ctx, "mail", 1); err != nil {
			break
		}
	}

	// The counter closes first, so that the last export includes its last flush.
	closing, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return errors.Join(err, counter.Close(closing), provider.Shutdown(closing))
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
