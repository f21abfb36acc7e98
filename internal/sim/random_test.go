package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/hitring/hitring/store"
)

func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(r.Int64N(int64(most-least)+1))
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// someKey returns a new key, in one of a few shards so that keys often share one.
func someKey(r *rand.Rand) string { return keyIn(pick(r, 0, 5, 9), fmt.Sprintf("%06x", r.Uint32()>>8)) }

// keyBeside returns another key of the same shard.
func keyBeside(key string) string { return keyIn(store.ShardOf(key), key) }

func keyIn(shard int, prefix string) string {
	for i := 0; ; i++ {
		if key := fmt.Sprint(prefix, ":", i); store.ShardOf(key) == shard {
			return key
		}
	}
}
