package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/store"
)

// unsettled is for how many seconds after a slot's end a flush into it may have
// reached some levels and not yet others.
const unsettled = 600

// Reset takes away the hits that some distinct keys have now.
//
// For each slot it sends a floor: how many of the slot's hits ever are to be
// disregarded. Redis keeps the highest floor, so resets commute with each other
// and with hits, in whatever order repair brings them back.
func (q *Queries) Reset(ctx context.Context, keys []string) error {
	if err := q.sendOwnHits(ctx, keys); err != nil {
		return err
	}
	y := q.Buffer.Layout()
	_, now := q.Buffer.Clock().Read()
	spans := wholeBuckets(append(y.Stored(now, now+ring.Lead),
		level.Span{Level: level.Fine, First: (now - level.BucketSlots) * clock.Ticks, Last: clock.LastTick(now + ring.Lead)}))
	var sent []*resetJob
	err := q.inTrips(ctx, keys, spans, true, func(l *lookup.Lookup) error {
		job := &resetJob{keys: l.Keys, done: make(chan struct{})}
		for i := range l.Keys {
			if err := job.add(l, i, y, now); err != nil {
				return err
			}
		}
		if len(job.batches) == 0 {
			return nil
		}
		if err := q.Buffer.Writable(); err != nil {
			return err
		}
		sent = append(sent, job)
		q.Sender.Submit(l.Reads[0].Bucket.Shard, job)
		return nil
	})
	for i := 0; err == nil && i < len(sent); i++ {
		if err = errs.Wait(ctx, sent[i].done); err == nil {
			err = errs.Unavailable(sent[i].err)
		}
	}
	return err
}

// sendOwnHits comes before the floors are read. If two servers each added their
// own unsent hits to a floor, the higher floor would cover only one server's.
func (q *Queries) sendOwnHits(ctx context.Context, keys []string) error {
	var jobs []*resetJob
	for _, g := range groupByShard(keys, store.MaxFields) {
		s := q.Buffer.Lock(g.shard)
		if slices.ContainsFunc(g.Keys, func(key string) bool { return s.Find(key) != nil }) {
			job := &resetJob{keys: g.Keys, done: make(chan struct{})}
			jobs = append(jobs, job)
			q.Sender.Submit(g.shard, job)
		}
		s.Unlock()
	}
	for _, job := range jobs {
		// Hits that Redis did not take still go into the floors.
		if err := errs.Wait(ctx, job.done); err != nil {
			return err
		}
	}
	return nil
}

// wholeBuckets widens spans to the ends of their buckets, and keeps them disjoint.
func wholeBuckets(spans []level.Span) (whole []level.Span) {
	for _, s := range spans {
		s.First, s.Last = level.BucketOf(s.First)*level.BucketSlots, (level.BucketOf(s.Last)+1)*level.BucketSlots-1
		if last := len(whole) - 1; last >= 0 && whole[last].Level == s.Level && s.First <= whole[last].Last {
			whole[last].Last = max(whole[last].Last, s.Last)
		} else {
			whole = append(whole, s)
		}
	}
	return whole
}

// resetJob delivers the floors of some keys of one shard.
type resetJob struct {
	keys    []string
	batches []resetBatch
	done    chan struct{}
	err     error
}

type resetBatch struct {
	store.Batch
	bucket store.Bucket
}

type levelSlot struct {
	level level.Level
	slot  int64
}

// add makes a key's batches. The lookup has one span for each of its reads, finest level first.
func (j *resetJob) add(l *lookup.Lookup, key int, y *level.Layout, now int64) (err error) {
	sums := make(map[levelSlot]int64) // of the floors that a finer level gets, by the coarser slot
	read := -1
	visitErr := l.Visit(key, func(span level.Span, counts []int64) {
		read++
		r := &l.Reads[read]
		var floors store.Counts
		// A recent coarse bucket may be empty only because a flush has yet to reach it.
		recent := span.Level != level.Base && span.Level != level.Fine && (now-(span.Last+1)*y.Width(span.Level))*y.Resolution < unsettled
		if corrupt := floors.AddPacked(r.Values[len(l.Keys)+key]); corrupt != nil || (counts == nil && floors == store.Counts{} && !recent) {
			err = cmp.Or(err, corrupt)
			return
		}
		old := floors
		for i, n := range counts {
			floors.Add(i, max(n, 0))
		}
		if span.Level != level.Fine {
			agree(y, span, &floors, sums, now)
		}
		if floors != old {
			j.batches = append(j.batches, resetBatch{store.ResetBatch(l.Keys[key], &floors), r.Bucket})
		}
	})
	return cmp.Or(visitErr, err)
}

// agree gives each recent coarse slot the sum of the finer level's floors, so that
// a hit which is half flushed is taken from all levels or from none.
func agree(y *level.Layout, span level.Span, floors *store.Counts, sums map[levelSlot]int64, now int64) {
	levels := slices.Collect(y.Levels())
	next := slices.Index(levels, span.Level) + 1
	width := y.Width(span.Level)
	for i := range floors {
		first := (span.First + int64(i)) * width
		end := first + width
		if span.Level != level.Base && (now-end)*y.Resolution < unsettled && first >= y.Oldest(now) &&
			y.Holds(y.Finer(span.Level), first, now) && y.Complete(span.Level, first, end) {
			floors[i] = sums[levelSlot{span.Level, span.First + int64(i)}]
		}
		if next < len(levels) && floors[i] != 0 {
			coarser := levelSlot{levels[next], y.SlotOf(levels[next], first)}
			sums[coarser] = min(sums[coarser]+floors[i], ring.MaxCount)
		}
	}
}

func (j *resetJob) Plan(p *sender.Part) {
	for _, key := range j.keys {
		p.Send(p.Shard.Find(key)) // the floors cover these hits
	}
	for _, b := range j.batches {
		p.SendBatch(b.bucket.Level, b.bucket.Index, b.Batch)
	}
	j.batches = nil
}

func (j *resetJob) Settle(p *sender.Part) bool {
	delivered, err := p.Delivered()
	if delivered || err != nil {
		j.Fail(p, err)
	}
	return delivered || err != nil
}

func (j *resetJob) Fail(p *sender.Part, err error) {
	for _, key := range j.keys {
		p.Shard.DropViews(p.Shard.Find(key))
	}
	j.err = err
	close(j.done)
}
