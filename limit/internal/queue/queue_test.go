package queue_test

import (
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/node"
	"github.com/hitring/hitring/limit/internal/fleet"
	"github.com/hitring/hitring/limit/internal/queue"
	"github.com/hitring/hitring/limit/internal/window"
)

func TestARefusedReservationLeavesItsRoomToTheNext(t *testing.T) {
	rdb := redis.NewClient(&redis.Options{Addr: miniredis.RunT(t).Addr()})
	defer rdb.Close()
	counter, err := aggregator.New(rdb, aggregator.Config{Name: "queue", TestClock: func() time.Time { return time.Unix(1e9, 0) }})
	require.NoError(t, err)
	defer counter.Close(t.Context())
	n := (*node.Node)(counter)
	queues := queue.New(n.Buffer(), n.Sender(), new(fleet.Fleet))
	rules := window.NewSet([]window.Rule{window.Sliding(10, level.Window{Steps: 60, Width: 1})})

	var requests [3]queue.Request
	for i, hits := range []int64{6, 5, 4} {
		queues.Prepare(&requests[i], rules, "k", hits)
		require.True(t, requests[i].Claim(true))
		requests[i].Submit(true)
	}
	for i, want := range []bool{true, false, true} {
		requests[i].Await(t.Context(), time.Minute)
		require.NoError(t, requests[i].Failure)
		assert.Equal(t, want, requests[i].Verdict.Allowed)
	}
	assert.True(t, requests[0].Settle(false), "it cancels the 6")
	count, err := counter.Count(t.Context(), "k", time.Minute)
	require.NoError(t, err)
	assert.EqualValues(t, 4, count)
}
