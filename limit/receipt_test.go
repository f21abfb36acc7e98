package limit_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

func (s *server) adjustReceipt(receipt []byte, actual int64) {
	s.t.Helper()
	d, err := s.Resume(key, receipt)
	require.NoError(s.t, err)
	require.NoError(s.t, s.Adjust(d, actual))
}

func TestAnotherServerAdjustsAReceiptInItsOwnTick(t *testing.T) {
	f := newFleet(t, 1, limit.Config{Rules: []limit.Rule{{Max: 10, Window: 20 * time.Second}}})
	short, other := f.servers[0], f.add(aggregator.Config{}, limit.Config{Rules: perMinute(1)})
	f.set(100 * time.Millisecond)
	short.allow(2)
	f.set(500 * time.Millisecond)
	receipt := short.allow(8).Receipt()
	f.set(15 * time.Second)
	other.adjustReceipt(receipt, 3)
	assert.EqualValues(t, 5, f.stored())
	f.set(20*time.Second + 100*time.Millisecond)
	assert.EqualValues(t, 7, short.allow(0).Remaining, "the 2 have left, and the 3 have not")
}

func TestAReceiptOutlivesTheFineLevelAndRespectsAReset(t *testing.T) {
	f := newFleet(t, 2, limit.Config{Rules: []limit.Rule{{Max: 10, Window: time.Second}}})
	first, second := f.servers[0].allow(4).Receipt(), f.servers[0].allow(1).Receipt()
	f.advance(30 * time.Second)
	f.servers[1].adjustReceipt(second, 9)
	assert.EqualValues(t, 13, f.stored())
	require.NoError(t, f.servers[0].counter.Reset(t.Context(), key))
	f.servers[0].allow(6)
	f.servers[1].adjustReceipt(first, 0)
	assert.EqualValues(t, 6, f.stored())
}

func TestResumeRefusesWhatIsNoReceiptForTheKey(t *testing.T) {
	s := newFleet(t, 1, limit.Config{Rules: perMinute(1)}).servers[0]
	receipt := s.allow(1).Receipt()
	assert.Nil(t, s.allow(1).Receipt(), "a refusal")
	for _, bad := range [][]byte{nil, receipt[:len(receipt)-1], append(slices.Clone(receipt), 0), append([]byte{2}, receipt[1:]...)} {
		_, err := s.Resume(key, bad)
		require.ErrorIs(t, err, aggregator.ErrInvalid)
	}
	_, err := s.Resume("bob", receipt)
	require.ErrorContains(t, err, "another key")
}

func TestALateRefundBesideAResetErrsOnTheStrictSide(t *testing.T) {
	f := newFleet(t, 0, limit.Config{})
	s := f.add(aggregator.Config{Retention: 72 * time.Hour}, limit.Config{Rules: []limit.Rule{{Max: 10, Window: 24 * time.Hour}}})
	s.allow(1)
	require.NoError(t, s.counter.Reset(t.Context(), key))
	f.advance(time.Second)
	d := s.allow(4)
	f.advance(2 * time.Hour)
	require.NoError(t, s.Refund(d, 4))
	f.flush()
	assert.EqualValues(t, 6, s.allow(0).Remaining)
}
