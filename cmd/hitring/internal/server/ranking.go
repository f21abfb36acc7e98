package server

import (
	"context"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const rankedKeys, sparkPoints = 10, 30

// ranking is the dashboard's top keys of one period.
type ranking struct {
	Read  time.Time   `json:"read"`
	Total int64       `json:"total"` // of all keys, ranked or not
	Keys  []rankedKey `json:"keys"`
}

type rankedKey struct {
	keyName
	Count int64   `json:"count"`
	Spark []int64 `json:"spark"`
}

// keyName carries a key of any bytes to the page and back.
type keyName struct {
	Label string `json:"label"` // to show: what would be invisible is escaped
	Query string `json:"query"` // to ask for: percent-encoded
}

func nameOf(key string) keyName {
	name := keyName{Label: key, Query: url.QueryEscape(key)}
	if quoted := strconv.QuoteToGraphic(key); quoted != `"`+key+`"` || strings.TrimSpace(key) != key {
		name.Label = quoted
	}
	return name
}

func (a *api) readRanking(ctx context.Context, v view) (ranking, error) {
	read := a.counter.Now().UTC()
	top, err := a.readTop(ctx, v.text, v.period, rankedKeys)
	if err != nil {
		return ranking{}, err
	}
	r := ranking{Read: read, Keys: make([]rankedKey, len(top))}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		r.Total, err = a.readCount(ctx, allKeys, v.period)
		return err
	})
	for i, e := range top {
		g.Go(func() error {
			series, err := a.readChart(ctx, e.Key, v.period, sparkPoints)
			r.Keys[i] = rankedKey{keyName: nameOf(e.Key), Count: e.Count, Spark: sparkOf(series.Points)}
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return ranking{}, err
	}
	return r, nil
}

// sparkOf leaves out partial steps, which would look like a fall in traffic.
func sparkOf(points []point) []int64 {
	spark := make([]int64, 0, len(points))
	for _, p := range points {
		if !p.Partial {
			spark = append(spark, p.Count)
		}
	}
	return spark
}
