package buffer

import "github.com/hitring/hitring/internal/ring"

// contended is the contention at which a key's live counter gets a stripe for
// each core. It takes at least 500 hits within one sweep, and more if only two
// cores share the key.
const contended = 16

// noteContention is for a core that has used up a live counter's allowance. One
// busy core gains nothing from stripes, so only a change of core counts.
func (s *Shard) noteContention(e *Entry) {
	core := ring.Core()
	if core == e.core {
		e.contention = max(e.contention, 1) - 1
		return
	}
	e.core, e.contention = core, min(e.contention+2, 8*contended)
	if e.contention >= contended && s.buffer.memory.fits(demand{keys: ring.StripeBytes}) && e.live.Stripe() {
		s.grow(ring.StripeBytes)
	}
}

// cool takes the stripes from a key that has not been contended since it was last called.
func (s *Shard) cool(e *Entry) {
	if e.contention < contended {
		s.unstripe(e)
	}
	e.contention = 0
}

func (s *Shard) unstripe(e *Entry) {
	if e.live.Unstripe() {
		s.grow(-ring.StripeBytes)
	}
}
