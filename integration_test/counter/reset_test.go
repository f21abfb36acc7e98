package counter_test

import (
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hitring/hitring/integration_test/harness"
)

func (s *counterSuite) TestResetSparesOnlyWhatOthersHaveNotFlushed() {
	c, other := s.server(s.manual(time.Hour)), s.server(s.manual(time.Hour))
	s.add(c, "k", 1)
	s.add(c, "bystander", 10)
	s.addAt(other, "k", 100, at(-3599))
	s.addAt(other, "k", 1000, at(2))
	s.flush(c, other)
	s.add(c, "k", 10_000)
	s.add(other, "k", 7)

	s.Require().NoError(c.Reset(s.ctx(), "k"))
	s.Zero(s.count(c, "k", time.Hour))
	s.EqualValues(10, s.total(c, time.Hour))
	s.flush(c, other)
	s.clock.Set(at(2))
	s.EqualValues(7, s.count(c, "k", time.Hour))
	s.EqualValues(17, s.total(c, time.Hour))
}

func (s *counterSuite) TestLateCopiesNeitherUndoNorRepeatAReset() {
	c, l := s.linkedServer(s.manual(time.Minute))
	s.add(c, "k", 5)
	l.set((*harness.Proxy).DropNextReply)
	s.awaitFlush(c)
	l.set((*harness.Proxy).DropNextReply)
	s.Require().NoError(c.Reset(s.ctx(), "k"))
	l.restore()
	s.add(c, "k", 2)
	s.flush(c)

	s.replay(l)
	s.EqualValues(2, s.count(s.server(s.manual(time.Minute)), "k", time.Minute))
}

func (s *counterSuite) TestTwoResetsAtOnceSwallowNoLaterHits() {
	writer := s.server(s.manual(time.Minute))
	s.add(writer, "k", 5)
	s.flush(writer)

	// Each reads the same five hits before either takes them away.
	var resets errgroup.Group
	var links [2]link
	for i := range links {
		c, l := s.linkedServer(s.manual(time.Minute))
		links[i] = l
		l.set((*harness.Proxy).HoldRequests)
		ctx := s.ctx()
		resets.Go(func() error { return c.Reset(ctx, "k") })
		s.awaitCaught(l)
	}
	s.add(writer, "k", 3)
	s.flush(writer)
	for _, l := range links {
		l.restore()
	}
	s.Require().NoError(resets.Wait())
	s.EqualValues(3, s.count(writer, "k", time.Minute))

	writer.Hit("k")
	s.flush(writer)
	s.EqualValues(4, s.count(writer, "k", time.Minute))
}

func (s *counterSuite) TestResetHoldsThroughRepairInEitherOrder() {
	for name, resetterFirst := range map[string]bool{"reset first": true, "hits first": false} {
		s.Run(name, func() {
			writer, resetter := s.server(s.manual(time.Minute)), s.server(s.manual(time.Minute))
			s.add(writer, "k", 5)
			s.flush(writer)
			s.Require().NoError(resetter.Reset(s.ctx(), "k"))
			s.add(writer, "k", 2)
			s.flush(writer)

			s.emptyRedis()
			if resetterFirst {
				s.flush(resetter)
			}
			s.flush(writer, resetter)
			s.EqualValues(2, s.count(writer, "k", time.Minute))
			s.EqualValues(2, s.total(resetter, time.Minute))
		})
	}
}
