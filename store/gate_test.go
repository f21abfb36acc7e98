package store

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// slowEcho stands in for a far Redis. It answers each read with the name of its bucket.
type slowEcho struct {
	delay time.Duration

	mu                    sync.Mutex
	trips, inFlight, most int
}

func (*slowEcho) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*slowEcho) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (e *slowEcho) ProcessPipelineHook(redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(_ context.Context, cmds []redis.Cmder) error {
		e.mu.Lock()
		e.trips, e.inFlight, e.most = e.trips+1, e.inFlight+1, max(e.most, e.inFlight+1)
		e.mu.Unlock()
		time.Sleep(e.delay)
		for _, cmd := range cmds {
			cmd.(*redis.StringSliceCmd).SetVal([]string{"", *cmd.Args()[1].(*string)})
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		e.inFlight--
		return nil
	}
}

func TestTheStoresOfAClientShareTheirPipelines(t *testing.T) {
	for name, test := range map[string]struct {
		delay, took time.Duration
		inFlight    int
	}{
		"a far Redis":        {10 * time.Millisecond, 20 * time.Millisecond, serverPipelines},
		"silent connections": {time.Second, time.Second + maxGateWait, serverPipelines + 1},
	} {
		t.Run(name, func(t *testing.T) {
			echo := &slowEcho{delay: test.delay}
			s, _ := newStore(t)
			s.rdb.AddHook(echo)
			synctest.Test(t, func(t *testing.T) {
				rdb := &struct{ redis.UniversalClient }{s.rdb} // so that its gate is made in the bubble
				var callers sync.WaitGroup
				began := time.Now()
				for i := range 200 {
					s, err := New(rdb, "", strconv.Itoa(i), "W")
					require.NoError(t, err)
					callers.Go(func() {
						read := Read{Fields: []Field{TotalField}}
						s.Exchange(t.Context(), nil, []*Read{&read})
						assert.Equal(t, []string{s.bucketKey(read.Bucket)}, read.Values)
					})
				}
				callers.Wait()
				assert.Equal(t, test.took, time.Since(began))
				assert.Equal(t, serverPipelines+1, echo.trips)
				assert.Equal(t, test.inFlight, echo.most)
			})
		})
	}
}
