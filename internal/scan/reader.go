package scan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/store"
)

const (
	// pageFields keeps one HSCAN near a millisecond.
	pageFields = 2000

	// tripFields is shared by the buckets of a round trip, so trips follow the amount
	// of data and not the number of buckets. Redis may run a whole trip without a pause.
	tripFields, tripBuckets = 16_000, 2000

	// aheadCells is how much a reader takes in of the shards after the one that it
	// must finish first. Small shards thus share their trips, and large ones wait.
	aheadCells = 64_000

	// expiryGrace is how long Redis surely keeps a bucket that no window reaches.
	expiryGrace = 8 * time.Second
)

// reader fills the tables of some shards.
type reader struct {
	*Scanner
	query    Query
	pieces   []piece
	shards   []int
	finished chan<- *table
	lastRows int // of the last table, and so about of the next
}

// filling is a table and those of its columns that are still being read.
type filling struct {
	*table
	scans []*bucketScan
}

type bucketScan struct {
	store.Cursor
	table     *table
	column    *column
	pages     int
	restarted bool
	done      bool
}

func (r *reader) run(ctx context.Context) error {
	stamps, err := readStamps(ctx, r.cfg.Store, r.shards, r.pieces)
	if err != nil {
		return errs.Unavailable(err)
	}
	open := make([]*filling, len(r.shards))
	for i, shard := range r.shards {
		open[i] = r.begin(shard, stamps[i*len(r.pieces):])
	}
	for {
		if open, err = r.handOver(ctx, open); err != nil || len(open) == 0 {
			return err
		}
		open[0].reserve(r.lastRows)
		if err := r.trip(ctx, nextScans(open)); err != nil {
			return err
		}
	}
}

// begin keeps the columns that still hold, and starts a scan for each other bucket that exists.
func (r *reader) begin(shard int, stamps []stamp) *filling {
	f, now := &filling{table: r.kept.take(r.query, shard)}, time.Now()
	former := f.columns
	f.columns = make(map[place]*column)
	for i := range r.pieces {
		p := &r.pieces[i]
		if !stamps[i].exists {
			continue
		}
		c := former[p.place]
		if c == nil || !c.reuse(p, stamps[i], now) {
			c = &column{stamp: stamps[i], confirmed: now, slots: p.slots, isEdge: r.query.Name != "" && r.query.Slides && !p.slots.has(0)}
			f.scans = append(f.scans, &bucketScan{Cursor: store.Cursor{Bucket: p.in(shard)}, table: f.table, column: c})
		}
		f.columns[p.place] = c
	}
	return f
}

// handOver passes on the tables that are full, and returns the rest.
func (r *reader) handOver(ctx context.Context, open []*filling) (rest []*filling, err error) {
	for _, f := range open {
		if f.scans = slices.DeleteFunc(f.scans, func(s *bucketScan) bool { return s.done }); len(f.scans) > 0 {
			rest = append(rest, f)
			continue
		}
		f.addUp()
		r.lastRows = len(f.keys)
		select {
		case r.finished <- f.table:
		case <-ctx.Done():
			return nil, errs.Unavailable(ctx.Err())
		}
	}
	return rest, nil
}

func nextScans(open []*filling) (scans []*bucketScan) {
	ahead := 0
	for _, f := range open[1:] {
		for _, s := range f.scans {
			ahead += len(s.column.rows)
		}
	}
	if ahead > aheadCells {
		open = open[:1]
	}
	for _, f := range open {
		scans = append(scans, f.scans...)
	}
	return scans[:min(len(scans), tripBuckets)]
}

// trip reads the next page of each scan.
func (r *reader) trip(ctx context.Context, scans []*bucketScan) error {
	cursors := make([]*store.Cursor, len(scans))
	for i, s := range scans {
		cursors[i] = &s.Cursor
	}
	err := r.cfg.Store.Scan(ctx, cursors, r.query.Prefix, min(pageFields, tripFields/len(scans)), func(i int, key, packed string) error {
		s := scans[i]
		sum, err := s.column.sum(packed)
		if sum > 0 {
			s.column.add(s.table.row(key), sum, packed)
		}
		return err
	})
	if err != nil {
		return errs.Unavailable(err)
	}
	for _, s := range scans {
		if s.pages++; s.Position != 0 {
			continue
		}
		if err := r.checkNotExpired(s.Bucket); err != nil {
			return err
		}
		// Keys repeat when another server takes over in mid-scan and orders them
		// differently. About as many are then skipped, so it starts again.
		repeated := s.pages > 1 && s.column.dropRepeats(len(s.table.keys))
		s.done, s.restarted = !repeated || s.restarted, true
	}
	return nil
}

// checkNotExpired keeps a slow export from passing off what is left of a range as all of it.
func (r *reader) checkNotExpired(b store.Bucket) error {
	clock := r.cfg.Buffer.Clock()
	now, _ := clock.Read()
	if r.query.Slides || time.Unix(0, now).Sub(clock.Start(r.cfg.Buffer.Expiry(b))) < expiryGrace {
		return nil
	}
	return fmt.Errorf("%w: an end of the range expired while it was being read; choose a later or a rounder time", errs.ErrWindow)
}
