package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hitring/hitring/examples/internal/program"
	"github.com/hitring/hitring/hitringtest"
)

func TestMain(m *testing.M) { program.Main(m, main) }

func TestViewsOutliveTheServerThatCountedThem(t *testing.T) {
	rdb := program.Redis(t)
	first := program.Serve(t, rdb)
	program.Statuses(3, first.Handler(), "/articles/knots")
	program.Get(first.Handler(), "/articles/bread")
	first.Stop()

	second := program.Serve(t, rdb)
	assert.Equal(t, "3 Five useful knots\n1 How to bake bread\n", program.Get(second.Handler(), "/trending").Body.String())
	second.Stop()
}

func TestTrendingForgetsSoonerThanThePage(t *testing.T) {
	views, fleet := hitringtest.New(t, viewsConfig)
	here, there := routes(views), routes(fleet.AddServer())
	program.Statuses(3, there, "/articles/knots")
	assert.Equal(t, http.StatusNotFound, program.Get(here, "/articles/none").Code)
	fleet.Advance(time.Second)
	assert.Equal(t, "3 Five useful knots\n", program.Get(here, "/trending").Body.String())

	fleet.Advance(10 * time.Minute)
	program.Get(here, "/articles/tides")
	assert.Equal(t, "1 Why tides turn\n", program.Get(here, "/trending").Body.String())
	assert.Contains(t, program.Get(here, "/articles/knots").Body.String(), "hours: 4\n")

	fleet.StopRedis()
	fleet.Advance(10 * time.Second)
	assert.Equal(t, "1 Why tides turn\n", program.Get(here, "/trending").Body.String())
	assert.Contains(t, program.Get(here, "/articles/knots").Body.String(), "hours: 5\n")
	assert.Equal(t, "How to bake bread\n", program.Get(here, "/articles/bread").Body.String())
}
