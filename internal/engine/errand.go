package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/store"
)

// errand is one key's trip to Redis for a caller who waits. It rides in its
// lane's next exchange, ahead of any flush. The shard's lock guards it.
type errand struct {
	shard *shard
	key   string
	kind  errandKind
	done  chan struct{}

	window  int64            // how many slots to read
	streams []*outbox.Stream // must be up to date before a claim or delivery is over
	claim   claim
	loaded  func(*View) // takes the view of a load
	over    bool
	err     error
}

type errandKind uint8

const (
	loading    errandKind = iota // read the key's window into its view
	claiming                     // add hits, send them, and read the window after them
	delivering                   // send what is pending for the key
)

func (er *errand) submit() {
	er.done = make(chan struct{})
	er.shard.lane.post(func(in *inbox) { in.errands = append(in.errands, er) })
}

// await submits the errand and waits for it.
func (er *errand) await(ctx context.Context) error {
	er.submit()
	if err := wait(ctx, er.done); err != nil {
		return err
	}
	return unavailable(er.err)
}

func (er *errand) finishLocked(err error) {
	if er.over {
		return
	}
	if er.kind == claiming {
		er.takeBackLocked()
	}
	er.over, er.err = true, err
	close(er.done)
}

// planErrandsLocked seals the errands' keys and offers their streams.
func (x *exchange) planErrandsLocked(s *shard, leg *leg) {
	leg.errands = slices.DeleteFunc(leg.errands, func(er *errand) bool { return er.over })
	for _, er := range leg.errands {
		if er.kind == claiming {
			er.addLocked()
		}
	}
	var sealed []*outbox.Stream
	for _, er := range leg.errands {
		if ent, ok := x.engine.entries.Load(er.key); ok && er.kind != loading {
			if s.sealLocked(ent, x.engine.oldestKept(x.slot)); s.builders.full {
				sealed = s.finishLocked(sealed)
			}
		}
	}
	sealed = s.finishLocked(sealed)
	for _, er := range leg.errands {
		if er.kind == loading {
			continue
		}
		if er.streams == nil {
			er.streams = slices.Clip(sealed)
		} else {
			er.streams = append(er.streams, sealed...)
		}
		for _, st := range er.streams {
			if st.Behind() {
				x.offerLocked(s, leg, st, shardBudget)
			}
		}
	}
}

// planErrandReadsLocked adds the reads of the windows, which come after every
// write. One goes inside the last write, so that of two servers that race for
// the last place, one sees that it came first.
func (x *exchange) planErrandReadsLocked(s *shard, leg *leg) {
	for _, er := range leg.errands {
		switch er.kind {
		case claiming:
			leg.claims.include(er.key, min(x.slot, er.claim.slot)-er.window+1, x.slot+er.claim.lead)
		case loading:
			leg.loads.include(er.key, x.slot-er.window+1, x.engine.newestSlot(x.slot))
		case delivering:
		}
	}
	x.reads = appendReads(x.reads, leg.loads.planLocked(s))
	for i := range leg.claims.planLocked(s) {
		r := &leg.claims.reads[i]
		if w := x.lastWriteIfTo(leg, r.Bucket); w != nil {
			w.Fields = r.Fields
		} else {
			x.reads = append(x.reads, r)
		}
	}
}

// lastWriteIfTo returns the leg's last write, if that is to the given bucket.
func (x *exchange) lastWriteIfTo(leg *leg, b store.Bucket) *store.Write {
	if last := leg.writesTo - 1; last >= leg.writesFrom && x.writes[last].Bucket == b {
		return &x.writes[last]
	}
	return nil
}

// settleErrandsLocked ends each errand, or keeps it for the next exchange.
func (x *exchange) settleErrandsLocked(s *shard, leg *leg, writeErr error) {
	for i := range leg.claims.reads {
		if w := x.lastWriteIfTo(leg, leg.claims.reads[i].Bucket); w != nil {
			leg.claims.reads[i] = w.Read
		}
	}
	for _, key := range leg.claims.keys {
		s.spillLocked(s.entryLocked(key)) // hits admitted during the trip are unconfirmed
	}
	claimErr := leg.claims.installLocked()
	if claimErr == nil {
		for _, er := range leg.errands {
			er.hideClaimLocked()
		}
	}
	for _, er := range leg.errands {
		behind := slices.ContainsFunc(er.streams, (*outbox.Stream).Behind)
		switch {
		case er.over || er.kind == loading:
		case behind && writeErr != nil, er.kind == claiming && claimErr != nil:
			er.finishLocked(cmp.Or(writeErr, claimErr))
		case behind, er.kind == claiming && !er.judgeLocked(&leg.claims):
			x.errands = append(x.errands, er)
		default:
			er.finishLocked(nil)
		}
	}
	loadErr := leg.loads.installLocked()
	for _, er := range leg.errands {
		if er.kind == loading {
			if loadErr == nil {
				er.loaded(leg.loads.viewOf(er.key))
			}
			er.finishLocked(loadErr)
		}
	}
	if len(leg.errands) > 0 {
		s.shedLocked(0, 1) // views are made whether or not they fit
	}
	clear(leg.errands)
	leg.errands = leg.errands[:0]
	leg.claims.reset()
	leg.loads.reset()
}
