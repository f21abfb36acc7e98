package store

import (
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

func TestAStoreIsCollectedThoughItsClientRefersToIt(t *testing.T) {
	left := func() weak.Pointer[Store] {
		rdb := redis.NewClient(&redis.Options{Addr: "127.0.0.1:0"})
		defer rdb.Close()
		s, err := New(rdb, "", "api", "W")
		require.NoError(t, err)
		rdb.AddHook(router(func(redis.Cmder, []string) { s.Name() }))
		return weak.Make(s)
	}()
	require.Eventually(t, func() bool {
		runtime.GC()
		return left.Value() == nil
	}, 5*time.Second, 10*time.Millisecond)
}
