package sender

import (
	"slices"
	"sync/atomic"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/store"
)

// Part is one shard's part of a round trip, as its jobs see it. In the trip, all
// of the shard's writes come before all of its reads.
type Part struct {
	Shard *buffer.Shard // locked

	index    int
	jobs     []Job
	flush    flusher
	toSeal   []*buffer.Entry
	awaited  []*outbox.Stream // by some job
	writeErr error            // of one of those
	reads    []*store.Read

	firstWrite, endWrite int // in the trip
	sentAt               atomic.Int64
	flushedUntil         atomic.Int64
}

// Send has the trip carry a key's unflushed hits. The entry may be nil.
func (p *Part) Send(e *buffer.Entry) {
	if e != nil {
		p.toSeal = append(p.toSeal, e)
	}
}

// SendBatch has the trip carry a batch that adds no hits.
func (p *Part) SendBatch(l level.Level, bucket int64, batch store.Batch) {
	p.await(p.Shard.Outbox.Put(l, bucket, batch, false))
}

func (p *Part) await(streams ...*outbox.Stream) {
	for _, st := range streams {
		if !slices.Contains(p.awaited, st) {
			p.awaited = append(p.awaited, st)
		}
	}
}

// Read has the trip make the reads of a lookup that was just planned.
func (p *Part) Read(l *lookup.Lookup) { p.reads = l.AppendReads(p.reads) }

// ReadRaw has the trip make reads that need none of this server's hits added.
func (p *Part) ReadRaw(reads []store.Read) {
	for i := range reads {
		p.reads = append(p.reads, &reads[i])
	}
}

// Delivered reports whether Redis has all that jobs have sent, and so whether the
// reads came after it. If not, and without an error, it takes another trip.
func (p *Part) Delivered() (bool, error) {
	return len(p.awaited) == 0 && p.writeErr == nil, p.writeErr
}

// ExtendFlush keeps a flush that is under way open for what the next trip carries.
func (p *Part) ExtendFlush() { p.flush.extended = true }
