package buffer

import "sync/atomic"

// loan is memory that is lent for what is merely handy to keep. It is the first
// to be taken back.
type loan struct {
	bytes  atomic.Int64
	recall func()
}

// OnShortage sets what is called, under a shard's lock, to have all that was
// borrowed repaid. It comes before the first Borrow.
func (b *Buffer) OnShortage(repayAll func()) { b.memory.loan.recall = repayAll }

// Borrow takes bytes from MaxMemory, if half of that is then left for new hits and
// the repair log. It takes no lock, so the caller has the log trimmed afterwards.
func (b *Buffer) Borrow(bytes int64) bool {
	m := &b.memory
	if m.loan.bytes.Add(bytes); m.needed() > m.max/2 {
		b.Repay(bytes)
		return false
	}
	return true
}

// Repay gives borrowed bytes back.
func (b *Buffer) Repay(bytes int64) { b.memory.loan.bytes.Add(-bytes) }

// callIn reports whether there was anything to take back.
func (l *loan) callIn() bool {
	if l.bytes.Load() == 0 {
		return false
	}
	l.recall()
	return true
}
