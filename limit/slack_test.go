package limit_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

// credit reads the key, and then spends and returns all that the server admits without Redis.
func (s *server) credit() (passed int64) {
	s.t.Helper()
	s.allow(0)
	s.link.cut()
	for s.allow(1).Allowed {
		passed++
	}
	s.reconnect()
	return passed
}

func withSlack(most int64, slack float64) limit.Config {
	return limit.Config{Rules: perMinute(most), Slack: slack, OnOutage: limit.Deny}
}

func TestServersDivideTheSlack(t *testing.T) {
	for servers, want := range map[int]int64{1: 10, 2: 5, 3: 3, 11: 0} {
		f := newFleet(t, servers, withSlack(100, 0.1))
		f.warm()
		for _, s := range f.servers {
			assert.Equal(t, want, s.credit(), "one of %d servers", servers)
		}
		assert.Equal(t, want*int64(servers), f.stored())
	}
}

func TestSlackIsAShareOfTheSmallestMax(t *testing.T) {
	cfg := withSlack(1000, 0.1)
	cfg.Rules = append(cfg.Rules, limit.Rule{Max: 50, Window: time.Second})
	f := newFleet(t, 1, cfg)
	f.introduce()
	assert.EqualValues(t, 5, f.servers[0].credit())
}

func TestSlackSavesRoundTrips(t *testing.T) {
	f := newFleet(t, 1, withSlack(10_000, 0.01))
	f.introduce()
	s := f.servers[0]
	before := s.link.trips.Load()
	require.EqualValues(t, 1000, s.admits(1000))
	assert.Less(t, s.link.trips.Load()-before, int64(20))
	assert.EqualValues(t, 1000, f.stored())
}

func TestTheWorstOrderStaysWithinTheSlack(t *testing.T) {
	f := newFleet(t, 4, withSlack(100, 0.2))
	f.warm()
	for _, s := range f.servers {
		s.allow(0) // each now believes that the key is unused
	}
	var passed int64
	for _, s := range f.servers {
		passed += s.admits(200)
	}
	assert.EqualValues(t, 100+3*5, passed)
	assert.Equal(t, passed, f.stored())
}

func TestHitsAdmittedDuringAReadStillUseUpSlack(t *testing.T) {
	f := newFleet(t, 1, withSlack(100, 0.1))
	f.warm()
	s := f.servers[0]
	s.allow(0)
	var meanwhile int64
	s.link.set(func(cmds []redis.Cmder, send func([]redis.Cmder) error) error {
		s.link.restore()
		meanwhile = s.admits(4)
		return send(cmds)
	})
	require.True(t, s.allow(11).Allowed) // more than the slack, so it reads Redis
	require.EqualValues(t, 4, meanwhile)
	assert.EqualValues(t, 10-4, s.credit())
}

func TestANewcomerWaitsForItsSlack(t *testing.T) {
	cfg := withSlack(1000, 0.1)
	f := newFleet(t, 1, cfg)
	f.warm()
	newcomer := f.add(aggregator.Config{}, cfg)
	f.introduce()
	assert.Zero(t, newcomer.credit(), "the first server may still be using all of it")
	f.warm()
	assert.EqualValues(t, 50, newcomer.credit())
	assert.EqualValues(t, 50, f.servers[0].credit())
}

func TestAServerOutOfTouchHasNoSlack(t *testing.T) {
	f := newFleet(t, 1, withSlack(1000, 0.1))
	f.warm()
	f.advance(3 * flushInterval) // by now a newcomer could be using its part
	assert.Zero(t, f.servers[0].credit())
}
