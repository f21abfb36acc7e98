package counter_test

import (
	"fmt"
	"os"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

func (s *counterSuite) open() *aggregator.Counter {
	s.T().Helper()
	c, err := aggregator.Open(s.ctx(), s.client(), s.name)
	s.Require().NoError(err)
	closeAtEnd(s.T(), c)
	return c
}

func (s *counterSuite) servers(c *aggregator.Counter) []aggregator.Server {
	s.T().Helper()
	servers, err := c.Servers(s.ctx())
	s.Require().NoError(err)
	return servers
}

func (s *counterSuite) TestServersListsWritersUntilTheyClose() {
	first, second := s.server(s.manual(time.Hour)), s.server(s.manual(time.Minute))
	s.flush(first, second)
	s.clock.Set(at(7))
	servers := s.servers(first)
	s.Require().Len(servers, 2)
	s.NotEqual(servers[0].ID, servers[1].ID)
	s.NotEqual(servers[0].Self, servers[1].Self)
	host, err := os.Hostname()
	s.Require().NoError(err)
	for _, got := range servers {
		want := aggregator.Server{
			ID: got.ID, Host: fmt.Sprintf("%s:%d", host, os.Getpid()), Self: got.Self, Live: true,
			Seen: got.Seen, Flushed: got.Flushed, Lag: at(7).Sub(got.Flushed), FlushInterval: never, Retention: time.Minute,
		}
		if got.Self {
			want.Retention = time.Hour
		}
		s.Equal(want, got)
		s.WithinRange(got.Seen, at(0), at(7))
		s.WithinRange(got.Flushed, at(0), got.Seen)
	}

	s.Require().NoError(second.Close(s.ctx()))
	servers = s.servers(first)
	s.Require().Len(servers, 1)
	s.True(servers[0].Self)
}

func (s *counterSuite) TestAnotherResolutionIsRefusedAndSplitsNothing() {
	cfg := s.manual(time.Hour)
	right := s.server(cfg)
	s.add(right, "k", 5)
	s.flush(right)
	keys := len(s.ttls())

	cfg.Resolution = time.Minute
	wrong := s.server(cfg)
	wrong.Hit("k") // may come before it knows
	for name, call := range callsToRedis(wrong) {
		err := call(s.ctx())
		s.Require().ErrorIs(err, aggregator.ErrInvalid, name)
		s.Require().ErrorContains(err, "Resolution of 1s", name)
	}
	s.Require().ErrorIs(wrong.Add("k", 1), aggregator.ErrInvalid)
	s.Zero(wrong.Stats().Stored)
	s.EqualValues(5, s.count(right, "k", time.Hour))
	s.Len(s.servers(right), 1)
	s.Len(s.ttls(), keys)
}

func (s *counterSuite) TestListShowsEachCounterByName() {
	rdb := s.distant(s.backend.connect(s.T(), nil)) // with no neighbour to be listed
	infos, err := aggregator.List(s.ctx(), rdb)
	s.Require().NoError(err)
	s.Empty(infos)

	want := []aggregator.Info{
		{Name: "api/requests", Resolution: time.Second, Retention: time.Hour},
		{Name: "api/requests:errors", Resolution: time.Minute, Retention: 24 * time.Hour},
		{Name: "usage", Resolution: time.Hour, Retention: 32 * 24 * time.Hour},
	}
	for i, info := range want {
		c := s.serverOn(rdb, aggregator.Config{Name: info.Name, Resolution: info.Resolution, Retention: info.Retention})
		s.add(c, "k", int64(i+1))
		s.EqualValues(i+1, s.count(c, "k", info.Retention), "counters share nothing")
		s.Require().NoError(c.Close(s.ctx()))
	}
	infos, err = aggregator.List(s.ctx(), rdb)
	s.Require().NoError(err)
	s.Equal(want, infos)
}

func (s *counterSuite) TestOpenTakesItsSettingsFromRedis() {
	s.Require().ErrorIs(errOf(aggregator.Open(s.ctx(), s.client(), s.name)), aggregator.ErrNotFound)
	s.Require().ErrorIs(errOf(aggregator.Open(s.ctx(), s.client(), "{bad}")), aggregator.ErrInvalid)
	s.Empty(s.ttls(), "looking creates nothing")

	writer := s.server(aggregator.Config{Resolution: time.Minute, Retention: 3 * time.Hour})
	s.add(writer, "k", 9)
	s.flush(writer)
	reader := s.open()
	s.Equal(aggregator.Info{Name: s.name, Resolution: time.Minute, Retention: 3 * time.Hour}, reader.Info())
	s.EqualValues(9, s.count(reader, "k", 3*time.Hour))
}

func (s *counterSuite) TestReaderIsNoServerUntilItWrites() {
	writer, ctx := s.server(aggregator.Config{}), s.ctx()
	s.flush(writer)
	reader := s.open()
	for name, query := range windowQueries(reader, time.Minute) {
		s.Require().NoError(query(ctx), name)
	}
	s.flush(reader)
	s.Len(s.servers(reader), 1)

	reader.Hit("k")
	s.eventually(func(t *assert.CollectT) {
		servers, err := writer.Servers(ctx)
		require.NoError(t, err)
		assert.Len(t, servers, 2)
	})
}
