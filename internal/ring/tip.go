package ring

import "sync/atomic"

const (
	// allowance is how many hits may pass between two visits to the owner's
	// lock. Each visit reads the real clock, so this also bounds the hits that a
	// stale clock lease can misdate.
	allowance = 63

	allowanceBits = 8
	allowanceMask = 1<<allowanceBits - 1

	spreadWords = 16
	wordStride  = 128 // a core fetches cache lines in pairs

	// SpreadBytes is the memory that Spread takes.
	SpreadBytes = spreadWords * wordStride
)

// Tip counts the newest slot, mostly without a lock.
//
// Its word packs the slot with an allowance. The owner, under its own lock,
// counts the whole allowance in advance and publishes the word. TryAdd then
// spends it with one compare-and-swap, and whatever is unspent is subtracted
// when the owner looks. Take zeroes the word, so a racing TryAdd fails and
// goes for the lock: no hit can land in a tip that was taken or evicted.
//
// A tip that is spread has a word for each core, and renews those instead.
//
// Every method but the two TryAdds needs the owner's lock. The zero value is empty.
type Tip struct {
	word   atomic.Int64
	count  int64
	spread atomic.Pointer[spread]
}

type spread [spreadWords]struct {
	word atomic.Int64
	_    [wordStride - 8]byte
}

func (s *spread) mine() *atomic.Int64 { return &s[Core()%spreadWords].word }

// TryAdd adds n if the tip is at slot and has allowance left.
func (t *Tip) TryAdd(slot, n int64) bool {
	for {
		packed := t.word.Load()
		if !allows(packed, slot, n) {
			return false
		}
		if t.word.CompareAndSwap(packed, packed-n) {
			return true
		}
	}
}

// TryAddSpread is TryAdd on this core's word. It is apart so that TryAdd is inlined.
func (t *Tip) TryAddSpread(slot, n int64) bool {
	for s := t.spread.Load(); s != nil; renumberCore() {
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
// first, if the tip holds another slot or would pass MaxCount.
func (t *Tip) Add(slot, n int64) bool {
	if !t.Empty() && (!t.Holds(slot) || t.count+n+allowance > MaxCount) {
		return false
	}
	w, renewed := &t.word, slot<<allowanceBits|allowance
	if s := t.spread.Load(); s != nil {
		if t.Empty() {
			t.word.Store(slot << allowanceBits) // the slot is still read from here
		}
		w = s.mine()
	}
	if t.count += n; w.Load() != renewed {
		t.count += allowance - w.Swap(renewed)&allowanceMask
	}
	return true
}

// Holds reports whether the tip has hits in slot.
func (t *Tip) Holds(slot int64) bool { return !t.Empty() && t.word.Load()>>allowanceBits == slot }

// Empty reports whether it has none at all.
func (t *Tip) Empty() bool { return t.count == 0 }

// Peek returns the slot and its count, which is 0 for an empty tip.
func (t *Tip) Peek() (slot, n int64) {
	packed := t.word.Load()
	return packed >> allowanceBits, t.count - packed&allowanceMask - t.spread.Load().unspent()
}

func (s *spread) unspent() (n int64) {
	for i := 0; s != nil && i < len(s); i++ {
		n += s[i].word.Load() & allowanceMask
	}
	return n
}

// revoke zeroes the words, and returns what was unspent.
func (s *spread) revoke() (n int64) {
	for i := 0; s != nil && i < len(s); i++ {
		n += s[i].word.Swap(0) & allowanceMask
	}
	return n
}

// Take is Peek, and empties the tip.
func (t *Tip) Take() (slot, n int64) {
	if t.Empty() {
		return 0, 0
	}
	packed := t.word.Swap(0)
	n, t.count = t.count-packed&allowanceMask-t.spread.Load().revoke(), 0
	return packed >> allowanceBits, n
}

// Sum returns the count if its slot is from first to last.
func (t *Tip) Sum(first, last int64) int64 {
	if slot, n := t.Peek(); first <= slot && slot <= last {
		return n
	}
	return 0
}

// Spread gives each core its own word, so that they stop passing one cache line
// back and forth. It reports whether that is a change.
func (t *Tip) Spread() bool {
	if t.spread.Load() != nil {
		return false
	}
	t.spread.Store(new(spread))
	return true
}

// Gather undoes Spread, and reports whether that is a change.
func (t *Tip) Gather() bool {
	if t.spread.Load() == nil {
		return false
	}
	t.count -= t.spread.Swap(nil).revoke()
	return true
}
