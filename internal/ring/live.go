package ring

import "sync/atomic"

const (
	// allowance is how many hits may pass between two visits to the owner's
	// lock. Each visit reads the real clock, so this also bounds the hits that a
	// stale clock lease can misdate.
	allowance = 63

	allowanceBits = 8
	allowanceMask = 1<<allowanceBits - 1

	stripeCount = 16
	wordStride  = 128 // a core fetches cache lines in pairs

	// StripeBytes is the memory that Stripe takes.
	StripeBytes = stripeCount * wordStride
)

// Live counts the newest slot, mostly without a lock.
//
// Its word packs the slot with an allowance. The owner, under its own lock,
// counts the whole allowance in advance and publishes the word. TryAdd then
// spends it with one compare-and-swap, and whatever is unspent is subtracted
// when the owner looks. Take zeroes the word, so a racing TryAdd fails and
// goes for the lock: no hit can land in a live counter that was taken or evicted.
//
// A live counter that is striped has a word for each core, and renews those instead.
//
// Every method but the two TryAdds needs the owner's lock. The zero value is empty.
type Live struct {
	word    atomic.Int64
	count   int64
	stripes atomic.Pointer[stripes]
}

type stripes [stripeCount]struct {
	word atomic.Int64
	_    [wordStride - 8]byte
}

func (s *stripes) mine() *atomic.Int64 { return &s[Core()%stripeCount].word }

// TryAdd adds n if the live counter is at slot and has allowance left.
func (c *Live) TryAdd(slot, n int64) bool {
	for {
		packed := c.word.Load()
		if !allows(packed, slot, n) {
			return false
		}
		if c.word.CompareAndSwap(packed, packed-n) {
			return true
		}
	}
}

// TryAddStriped is TryAdd on this core's word. It is apart so that TryAdd is inlined.
func (c *Live) TryAddStriped(slot, n int64) bool {
	for s := c.stripes.Load(); s != nil; renumberCore() {
		w := s.mine()
		packed := w.Load()
		if !allows(packed, slot, n) {
			break
		}
		if w.CompareAndSwap(packed, packed-n) {
			return true
		}
	}
	return false
}

func allows(packed, slot, n int64) bool {
	return packed>>allowanceBits == slot && packed&allowanceMask >= n
}

// Add adds n and renews the allowance. It is false, and the owner has to Take
// first, if the live counter holds another slot or would pass MaxCount.
func (c *Live) Add(slot, n int64) bool {
	if !c.Empty() && (!c.Holds(slot) || c.count+n+allowance > MaxCount) {
		return false
	}
	w, renewed := &c.word, slot<<allowanceBits|allowance
	if s := c.stripes.Load(); s != nil {
		if c.Empty() {
			c.word.Store(slot << allowanceBits) // the slot is still read from here
		}
		w = s.mine()
	}
	if c.count += n; w.Load() != renewed {
		c.count += allowance - w.Swap(renewed)&allowanceMask
	}
	return true
}

// Holds reports whether the live counter has hits in slot.
func (c *Live) Holds(slot int64) bool { return !c.Empty() && c.word.Load()>>allowanceBits == slot }

// Empty reports whether it has none at all.
func (c *Live) Empty() bool { return c.count == 0 }

// Peek returns the slot and its count, which is 0 for an empty live counter.
func (c *Live) Peek() (slot, n int64) {
	packed := c.word.Load()
	return packed >> allowanceBits, c.count - packed&allowanceMask - c.stripes.Load().unspent()
}

func (s *stripes) unspent() (n int64) {
	for i := 0; s != nil && i < len(s); i++ {
		n += s[i].word.Load() & allowanceMask
	}
	return n
}

// revoke zeroes the words, and returns what was unspent.
func (s *stripes) revoke() (n int64) {
	for i := 0; s != nil && i < len(s); i++ {
		n += s[i].word.Swap(0) & allowanceMask
	}
	return n
}

// Take is Peek, and empties the live counter.
func (c *Live) Take() (slot, n int64) {
	if c.Empty() {
		return 0, 0
	}
	packed := c.word.Swap(0)
	n, c.count = c.count-packed&allowanceMask-c.stripes.Load().revoke(), 0
	return packed >> allowanceBits, n
}

// Sum returns the count if its slot is from first to last.
func (c *Live) Sum(first, last int64) int64 {
	if slot, n := c.Peek(); first <= slot && slot <= last {
		return n
	}
	return 0
}

// Stripe gives each core its own word, so that they stop passing one cache line
// back and forth. It reports whether that is a change.
func (c *Live) Stripe() bool {
	if c.stripes.Load() != nil {
		return false
	}
	c.stripes.Store(new(stripes))
	return true
}

// Unstripe undoes Stripe, and reports whether that is a change.
func (c *Live) Unstripe() bool {
	if c.stripes.Load() == nil {
		return false
	}
	c.count -= c.stripes.Swap(nil).revoke()
	return true
}
