package sender

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/store"
)

// trip is one worker's round trip. It keeps its buffers for the next.
type trip struct {
	sender  *Sender
	parts   []*Part
	writes  []store.Write
	streams []*outbox.Stream // one for each write
	reads   []*store.Read
	slot    int64
	ended   []*Flush
	failed  int // flushes

	ctx      context.Context
	cancel   context.CancelFunc
	ctxBegan time.Duration
}

// context ends about TripTimeout from now. One serves many quick trips, since a
// new timer for each would cost a lone caller more than its script does.
func (t *trip) context(now time.Duration) context.Context {
	if t.ctx == nil || now-t.ctxBegan > store.TripTimeout/50 {
		t.endContext()
		t.ctx, t.cancel = context.WithTimeout(context.Background(), store.TripTimeout)
		t.ctxBegan = now
	}
	return t.ctx
}

func (t *trip) endContext() {
	if t.cancel != nil {
		t.cancel()
	}
}

func (t *trip) run() {
	s := t.sender
	link := s.linkOf(t.parts[0].index)
	sent := s.elapsed()
	link.begin(t.parts, sent)
	err := s.cfg.Ready()
	if err == nil {
		_, t.slot = s.cfg.Buffer.Clock().Read()
		t.eachPart(t.plan)
	}
	if len(t.writes)+len(t.reads) > 0 {
		s.cfg.Store.Exchange(t.context(s.elapsed()), t.writes, t.reads)
	}
	link.end(t, s.elapsed()-sent, err)
	t.eachPart(func(p *Part) { t.settle(p, err) })
	t.finish()
}

func (t *trip) eachPart(visit func(*Part)) {
	for _, p := range t.parts {
		p.Shard = t.sender.cfg.Buffer.Lock(p.index)
		visit(p)
		p.Shard.Unlock()
	}
}

func (t *trip) plan(p *Part) {
	p.flush.begin(p)
	for _, job := range p.jobs {
		job.Plan(p)
	}
	// Sealing comes after all jobs, so that a batch holds each key once.
	for _, e := range p.toSeal {
		p.Shard.Seal(e)
	}
	clear(p.toSeal)
	p.toSeal = p.toSeal[:0]
	p.await(p.Shard.FinishSealing()...)
	p.flush.seal(p)

	p.firstWrite = len(t.writes)
	for _, st := range p.awaited {
		if st.Behind() {
			t.offer(p, st, maxBudget)
		}
	}
	p.flush.offer(t, p)
	p.endWrite = len(t.writes)
	t.reads = append(t.reads, p.reads...)
}

// offer adds a stream's next writes, and returns their cost in deltas.
func (t *trip) offer(p *Part, st *outbox.Stream, budget int) (cost int) {
	b := t.sender.cfg.Buffer
	// A short rule also reads the slot that is leaving its window, hence the 1.
	ttl := time.Duration((b.Expiry(st.Bucket())-t.slot+1)*b.Layout().Resolution)*time.Second + store.Grace
	t.writes, cost = p.Shard.Outbox.Offer(t.writes, st, ttl, budget)
	for len(t.streams) < len(t.writes) {
		t.streams = append(t.streams, st)
	}
	return cost
}

// serverError returns the first failure of a part's server as a whole. One broken
// bucket fails just those who need it.
func (t *trip) serverError(p *Part) error {
	for i := p.firstWrite; i < p.endWrite; i++ {
		if err := t.writes[i].Err; err != nil && !errors.Is(err, store.ErrCorrupt) {
			return err
		}
	}
	for _, r := range p.reads {
		if r.Err != nil && !errors.Is(r.Err, store.ErrCorrupt) {
			return r.Err
		}
	}
	return nil
}

func (t *trip) settle(p *Part, notReady error) {
	err := cmp.Or(notReady, t.serverError(p))
	t.observeMarks(p)
	if err == nil && p.firstWrite < p.endWrite && !p.flush.backlog(p) {
		p.Shard.Answered()
	}
	p.awaited = slices.DeleteFunc(p.awaited, func(st *outbox.Stream) bool { return err != nil || p.writeErr != nil || !st.Behind() })
	p.jobs = slices.DeleteFunc(p.jobs, func(job Job) bool {
		if err != nil {
			job.Fail(p, err)
			return true
		}
		return job.Settle(p)
	})
	p.flush.settle(t, p, err)
	p.Shard.TrimLog()
	clear(p.reads)
	p.reads, p.writeErr, p.firstWrite, p.endWrite = p.reads[:0], nil, 0, 0
}

func (t *trip) observeMarks(p *Part) {
	s := t.sender
	for i := p.firstWrite; i < p.endWrite; i++ {
		w, st := &t.writes[i], t.streams[i]
		if w.Err != nil {
			p.flush.giveUp(st, w.Err)
			if slices.Contains(p.awaited, st) {
				p.writeErr = cmp.Or(p.writeErr, w.Err)
			}
			continue
		}
		if !s.accepted.Load() && w.Batch != nil && w.Mark == w.Leave {
			s.accepted.Store(true)
		}
		if p.Shard.Outbox.Observe(st, w.Mark) {
			s.cfg.RolledBack()
		}
	}
}

// finish tells the callers of the flushes that ended, and empties the trip.
func (t *trip) finish() {
	if t.failed > 0 {
		t.sender.flushErrors.Add(1)
	}
	for _, f := range t.ended {
		t.sender.cfg.Flushed(f.Err())
		close(f.done)
	}
	t.writes, t.streams, t.reads, t.ended, t.failed = emptied(t.writes), emptied(t.streams), emptied(t.reads), emptied(t.ended), 0
}

// emptied keeps a buffer, unless some rare trip made it large.
func emptied[T any](s []T) []T {
	if cap(s) > 1024 {
		return nil
	}
	clear(s)
	return s[:0]
}
