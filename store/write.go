package store

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed write.lua
var writeSource string

var writeScript = newScript(writeSource)

const (
	// A call that serves several buckets stays within the size of one full batch.
	maxCallDeltas, maxCallFields, maxCallBuckets = maxBatchDeltas, 2 * MaxFields, 128

	// A read of up to this many fields can be answered by a write to its bucket.
	maxRidingFields = 64
)

// Write offers a batch to a bucket on the primary, and reads the mark. The batch
// is applied only if the bucket's mark is After, so a copy that arrives twice,
// late or out of order changes nothing.
type Write struct {
	Bucket Bucket
	Batch  *Batch // nil to only read the mark and renew the TTL
	After  Mark
	Leave  Mark
	TTL    time.Duration // never shortens the bucket's

	Mark Mark
	Err  error

	rider   *Read // answered from the values that the script has at hand
	at      int   // where the rider's positions among those begin
	replies int   // after the mark
}

func (w *Write) batch() *Batch {
	if w.Batch == nil {
		return &noBatch
	}
	return w.Batch
}

var noBatch Batch

// endOfCall returns how many of the writes go into the next call of the script.
func endOfCall(writes []Write, together bool) (n int) {
	var deltas, fields int
	for ; n < len(writes) && n < maxCallBuckets; n++ {
		b := writes[n].batch()
		deltas, fields = deltas+b.Deltas(), fields+int(b.fields)
		if n > 0 && (!together || deltas > maxCallDeltas || fields > maxCallFields || b.reset != writes[0].batch().reset) {
			break
		}
	}
	return n
}

// writeCmd makes one call of the script.
func (x *exchange) writeCmd(ctx context.Context, writes []Write, withSource bool) redis.Cmder {
	s, start := x.store, len(x.args)
	x.args = append(writeScript.appendName(x.args, withSource), len(writes))
	for i := range writes {
		x.addString(s.bucketKey(writes[i].Bucket))
	}
	x.args = append(x.args, &s.markField)
	if slices.ContainsFunc(writes, func(w Write) bool { return w.Batch != nil }) {
		x.addString(s.writer + strconv.FormatInt(s.calls.Add(1), 36))
	} else {
		x.args = append(x.args, "")
	}
	if writes[0].batch().reset {
		x.args = append(x.args, "reset")
	} else {
		x.args = append(x.args, "add")
	}
	for i := range writes {
		x.addWrite(&writes[i])
	}
	return redis.NewStringSliceCmd(ctx, slices.Clip(x.args[start:])...)
}

func (x *exchange) addWrite(w *Write) {
	x.addString(w.After.pack())
	x.addString(w.Leave.pack())
	if w.Batch == nil || w.After == (Mark{}) {
		x.args = append(x.args, max(1, int64(w.TTL/time.Second)))
	} else {
		x.args = append(x.args, 1) // not used
	}
	x.grouper.group(w.batch())
	fields, others := x.grouper.fields, -1
	changed := len(fields)
	if w.rider != nil {
		w.at = len(x.positions)
		for _, field := range w.rider.Fields {
			i := slices.Index(fields[:changed], field)
			if i < 0 {
				i, fields = len(fields), append(fields, field)
			}
			x.positions = append(x.positions, i)
		}
		others, w.replies = len(fields)-changed, len(fields)
	}
	x.args = append(x.args, changed, others)
	for _, field := range fields {
		x.addString(field)
	}
	for _, r := range x.grouper.runs {
		x.addString(r.delta)
		x.args = append(x.args, r.end)
	}
}

// takeReply fills in the writes of one call, and their riders.
func (x *exchange) takeReply(writes []Write, cmd redis.Cmder) {
	size := len(writes)
	for i := range writes {
		size += writes[i].replies
	}
	reply, callErr := replyStrings(cmd, size)
	for i := range writes {
		w, err := &writes[i], callErr
		var values []string
		if err == nil {
			if cause, broken := strings.CutPrefix(reply[0], "!"); broken {
				err = fmt.Errorf("%w: %w", ErrCorrupt, errors.New(cause))
			} else {
				w.Mark, err = parseMark(reply[0])
			}
			values, reply = reply[1:1+w.replies], reply[1+w.replies:]
		}
		w.Err = x.store.bucketError(w.Bucket, err)
		r := w.rider
		if r == nil {
			continue
		}
		if r.Mark, r.Err, r.Values = w.Mark, w.Err, r.Values[:0]; err == nil {
			for _, at := range x.positions[w.at : w.at+len(r.Fields)] {
				r.Values = append(r.Values, values[at])
			}
		}
	}
}
