package ring

import "sync/atomic"

const (
	// allowance is how many hits may pass between two visits to the owner's
	// lock. Each visit reads the real clock, so this also bounds the hits that a
	// stale clock lease can misdate.
	allowance = 63

	allowanceBits = 8
	allowanceMask = 1<<allowanceBits - 1
)

// Tip counts the newest slot, mostly without a lock.
//
// Its word packs the slot with an allowance. The owner, under its own lock,
// counts the whole allowance in advance and publishes the word. TryAdd then
// spends it with one compare-and-swap, and whatever is unspent is subtracted
// when the owner looks. Take zeroes the word, so a racing TryAdd fails and
// goes for the lock: no hit can land in a tip that was taken or evicted.
//
// Every method but TryAdd needs the owner's lock. The zero value is empty.
type Tip struct {
	word  atomic.Int64
	count int64
}

// TryAdd adds n if the tip is at slot and has allowance left.
func (t *Tip) TryAdd(slot, n int64) bool {
	for {
		word := t.word.Load()
		if word>>allowanceBits != slot || word&allowanceMask < n {
			return false
		}
		if t.word.CompareAndSwap(word, word-n) {
			return true
		}
	}
}

// Add adds n and renews the allowance. It is false, and the owner has to Take
// first, if the tip holds another slot or would pass MaxCount.
func (t *Tip) Add(slot, n int64) bool {
	word, renewed := t.word.Load(), slot<<allowanceBits|allowance
	if t.count != 0 && (word>>allowanceBits != slot || t.count+n+allowance > MaxCount) {
		return false
	}
	if t.count += n; word != renewed {
		t.count += allowance - t.word.Swap(renewed)&allowanceMask
	}
	return true
}

// Peek returns the slot and its count, which is 0 for an empty tip.
func (t *Tip) Peek() (slot, n int64) { return t.unpack(t.word.Load()) }

// Take is Peek, and empties the tip.
func (t *Tip) Take() (slot, n int64) {
	if t.count == 0 {
		return 0, 0
	}
	slot, n = t.unpack(t.word.Swap(0))
	t.count = 0
	return slot, n
}

// Sum returns the count if its slot is from first to last.
func (t *Tip) Sum(first, last int64) int64 {
	if slot, n := t.Peek(); first <= slot && slot <= last {
		return n
	}
	return 0
}

func (t *Tip) unpack(word int64) (slot, n int64) {
	return word >> allowanceBits, t.count - word&allowanceMask
}
