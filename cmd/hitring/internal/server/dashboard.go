package server

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

// rankingPatience keeps a slow scan from holding up the rest of the page.
const rankingPatience = 300 * time.Millisecond

// dashboard answers the page's poll from three parts that its viewers share.
type dashboard struct {
	api     *api
	spans   []time.Duration
	initial time.Duration

	overview shared[struct{}, overview]
	charts   shared[view, seriesBody]
	rankings shared[view, ranking]
}

// view is a chart's key, or what a ranking's keys begin with, in some period.
type view struct {
	text   string
	period period
}

func newDashboard(a *api) *dashboard {
	info := a.counter.Info()
	d := &dashboard{api: a}
	d.spans, d.initial = pickerSpans(info.Resolution, info.Retention)
	d.overview = shared[struct{}, overview]{load: func(ctx context.Context, _ struct{}) (overview, error) {
		return a.readOverview(ctx)
	}}
	d.charts = shared[view, seriesBody]{load: func(ctx context.Context, v view) (seriesBody, error) {
		return a.readChart(ctx, v.text, v.period, defaultPoints)
	}}
	d.rankings = shared[view, ranking]{patience: rankingPatience, load: a.readRanking}
	return d
}

type dashboardBody struct {
	Name     string     `json:"name"`
	Counters []string   `json:"counters"`
	Windows  []string   `json:"windows"`
	Window   string     `json:"window,omitempty"` // absent if days were chosen
	Days     days       `json:"days,omitzero"`
	Export   string     `json:"export"` // the query of /v1/export for this view
	Match    keyName    `json:"match,omitzero"`
	Key      keyName    `json:"key,omitzero"`
	Now      time.Time  `json:"now"`
	Overview overview   `json:"overview"`
	Chart    seriesBody `json:"chart"`
	Ranking  ranking    `json:"ranking,omitzero"` // absent until the first scan ends

	RankingError string `json:"ranking_error,omitempty"`
}

// poll answers the page. Where no counter is the default, it shows the first.
func (c *catalog) poll(ctx context.Context, p params) (body dashboardBody, err error) {
	names, err := c.listing.get(ctx, struct{}{})
	if err != nil {
		return body, err
	}
	name := p.Get("counter")
	if name == "" && len(c.named) == 0 {
		if len(names) == 0 {
			return body, refuse(http.StatusNotFound, "Redis holds no counter yet")
		}
		name = names[0]
	}
	a, err := c.find(name)
	if err != nil {
		return body, err
	}
	body, err = a.dashboard.poll(ctx, p)
	body.Counters = names
	return body, err
}

func (d *dashboard) poll(ctx context.Context, p params) (body dashboardBody, err error) {
	key, match := p.Get("key"), p.Get("match")
	body = dashboardBody{Name: d.api.counter.Info().Name, Key: nameOf(key), Match: nameOf(match)}
	for _, span := range d.spans {
		body.Windows = append(body.Windows, window.Format(span))
	}
	when, err := d.choose(p, &body)
	if err != nil {
		return body, err
	}
	body.Export = exportQuery(body.Name, match, when)
	if body.Overview, err = d.overview.get(ctx, struct{}{}); err != nil {
		return body, err
	}
	if body.Chart, err = d.charts.get(ctx, view{key, when}); err != nil {
		return body, err
	}
	// The rest of the page is worth showing without its top keys.
	if body.Ranking, err = d.rankings.get(ctx, view{match, when}); err != nil {
		body.RankingError = explain(err)
	}
	body.Now = d.api.counter.Now().UTC()
	return body, nil
}

// choose returns the period that the page asks for, and describes it in body.
func (d *dashboard) choose(p params, body *dashboardBody) (when period, err error) {
	body.Days = daysOf(d.api.counter, p.Get("zone"))
	if p.Has("first") || p.Has("last") {
		if p.Has("window") {
			return when, badInput("give either window, or first and last")
		}
		return body.Days.choose(p.Get("first"), p.Get("last"))
	}
	span := d.initial
	if p.Has("window") {
		if span, err = p.duration("window"); err != nil {
			return when, err
		}
		if !slices.Contains(d.spans, span) {
			return when, badInput("the dashboard's windows are %s", strings.Join(body.Windows, ", "))
		}
	}
	if body.Window = window.Format(span); span > 2*day && span%day == 0 {
		return body.Days.chooseLast(int(span / day))
	}
	return period{length: span}, nil
}

func exportQuery(counter, match string, when period) string {
	query := url.Values{"counter": {counter}}
	for name, text := range map[string]string{"match": match, "from": when.from, "to": when.to, "zone": when.zone} {
		if text != "" {
			query.Set(name, text)
		}
	}
	if when.length > 0 {
		query.Set("window", window.Format(when.length))
	}
	return query.Encode()
}
