package aggregator

import (
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/ring"
)

const (
	// MaxKey is the longest key, in bytes: 1,024.
	MaxKey = buffer.MaxKey

	// MaxAdd is the most hits that one call may add to a key: 2^40.
	MaxAdd = ring.MaxAdd
)

// CheckWindow returns an ErrWindow if the Counter cannot answer for a window of
// this length. It does no I/O.
func (c *Counter) CheckWindow(window time.Duration) error {
	_, err := c.node().Window(window)
	return err
}
