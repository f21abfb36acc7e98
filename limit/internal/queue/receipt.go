package queue

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/limit/internal/usage"
	"github.com/hitring/hitring/limit/internal/window"
	"github.com/hitring/hitring/store"
)

const receiptVersion = 1

// receipt is an Admission as it travels, in big-endian order.
type receipt struct {
	Version    uint8
	Subject    [8]byte // a digest of the counter's name and the key
	FineSlots  uint8   // how long the fine level keeps the hits; 0 if it never had them
	Tick, Cost int64
	Floor      usage.Floor
}

func subject(counter, key string) [8]byte {
	sum := sha256.Sum256([]byte(counter + "\x00" + key))
	return [8]byte(sum[:])
}

// Receipt encodes an admission of the named counter.
func (a *Admission) Receipt(counter string) []byte {
	b := a.queue.all.buffer
	s, _ := b.LockKey(a.key)
	stamp, cost := b.Corrected(a.stamp), *a.cost
	s.Unlock()
	r := receipt{Version: receiptVersion, Subject: subject(counter, a.key), Tick: stamp.Tick, Cost: cost, Floor: a.floor}
	if stamp.Fine {
		r.FineSlots = uint8(max(1, a.rules.FineSlots))
	}
	encoded, _ := binary.Append(nil, binary.BigEndian, r) // its size is fixed
	return encoded
}

// Resume decodes a Receipt. The buffer's clock must be known, or it would move the hits.
func (qs *Queues) Resume(rules *window.Set, counter, key string, encoded []byte) (Admission, error) {
	var r receipt
	size, err := binary.Decode(encoded, binary.BigEndian, &r)
	_, now := qs.clock.Read()
	stamp := buffer.Stamp{Tick: r.Tick, Fine: r.FineSlots > 0}
	switch {
	case err != nil || size != len(encoded) || r.Version != receiptVersion ||
		r.Cost < 0 || r.Cost > ring.MaxAdd || r.Floor.Level > level.Day || r.FineSlots > clock.Ticks ||
		r.Tick < 0 || qs.buffer.Layout().Oldest(stamp.Slot()) > now+ring.Lead:
		return Admission{}, fmt.Errorf("%w: the receipt is damaged, or of another version", errs.ErrInvalid)
	case r.Subject != subject(counter, key):
		return Admission{}, fmt.Errorf("%w: the receipt is for another key or Counter", errs.ErrInvalid)
	}
	qs.buffer.KeepFine(int64(r.FineSlots))
	return Admission{queue: &qs.shards[store.ShardOf(key)], rules: rules, key: key, stamp: stamp, floor: r.Floor, asked: r.Cost, cost: new(r.Cost)}, nil
}
