package lines

import (
	"context"
	"io"
	"time"
)

const (
	readSize = 64 << 10 // what a pipe holds

	// After a stop, lines that are already on their way are still read: until
	// the input has been silent for lull, or for linger in all.
	lull, linger = 200 * time.Millisecond, time.Second
)

// stoppable ends a reader with io.EOF once a context has ended. Nothing can
// interrupt a read of standard input on every system, so each read runs in a
// goroutine that can be left behind.
type stoppable struct {
	ctx      context.Context
	r        io.Reader
	buf      []byte // a read that was left behind may still write here
	deadline time.Time
	ended    bool
}

func newStoppable(ctx context.Context, r io.Reader) *stoppable {
	return &stoppable{ctx: ctx, r: r, buf: make([]byte, readSize)}
}

func (s *stoppable) Read(p []byte) (int, error) {
	if s.ctx.Err() != nil && s.deadline.IsZero() {
		s.deadline = time.Now().Add(linger)
	}
	if s.ended || (!s.deadline.IsZero() && time.Now().After(s.deadline)) {
		return 0, io.EOF
	}
	var (
		n    int
		err  error
		buf  = s.buf[:min(len(p), len(s.buf))]
		done = make(chan struct{})
	)
	go func() {
		n, err = s.r.Read(buf)
		close(done)
	}()
	select {
	case <-done:
	case <-s.ctx.Done():
		select {
		case <-done:
		case <-time.After(lull):
			s.ended = true
			return 0, io.EOF
		}
	}
	return copy(p, buf[:n]), err
}
