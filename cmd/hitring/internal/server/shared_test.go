package server

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// numbered returns a shared whose loads take so long, and give 1, 2, 3...
func numbered(takes time.Duration, err error) *shared[int, int64] {
	var loads atomic.Int64
	return &shared[int, int64]{load: func(ctx context.Context, _ int) (int64, error) {
		time.Sleep(takes)
		return loads.Add(1), errors.Join(err, ctx.Err())
	}}
}

func TestViewersShareOneLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := numbered(10*time.Millisecond, nil)
		gone, leave := context.WithCancel(t.Context())
		leave()
		_, err := s.get(gone, 0)
		require.ErrorIs(t, err, context.Canceled)

		var viewers sync.WaitGroup
		for i := range 500 {
			viewers.Go(func() {
				time.Sleep(time.Duration(i) * time.Millisecond)
				load, err := s.get(t.Context(), 0)
				if assert.NoError(t, err) {
					assert.EqualValues(t, 1, load)
				}
			})
		}
		viewers.Wait()
	})
}

func TestRestGrowsWithTheLoad(t *testing.T) {
	for _, tc := range []struct {
		takes, rest time.Duration
		err         error
	}{
		{takes: time.Millisecond, rest: 750 * time.Millisecond},
		{takes: 10 * time.Second, rest: 40 * time.Second},
		{takes: 3 * time.Second, rest: 3 * time.Second, err: errors.New("away")},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := numbered(tc.takes, tc.err)
			for _, step := range []struct {
				after time.Duration
				load  int64
			}{{0, 1}, {tc.rest - 1, 1}, {1, 2}} {
				time.Sleep(step.after)
				load, err := s.get(t.Context(), 0)
				require.ErrorIs(t, err, tc.err)
				require.Equal(t, step.load, load)
			}
		})
	}
}

func TestImpatientViewerGetsTheLoadBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := numbered(10*time.Second, nil)
		s.patience = time.Second
		for _, want := range []int64{0, 1, 2} {
			load, err := s.get(t.Context(), 0)
			require.NoError(t, err)
			require.Equal(t, want, load)
			time.Sleep(time.Minute)
		}
	})
}

func TestSharedIsBoundedAndForgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := numbered(0, nil)
		for key := range maxShared {
			_, err := s.get(t.Context(), key)
			require.NoError(t, err)
		}
		_, err := s.get(t.Context(), maxShared)
		require.Equal(t, http.StatusServiceUnavailable, statusOf(err))

		time.Sleep(2 * forgetAfter)
		_, err = s.get(t.Context(), maxShared)
		require.NoError(t, err)
		require.Len(t, s.results, 1)
	})
}
