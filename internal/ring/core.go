package ring

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// Go does not say which core a goroutine is on, but a pool hands each core back
// the item that it last put in. Only speed depends on that. A pool may drop an
// item at any time, so each is a plain byte, which takes no allocation to box.
var (
	coreNumbers = sync.Pool{New: func() any { return uint8(lastNumber.Add(1)) }}
	lastNumber  atomic.Uint32
)

// Core returns a number that tends to differ between cores, and not on one.
func Core() uint8 {
	number := coreNumbers.Get()
	coreNumbers.Put(number)
	return number.(uint8)
}

// renumberCore is for a core that has met another at the same word.
func renumberCore() {
	coreNumbers.Get()
	coreNumbers.Put(uint8(rand.Uint32())) //nolint:staticcheck // a byte is boxed without allocating
}
