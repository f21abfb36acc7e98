package aggregator_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hitring/hitring/aggregator"
)

// An invoice run lists every customer's usage in the past month.
func ExampleCounter_Entries() {
	w, ctx := newWorld(), context.Background()
	defer w.close()
	usage := w.server(aggregator.Config{Name: "usage", Retention: 400 * 24 * time.Hour})
	february := time.Date(2026, time.February, 1, 0, 0, 0, 0, time.UTC)
	check(usage.AddAt("acme", 1200, february.AddDate(0, 0, 3)))
	check(usage.AddAt("zeta", 45, february.AddDate(0, 0, 27)))
	check(usage.Add("acme", 7)) // in March

	var lines []string
	for entry, err := range usage.Entries(ctx, "", february, february.AddDate(0, 1, 0)) {
		check(err)
		lines = append(lines, fmt.Sprintf("%s: %d", entry.Key, entry.Count))
	}
	slices.Sort(lines) // they come in no order
	fmt.Println(lines)
	// Output: [acme: 1200 zeta: 45]
}

func ExampleCounter_TopOf() {
	w, ctx := newWorld(), context.Background()
	defer w.close()
	pages := w.server(aggregator.Config{Name: "pages"})
	check(pages.Add("acme/pricing", 3))
	check(pages.Add("acme/docs", 8))
	check(pages.Add("zeta/home", 5000))

	fmt.Println(must(pages.TopOf(ctx, "acme/", time.Hour, 10)))
	// Output: [{acme/docs 8} {acme/pricing 3}]
}

func ExampleCounter_TopBetween() {
	w, ctx := newWorld(), context.Background()
	defer w.close()
	requests := w.server(aggregator.Config{Name: "requests", Retention: 7 * 24 * time.Hour})
	incident := requests.Now().Truncate(time.Hour)
	check(requests.Add("crawler", 9000))
	check(requests.Add("browser", 12))
	w.advance(5 * time.Hour)
	check(requests.Add("browser", 20_000))

	fmt.Println(must(requests.TopBetween(ctx, "", incident, incident.Add(time.Hour), 1)))
	// Output: [{crawler 9000}]
}

// No one server sees enough of this burst to notice it.
func ExampleCounter_Watch() {
	w, ctx := newWorld(), context.Background()
	defer w.close()
	logins := aggregator.Config{Name: "failed-logins"}
	for range 3 {
		check(w.server(logins).Add("ip/203.0.113.9", 80))
	}
	w.flush()

	for entry, err := range w.server(logins).Watch(ctx, "ip/", time.Minute, 100) {
		if err != nil {
			fmt.Println(err) // after an outage the loop goes on, and after any other error it ends
			continue
		}
		fmt.Println(entry.Key, entry.Count)
		break
	}
	// Output: ip/203.0.113.9 240
}

func ExampleCounter_ResetAll() {
	w, ctx := newWorld(), context.Background()
	defer w.close()
	pages := w.server(aggregator.Config{Name: "pages"})
	pages.Hit("acme/docs")
	pages.Hit("acme/pricing")
	pages.Hit("zeta/home")

	check(pages.ResetAll(ctx, "acme/"))
	fmt.Println(must(pages.Top(ctx, time.Hour, 10)))
	// Output: [{zeta/home 1}]
}
