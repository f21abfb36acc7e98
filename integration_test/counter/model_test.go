package counter_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/store"
)

// anyKey matches the hits of all keys.
const anyKey = ""

// hitList answers each query the slow and obvious way.
type hitList []aggregator.Hit

func (l hitList) between(key string, from, to time.Time) (sum int64) {
	for _, hit := range l {
		if (key == anyKey || key == hit.Key) && !hit.Time.Before(from) && hit.Time.Before(to) {
			sum += hit.N
		}
	}
	return sum
}

// series leaves Partial false.
func (l hitList) series(key string, from, to time.Time, step time.Duration) (points []aggregator.Point) {
	inside := slices.DeleteFunc(slices.Clone(l), func(hit aggregator.Hit) bool {
		return hit.Time.Before(from) || !hit.Time.Before(to)
	})
	for start := floor(from, step); start.Before(to); start = start.Add(step) {
		points = append(points, aggregator.Point{Time: start, Count: inside.between(key, start, start.Add(step))})
	}
	return points
}

func (l hitList) top(keys []string, from, to time.Time, n int) []aggregator.Entry {
	entries := []aggregator.Entry{}
	for _, key := range keys {
		if count := l.between(key, from, to); count > 0 {
			entries = append(entries, aggregator.Entry{Key: key, Count: count})
		}
	}
	slices.SortFunc(entries, func(a, b aggregator.Entry) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Key, b.Key))
	})
	return entries[:min(n, len(entries))]
}

// floor rounds down to a multiple of step since the Unix epoch.
func floor(t time.Time, step time.Duration) time.Time {
	return time.Unix(0, t.UnixNano()-t.UnixNano()%int64(step))
}

// keysOfTwoShards returns keys that both share batches and lie apart.
func keysOfTwoShards() []string {
	return slices.DeleteFunc(numberedKeys(48), func(key string) bool { return store.ShardOf(key)%(store.Shards/2) != 0 })
}
