//go:build unix

package bench

import (
	"syscall"
	"testing"
	"time"

	"github.com/hitring/hitring/aggregator"
)

// BenchmarkProcessCPU counts all that the process spends, flusher and collector included.
func BenchmarkProcessCPU(b *testing.B) {
	const rate, seconds = 1_000_000, 4
	next, traffic := zipf(keysOf(100_000, 12), 1), make([]string, 1<<21)
	for i := range traffic {
		traffic[i] = next()
	}
	used := func() float64 {
		var usage syscall.Rusage
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return float64(usage.Utime.Nano() + usage.Stime.Nano())
	}
	perHit := func(hit func(string)) float64 {
		send := func(i int) { hit(traffic[i%len(traffic)]) }
		pace(2*time.Second, rate, send)
		before := used()
		pace(seconds*time.Second, rate, send)
		return (used() - before) / (rate * seconds)
	}
	vec := counterVec()
	prom := perHit(func(key string) { vec.WithLabelValues(key).Inc() })
	c := newCounter(b, quietRedis(b).Client(), aggregator.Config{Name: "cpu"})
	compare("Process CPU per hit, 1 million a second on 100,000 Zipf keys", perHit(c.Hit), "Prometheus Inc, never scraped", prom, "ns", 1)
}
