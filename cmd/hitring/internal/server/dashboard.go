package server

import (
	"context"
	"net/http"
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
	charts   shared[chartID, seriesBody]
	rankings shared[time.Duration, ranking]
}

type chartID struct {
	key  string
	span time.Duration
}

func newDashboard(a *api) *dashboard {
	info := a.counter.Info()
	d := &dashboard{api: a}
	d.spans, d.initial = pickerSpans(info.Resolution, info.Retention)
	d.overview = shared[struct{}, overview]{load: func(ctx context.Context, _ struct{}) (overview, error) {
		return a.readOverview(ctx)
	}}
	d.charts = shared[chartID, seriesBody]{load: func(ctx context.Context, id chartID) (seriesBody, error) {
		return a.readSeries(ctx, id.key, id.span, window.Step(id.span, info.Resolution, defaultPoints))
	}}
	d.rankings = shared[time.Duration, ranking]{patience: rankingPatience, load: a.readRanking}
	return d
}

type dashboardBody struct {
	Name     string     `json:"name"`
	Counters []string   `json:"counters"`
	Windows  []string   `json:"windows"`
	Window   string     `json:"window"`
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
	id := chartID{key: p.Get("key"), span: d.initial}
	body = dashboardBody{Name: d.api.counter.Info().Name, Key: nameOf(id.key)}
	for _, span := range d.spans {
		body.Windows = append(body.Windows, window.Format(span))
	}
	if p.Has("window") {
		if id.span, err = p.duration("window"); err != nil {
			return body, err
		}
		if !slices.Contains(d.spans, id.span) {
			return body, badInput("the dashboard's windows are %s", strings.Join(body.Windows, ", "))
		}
	}
	body.Window = window.Format(id.span)
	if body.Overview, err = d.overview.get(ctx, struct{}{}); err != nil {
		return body, err
	}
	if body.Chart, err = d.charts.get(ctx, id); err != nil {
		return body, err
	}
	// The rest of the page is worth showing without its top keys.
	if body.Ranking, err = d.rankings.get(ctx, id.span); err != nil {
		body.RankingError = explain(err)
	}
	body.Now = d.api.counter.Now().UTC()
	return body, nil
}
