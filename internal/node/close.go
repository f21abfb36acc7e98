package node

import (
	"context"
	"fmt"

	"github.com/hitring/hitring/internal/errs"
)

// Closed reports whether Close was called.
func (n *Node) Closed() bool { return n.closed.Load() }

// Done is closed once Close is called.
func (n *Node) Done() <-chan struct{} { return n.stop }

// Enter begins a call that may change the counts later than it checks that it can.
// Close waits for its Leave. It is false, and needs no Leave, after Close.
func (n *Node) Enter() bool {
	if n.calls.Add(1); n.closed.Load() {
		n.Leave()
		return false
	}
	return true
}

// Leave ends a call.
func (n *Node) Leave() {
	if n.calls.Add(-1) == 0 && n.closed.Load() {
		n.drainOnce.Do(func() { close(n.drained) })
	}
}

// Flush returns nil once every earlier hit is in Redis and all marks agree.
func (n *Node) Flush(ctx context.Context) error {
	if n.closed.Load() {
		return errs.ErrClosed
	}
	if err := n.flushAndWait(ctx); err != nil {
		return err
	}
	if n.buffer.Written() {
		// This moves Settled on. The hits are safe whether or not it does.
		_ = errs.Await(ctx, func() error {
			n.heartbeat(context.WithoutCancel(ctx))
			return nil
		})
	}
	n.review(false)
	if conflict := n.conflict.Load(); conflict != nil {
		return *conflict
	}
	return nil
}

func (n *Node) flushAndWait(ctx context.Context) error {
	if f := n.flush(true); f != nil {
		return f.Wait(ctx)
	}
	return nil
}

// Close refuses further hits, waits for the calls under way, flushes, and leaves
// the registry. Calling it again retries whatever failed.
func (n *Node) Close(ctx context.Context) error {
	n.stopOnce.Do(func() {
		n.calls.Add(1)
		n.closed.Store(true)
		close(n.stop)
		n.buffer.Refuse(errs.ErrClosed)
		n.sender.Close()
		n.reader.Close()
		n.Leave()
	})
	if n.left.Load() {
		return nil
	}
	var err error
	if n.calls.Load() > 0 {
		err = errs.Wait(ctx, n.drained)
	}
	if err == nil {
		err = n.flushAndLeave(ctx)
	}
	n.review(true)
	if err != nil {
		if pending := n.buffer.Totals(true).Pending; pending != 0 {
			return fmt.Errorf("hitring: closed with %d hits unsent: %w", pending, err)
		}
		return fmt.Errorf("hitring: closed without checking that Redis still has the hits that it took: %w", err)
	}
	n.left.Store(true)
	return nil
}

func (n *Node) flushAndLeave(ctx context.Context) error {
	n.auditDue.Store(false)
	if err := n.flushAndWait(ctx); err != nil {
		return err
	}
	// If this fails, the others take the server for dead a little later.
	_ = errs.Await(ctx, func() error { return n.member.Leave(ctx) })
	// The answer may have shown that the hits just sent must last longer, or were forgotten.
	if n.auditDue.Load() {
		return n.flushAndWait(ctx)
	}
	return nil
}
