package store

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// Read asks one bucket for this writer's mark and some fields, all as of one instant.
type Read struct {
	Bucket Bucket
	Fields []Field

	Mark   Mark
	Values []string // one for each field, empty where there is none
	Err    error
}

// exchange is the working memory of one round trip.
type exchange struct {
	store     *Store
	calls     []int   // where each call of the write script ends, among the writes
	reads     []*Read // those that ride with no write
	cmds      []redis.Cmder
	args      []any
	texts     []string // that args point to, which spares each an allocation
	positions []int
	grouper   grouper
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

// Exchange runs the writes and then the reads in one round trip, and fills in
// their results. Both must be in order of shard. An error does not prove that a
// write was not applied.
func (s *Store) Exchange(ctx context.Context, writes []Write, reads []*Read) {
	if len(writes)+len(reads) == 0 {
		return
	}
	x := exchanges.Get().(*exchange)
	x.store = s
	var loaded *atomic.Bool
	g := s.gates.of(writes, reads)
	if g != nil && len(writes) > 0 {
		loaded = &g.loaded
	}
	together, trial := s.sharesCalls(ctx, len(writes))
	x.plan(writes, reads, together)
	cmds := s.pipeline(ctx, s.rdb, g, loaded, func(withSource bool) []redis.Cmder {
		return append(x.commands(ctx, writes, withSource), trial...)
	})
	if s.judgeSharing(trial, cmds[:len(x.calls)]) {
		s.Exchange(ctx, writes, reads)
	} else {
		x.takeReplies(writes, cmds)
	}
	x.empty()
	exchanges.Put(x)
}

// plan divides the writes among calls of the script, and finds the reads that they can answer.
func (x *exchange) plan(writes []Write, reads []*Read, together bool) {
	for i := range writes {
		writes[i].rider, writes[i].replies = nil, 0
	}
	for start := 0; start < len(writes); {
		start += endOfCall(writes[start:], together)
		x.calls = append(x.calls, start)
	}
	call, end := 0, 0 // of the read's shard's last write
	for _, r := range reads {
		for end < len(writes) && writes[end].Bucket.Shard <= r.Bucket.Shard {
			end++
		}
		for call < len(x.calls)-1 && x.calls[call] < end {
			call++
		}
		// A read must follow all of its shard's writes, so only their last call will do.
		start := 0
		if call > 0 {
			start = x.calls[call-1]
		}
		if !ride(writes[start:end], r) {
			x.reads = append(x.reads, r)
		}
	}
}

// ride gives a read to the last write to its bucket, if that has little else to return.
func ride(writes []Write, r *Read) bool {
	for i := len(writes) - 1; i >= 0 && writes[i].Bucket.Shard == r.Bucket.Shard; i-- {
		if w := &writes[i]; w.Bucket == r.Bucket {
			if w.rider != nil || len(r.Fields) > maxRidingFields || int(w.batch().fields) > len(r.Fields)+2 || slices.ContainsFunc(r.Fields, setByScript) {
				return false
			}
			w.rider = r
			return true
		}
	}
	return false
}

func setByScript(f Field) bool { return f == VersionField || strings.HasPrefix(f, markKind) }

func (x *exchange) commands(ctx context.Context, writes []Write, withSource bool) []redis.Cmder {
	// A hook may keep the commands, so nothing that they refer to is used again.
	args, texts := 0, len(x.reads)
	for i := range writes {
		fields := int(writes[i].batch().fields)
		if r := writes[i].rider; r != nil {
			fields += len(r.Fields) / 2
		}
		args, texts = args+12+fields+min(2*fields, 8), texts+4+fields+min(fields, 4)
	}
	for _, r := range x.reads {
		args += 3 + len(r.Fields)
	}
	x.args, x.texts = make([]any, 0, args), make([]string, 0, texts)
	x.cmds, x.positions = make([]redis.Cmder, 0, len(x.calls)+len(x.reads)), x.positions[:0]
	start := 0
	for i, end := range x.calls {
		// One server runs a pipeline in order, so it needs the source once.
		x.cmds = append(x.cmds, x.writeCmd(ctx, writes[start:end], withSource && (i == 0 || !x.store.gates.sharing.is(shared))))
		start = end
	}
	x.cmds = x.appendReadCmds(ctx, x.cmds, x.reads)
	return x.cmds
}

func (x *exchange) appendReadCmds(ctx context.Context, cmds []redis.Cmder, reads []*Read) []redis.Cmder {
	cmds = slices.Grow(cmds, len(reads))
	for _, r := range reads {
		start := len(x.args)
		x.args = append(x.args, "hmget")
		x.addString(x.store.bucketKey(r.Bucket))
		x.args = appendArgs(append(x.args, &x.store.markField), r.Fields)
		cmds = append(cmds, redis.NewStringSliceCmd(ctx, slices.Clip(x.args[start:])...))
	}
	return cmds
}

func (x *exchange) addString(text string) {
	x.texts = append(x.texts, text)
	x.args = append(x.args, &x.texts[len(x.texts)-1])
}

func (x *exchange) takeReplies(writes []Write, cmds []redis.Cmder) {
	start := 0
	for i, end := range x.calls {
		x.takeReply(writes[start:end], cmds[i])
		start = end
	}
	for i, r := range x.reads {
		x.store.fill(r, cmds[len(x.calls)+i])
	}
}

func (x *exchange) empty() {
	clear(x.reads)
	x.store, x.calls, x.reads, x.cmds, x.args, x.texts = nil, x.calls[:0], x.reads[:0], nil, nil, nil
}

// readCmds returns the commands of the reads that can follow one on the registry
// in its pipeline. A cluster keeps no order between its nodes, so there none can.
func (s *Store) readCmds(ctx context.Context, reads []*Read) []redis.Cmder {
	if s.Clustered() {
		return nil
	}
	x := exchange{store: s, args: make([]any, 0, 4*len(reads)), texts: make([]string, 0, len(reads))}
	return x.appendReadCmds(ctx, nil, reads)
}

// finishReads fills in reads from their readCmds, or makes the trip that they lacked.
func (s *Store) finishReads(ctx context.Context, reads []*Read, cmds []redis.Cmder) {
	if s.Clustered() {
		s.Exchange(ctx, nil, reads)
		return
	}
	for i, r := range reads {
		s.fill(r, cmds[i])
	}
}

// appendArgs passes pointers, which go into an interface without allocating.
func appendArgs(args []any, values []string) []any {
	for i := range values {
		args = append(args, &values[i])
	}
	return args
}

func (s *Store) fill(r *Read, cmd redis.Cmder) {
	values, err := replyStrings(cmd, 1+len(r.Fields))
	if err == nil {
		r.Values = values[1:]
		r.Mark, err = parseMark(values[0])
	}
	r.Err = s.bucketError(r.Bucket, err)
}
