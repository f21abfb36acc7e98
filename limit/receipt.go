package limit

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/ring"
)

const receiptVersion = 1

// receipt is an admission as it travels, in big-endian order.
type receipt struct {
	Version              uint8
	Subject              [8]byte // a digest of the Counter's name and the key
	FineSlots            uint8   // how long the fine level keeps the hits; 0 if it never had them
	FloorLevel           level.Level
	Tick, Cost           int64
	FloorSlot, FloorHits int64
}

func (l *Limiter) subject(key string) [8]byte {
	sum := sha256.Sum256([]byte(l.desk.node.Store().Name() + "\x00" + key))
	return [8]byte(sum[:])
}

// Receipt returns what another process needs to Resume an admission, at its present
// cost. It is nil if nothing was admitted.
//
// A receipt is not signed, and nothing stops it from being resumed twice. If it goes
// through a client's hands, the caller has to see to both.
func (d Decision) Receipt() []byte {
	a, l := &d.admission, d.admission.limiter
	if l == nil {
		return nil
	}
	stamp := l.desk.buffer.Corrected(a.stamp)
	r := receipt{Version: receiptVersion, Subject: l.subject(a.key), Tick: stamp.Tick, FloorLevel: a.floor.level, FloorSlot: a.floor.slot, FloorHits: a.floor.hits}
	if stamp.Fine {
		r.FineSlots = uint8(max(1, l.fineSlots))
	}
	s, _ := l.desk.buffer.LockKey(a.key)
	r.Cost = *a.cost
	s.Unlock()
	encoded, _ := binary.Append(nil, binary.BigEndian, r) // its size is fixed
	return encoded
}

// Resume turns a Receipt for a key into a Decision that l can Adjust or Refund. Any
// Limiter on a Counter of the same name will do, whatever its rules. Of the
// Decision's fields only Allowed is set.
//
// It does no I/O, unless the Counter has yet to hear from Redis. Then it waits for
// up to the Timeout, and fails if Redis is away.
func (l *Limiter) Resume(key string, encoded []byte) (Decision, error) {
	var r receipt
	size, err := binary.Decode(encoded, binary.BigEndian, &r)
	switch {
	case err != nil || size != len(encoded) || r.Version != receiptVersion ||
		r.Cost < 0 || r.Cost > ring.MaxAdd || r.FloorLevel > level.Day || r.FineSlots > clock.Ticks:
		return Decision{}, fmt.Errorf("%w: the receipt is damaged, or of another version", aggregator.ErrInvalid)
	case r.Subject != l.subject(key):
		return Decision{}, fmt.Errorf("%w: the receipt is for another key or Counter", aggregator.ErrInvalid)
	}
	// Hits that are counted before Redis's clock is known get moved, and these must not be.
	ctx, cancel := context.WithTimeout(context.Background(), l.patience(l.desk.node.Age()))
	defer cancel()
	now, err := l.desk.node.Ready(ctx)
	if err != nil {
		return Decision{}, err
	}
	stamp := buffer.Stamp{Tick: r.Tick, Fine: r.FineSlots > 0}
	if r.Tick < 0 || l.desk.buffer.Layout().Oldest(stamp.Slot()) > now+ring.Lead {
		return Decision{}, fmt.Errorf("%w: the receipt's time is impossible", aggregator.ErrInvalid)
	}
	l.desk.buffer.KeepFine(int64(r.FineSlots))
	return Decision{Allowed: true, admission: admission{
		limiter: l, owner: l, key: key, stamp: stamp, floor: floor{r.FloorLevel, r.FloorSlot, r.FloorHits}, asked: r.Cost, cost: new(r.Cost),
	}}, nil
}
