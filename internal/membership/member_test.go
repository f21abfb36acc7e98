package membership_test

import (
	"slices"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/membership"
	"github.com/hitring/hitring/store"
)

const month = 35 * 24 * time.Hour

type fleet struct {
	t     *testing.T
	redis *miniredis.Miniredis
	rdb   *redis.Client
	now   time.Time
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{t: t, redis: miniredis.RunT(t), now: time.Unix(1_800_144_000, 0)}
	f.rdb = redis.NewClient(&redis.Options{Addr: f.redis.Addr()})
	t.Cleanup(func() { f.rdb.Close() })
	return f
}

// server notes what its Member tells it.
type server struct {
	*membership.Member
	*fleet
	store             *store.Store
	reads             bool
	layout, prolonged *level.Layout
	roster            store.Roster
	forgotten         bool
	conflict          error
}

func (s *server) Now() time.Time                     { return s.now }
func (s *server) FlushedUntil() time.Time            { return s.now }
func (s *server) Writes() bool                       { return !s.reads }
func (*server) SampleMarks() ([]*store.Read, func()) { return nil, func() {} }
func (*server) SetClock(clock.Sample)                {}
func (s *server) SetConflict(err error)              { s.conflict = err }

func (s *server) SetLayout(layout, stored *level.Layout) {
	if s.layout = layout; stored != nil {
		s.prolonged = stored
	}
}

func (s *server) SetRoster(_ store.Server, roster store.Roster, forgotten bool) {
	s.roster, s.forgotten = roster, forgotten
}

func (f *fleet) server(id string, resolution, retention time.Duration) *server {
	st, err := store.New(f.rdb, "", "test", id)
	require.NoError(f.t, err)
	s := &server{fleet: f, store: st}
	s.Member = membership.New(membership.Config{Store: st, Server: s, Layout: level.For(resolution, retention), FlushInterval: time.Second})
	return s
}

func (f *fleet) beat(servers ...*server) {
	f.t.Helper()
	for _, s := range servers {
		require.NoError(f.t, s.Heartbeat(f.t.Context()))
	}
}

func (s *server) registry() (ids []string) {
	servers, err := s.store.Servers(s.t.Context(), nil)
	require.NoError(s.t, err)
	for _, entry := range servers {
		ids = append(ids, entry.ID)
	}
	slices.Sort(ids)
	return ids
}

func TestTheRegistryListsWritersUntilTheyLeave(t *testing.T) {
	f := newFleet(t)
	a, b, reader := f.server("a", time.Second, time.Hour), f.server("b", time.Second, time.Hour), f.server("r", time.Second, time.Hour)
	reader.reads = true
	assert.True(t, b.Limit(0))
	assert.False(t, b.Limit(0), "that is no news")
	f.beat(a, b, reader, a)
	assert.Equal(t, []string{"a", "b"}, a.registry())
	assert.EqualValues(t, 1, a.roster.Limiters)

	require.NoError(t, b.Leave(t.Context()))
	f.beat(b, a)
	assert.Equal(t, []string{"a"}, a.registry())
	assert.Zero(t, a.roster.Limiters)
}

func TestJoinIsTriedAgainAfterAnOutageOrAConflict(t *testing.T) {
	f := newFleet(t)
	f.beat(f.server("a", time.Second, time.Hour))
	b := f.server("b", time.Minute, time.Hour)
	f.redis.SetError("away")
	require.ErrorIs(t, b.Join(t.Context()), errs.ErrUnavailable)
	f.redis.SetError("")
	require.ErrorIs(t, b.Join(t.Context()), errs.ErrInvalid)
	require.ErrorContains(t, b.conflict, "Resolution of 1s")
	assert.False(t, b.Joined())

	f.redis.FlushAll()
	require.NoError(t, b.Join(t.Context()))
	assert.NoError(t, b.conflict)
}

func TestANewCounterIsCompleteAndALengthenedOneHasAGap(t *testing.T) {
	f := newFleet(t)
	long := f.server("long", time.Second, month)
	f.beat(long)
	assert.Empty(t, long.layout.Gaps)

	f = newFleet(t)
	short, long := f.server("short", time.Second, time.Hour), f.server("long", time.Second, month)
	f.beat(short, long)
	assert.Equal(t, time.Hour, long.prolonged.Retention())
	// The short server goes on writing only the base until its next heartbeat.
	f.now = f.now.Add(40 * time.Minute)
	f.beat(short, long)
	now := f.now.Unix()
	for _, s := range []*server{short, long} {
		assert.Equal(t, month, s.layout.Retention())
		for _, slot := range []int64{now - 99*60, now - 20*60, now} {
			assert.False(t, s.layout.Complete(level.Minute, slot, slot+1), "%d s ago", now-slot)
		}
		assert.True(t, s.layout.Complete(level.Day, now+3600, now+month.Milliseconds()/1000))
	}
}

func TestARegistryThatWasLostIsNoticedAndWrittenAgain(t *testing.T) {
	f := newFleet(t)
	short, long := f.server("short", time.Second, time.Hour), f.server("long", time.Second, month)
	f.beat(short, long, short)
	assert.False(t, short.forgotten)
	before := short.roster.Layout

	f.redis.FlushAll()
	f.beat(short)
	assert.True(t, short.forgotten)
	assert.True(t, short.roster.Serves(&before), "with the other server's needs, and the gap")
}

func TestSettledWaitsOnlyForTheLiving(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	servers := []store.Server{{FlushedUntil: at(80), Deadline: at(100)}, {FlushedUntil: at(95), Deadline: at(110)}}
	for asked, want := range map[int64]int64{70: 70, 100: 80, 101: 95, 111: 111} {
		assert.Equal(t, at(want), membership.Settled(servers, at(asked)))
	}
}
