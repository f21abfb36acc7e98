package ring

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// Go does not say which core a goroutine is on, but a pool hands each core back
// the item that it last put in. Only speed depends on that.
var (
	coreNumbers = sync.Pool{New: func() any { return new(uint8(lastNumber.Add(1))) }}
	lastNumber  atomic.Uint32
)

// Core returns a number that tends to differ between cores, and not on one.
func Core() uint8 {
	number := coreNumbers.Get().(*uint8)
	core := *number
	coreNumbers.Put(number)
	return core
}

// renumberCore is for a core that has met another at the same word.
func renumberCore() {
	number := coreNumbers.Get().(*uint8)
	*number = uint8(rand.Uint32())
	coreNumbers.Put(number)
}
