package limit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

func TestRefundComesOutOfTheSlotOfItsAdmission(t *testing.T) {
	f := newFleet(t, 1, limit.Config{Rules: perMinute(10)})
	s := f.servers[0]
	estimate := s.allow(10)
	f.set(30 * time.Second)
	require.False(t, s.allow(1).Allowed)
	require.NoError(t, s.Refund(estimate, 4))
	assert.EqualValues(t, 4, s.admits(10))
	assert.EqualValues(t, 10, f.stored())
	f.set(time.Minute)
	assert.EqualValues(t, 4, f.stored())
}

func TestRefundAfterTheWindowMakesNoRoom(t *testing.T) {
	for _, wait := range []time.Duration{time.Minute, 2 * time.Hour} { // inside Retention, and beyond it
		f := newFleet(t, 1, limit.Config{Rules: perMinute(5)})
		s := f.servers[0]
		old := s.allow(5)
		f.advance(wait)
		require.NoError(t, s.Refund(old, 5))
		assert.EqualValues(t, 5, s.admits(20))
	}
}

func TestRefundAfterAResetLeavesLaterSlotsAlone(t *testing.T) {
	f := newFleet(t, 2, limit.Config{Rules: perMinute(5)})
	s := f.servers[0]
	before := s.allow(5)
	require.NoError(t, f.servers[1].counter.Reset(t.Context(), key))
	require.NoError(t, s.Refund(before, 5))
	f.advance(time.Second)
	assert.EqualValues(t, 5, s.admits(20))
	assert.EqualValues(t, 5, f.stored())
}

func TestRefundTakesOnlyWhatWasAdmitted(t *testing.T) {
	f := newFleet(t, 2, limit.Config{Rules: perMinute(5)})
	s := f.servers[0]
	look, admission, foreign, refusal := s.allow(0), s.allow(3), f.servers[1].allow(1), s.allow(2)
	require.False(t, refusal.Allowed)
	for name, err := range map[string]error{
		"more than was admitted": s.Refund(admission, 4),
		"a negative n":           s.Refund(admission, -1),
		"a refusal":              s.Refund(refusal, 1),
		"a look":                 s.Refund(look, 1),
		"another Limiter's":      s.Refund(foreign, 1),
		"a made-up Decision":     s.Refund(limit.Decision{Allowed: true}, 1),
	} {
		require.ErrorIs(t, err, aggregator.ErrInvalid, name)
	}
	require.NoError(t, s.Refund(admission, 0))
	assert.EqualValues(t, 4, f.stored())

	require.NoError(t, s.counter.Close(t.Context()))
	require.ErrorIs(t, s.Refund(admission, 1), aggregator.ErrClosed)
}

func TestStatsAccountForTakeBacks(t *testing.T) {
	f := newFleet(t, 2, limit.Config{Rules: perMinute(13)})
	s := f.servers[0]
	admission := s.allow(8)
	f.servers[1].allow(1) // so that the refusal comes from Redis
	require.False(t, s.allow(5).Allowed)
	require.NoError(t, s.Refund(admission, 2))
	f.flush()
	stats := s.counter.Stats()
	assert.Equal(t, [4]int64{6, 6, 0, 7}, [4]int64{stats.Accepted, stats.Stored, stats.Pending, stats.Returned})
}
