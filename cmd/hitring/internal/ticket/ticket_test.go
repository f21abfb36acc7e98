package ticket

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

const life = 15 * time.Minute

var ann = Admission{Counter: "web", Key: "ann", Receipt: []byte{1, 2, 3}}

// fleet is two servers, and how often either has applied an adjustment.
type fleet struct {
	t              *testing.T
	redis          *miniredis.Miniredis
	issuer, other  *Book
	applied        atomic.Int64
	repliesToClaim atomic.Int64 // so many are lost after Redis has run the claim
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{t: t, redis: miniredis.RunT(t)}
	f.issuer, f.other = f.book("app:"), f.book("app:")
	return f
}

func (f *fleet) book(prefix string) *Book {
	rdb := redis.NewClient(&redis.Options{Addr: f.redis.Addr(), MaxRetries: -1})
	rdb.AddHook(f)
	b := NewBook(rdb, prefix, life, slog.New(slog.DiscardHandler))
	f.t.Cleanup(func() {
		b.Close()
		_ = rdb.Close()
	})
	return b
}

func (*fleet) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*fleet) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (f *fleet) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if err == nil && slices.Contains(cmd.Args(), any("claim")) && f.repliesToClaim.Add(-1) >= 0 {
			return io.ErrUnexpectedEOF
		}
		return err
	}
}

func (f *fleet) apply(a Admission) error {
	assert.Equal(f.t, ann, a)
	f.applied.Add(1)
	return nil
}

func (f *fleet) redeem(b *Book, text string, cost int64) error {
	return b.Redeem(f.t.Context(), text, cost, f.apply)
}

func TestATicketWorksOnceAcrossTheFleet(t *testing.T) {
	f := newFleet(t)
	first, second := f.issuer.Issue(ann, false), f.issuer.Issue(ann, false)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { assert.NoError(t, f.redeem(f.issuer, first, 5)) })
		wg.Go(func() { assert.NoError(t, f.redeem(f.other, first+"\r\n", 5)) })
	}
	wg.Wait()
	require.EqualValues(t, 1, f.applied.Load())
	require.ErrorIs(t, f.redeem(f.other, first, 6), ErrUsed)
	require.NoError(t, f.redeem(f.other, second, 6))
	require.EqualValues(t, 2, f.applied.Load())
	require.Regexp(t, `^app:hitring:1:\{[0-9a-f]{16}\}:tickets$`, f.redis.Keys()[0])
}

func TestNoChangedTicketPasses(t *testing.T) {
	f := newFleet(t)
	text := f.issuer.Issue(ann, false)
	raw, err := encoding.DecodeString(text)
	require.NoError(t, err)
	for i := range raw {
		changed := slices.Clone(raw)
		changed[i] ^= 1
		for _, bad := range [][]byte{changed, raw[:i]} {
			err := f.redeem(f.other, encoding.EncodeToString(bad), 0)
			require.True(t, errors.Is(err, ErrForged) || errors.Is(err, ErrExpired), "byte %d: %v", i, err)
		}
	}
	require.ErrorIs(t, f.redeem(f.other, strings.Repeat("A", 1<<20), 0), ErrForged)
	require.ErrorIs(t, f.redeem(f.book("other:"), text, 0), ErrExpired)
	require.Zero(t, f.applied.Load())
	require.NoError(t, f.redeem(f.other, text, 0))
}

func TestTheLongestNameAndKeyFit(t *testing.T) {
	f := newFleet(t)
	long := Admission{Counter: strings.Repeat("c", 128), Key: strings.Repeat("\xff", aggregator.MaxKey), Receipt: make([]byte, 128)}
	var got Admission
	require.NoError(t, f.other.Redeem(t.Context(), f.issuer.Issue(long, false), 1, func(a Admission) error { got = a; return nil }))
	require.Equal(t, long, got)
}

func TestATicketExpiresAndLeavesNothing(t *testing.T) {
	f := newFleet(t)
	first, second := f.issuer.Issue(ann, false), f.issuer.Issue(ann, false)
	f.redis.FastForward(life + signFor)
	require.NoError(t, f.redeem(f.other, first, 2))
	f.redis.FastForward(time.Second)
	require.ErrorIs(t, f.redeem(f.other, second, 2), ErrExpired)
	require.Empty(t, f.redis.Keys())
}

func TestWhenRedisForgetsNoTicketWorksTwice(t *testing.T) {
	f := newFleet(t)
	used := f.issuer.Issue(ann, false)
	require.NoError(t, f.redeem(f.other, used, 2))
	f.redis.FlushAll()
	f.issuer.current.Load().until.Store(new(time.Now())) // as it is a few seconds later
	require.NoError(t, f.redeem(f.other, f.issuer.Issue(ann, false), 2))
	require.ErrorIs(t, f.redeem(f.other, used, 2), ErrExpired)

	f.redis.FlushAll()
	_ = f.redeem(f.issuer, f.issuer.Issue(ann, false), 2) // which shows the issuer the loss
	require.NoError(t, f.redeem(f.other, f.issuer.Issue(ann, false), 2))
}

func TestATicketFromAnOutageWorksAfterIt(t *testing.T) {
	f := newFleet(t)
	f.redis.SetError("ERR away")
	text := f.issuer.Issue(ann, true)
	require.ErrorIs(t, f.redeem(f.other, text, 2), aggregator.ErrUnavailable)
	require.Error(t, (<-f.issuer.publish(f.issuer.current.Load())).Err)
	f.redis.SetError("")
	require.Eventually(t, func() bool { return f.redeem(f.other, text, 2) == nil }, time.Minute, 10*time.Millisecond)
	require.EqualValues(t, 1, f.applied.Load())
}

func TestAClaimWhoseReplyIsLostStillCountsOnce(t *testing.T) {
	f := newFleet(t)
	text := f.issuer.Issue(ann, false)
	f.repliesToClaim.Store(2)
	ctx, cancel := context.WithTimeout(t.Context(), retryPause/2)
	defer cancel()
	require.ErrorIs(t, f.other.Redeem(ctx, text, 2, f.apply), aggregator.ErrUnavailable)
	require.Eventually(t, func() bool { return f.applied.Load() == 1 }, time.Minute, 10*time.Millisecond)
	require.NoError(t, f.redeem(f.issuer, text, 2))
	require.EqualValues(t, 1, f.applied.Load())
}

func TestAFailedAdjustmentLeavesTheTicketUnused(t *testing.T) {
	f := newFleet(t)
	text := f.issuer.Issue(ann, false)
	require.ErrorIs(t, f.other.Redeem(t.Context(), text, 2, func(Admission) error { return aggregator.ErrFull }), aggregator.ErrFull)
	require.NoError(t, f.redeem(f.issuer, text, 3))
	require.EqualValues(t, 1, f.applied.Load())
}
