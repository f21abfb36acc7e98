package counter_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/suite"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

// neighbour names the counter that keeps a client busy. Decisions on a test's own
// counter would change its totals, and flush what the test wants unflushed.
const neighbour = "neighbour"

func TestCounterUnderStrain(t *testing.T) {
	t.Parallel()
	strained := func(t *testing.T, b backend) *counterSuite {
		return &counterSuite{backend: b, network: harness.NewNetwork(t, harness.StrainRoundTrip)}
	}
	if harness.Full() {
		onEachBackend(t, func(t *testing.T, b backend) { suite.Run(t, strained(t, b)) })
		return
	}
	s := strained(t, startRedis(t))
	s.SetS(s)
	for name, test := range map[string]func(){
		"a lost reply":      s.TestFlushWhoseReplyIsLostCountsOnce,
		"a flush in flight": s.TestCountIsWholeWhileAFlushIsInFlight,
		"Close":             s.TestCloseFlushesAndThenRefuses,
		"Estimate":          s.TestEstimateHasOwnHitsAtOnceAndOnce,
		"Reset":             s.TestResetSparesOnlyWhatOthersHaveNotFlushed,
		"Top":               s.TestTopFindsAKeyThatLeadsOnNoServer,
	} {
		t.Run(name, func(t *testing.T) {
			s.SetT(t)
			s.SetupTest()
			test()
		})
	}
}

// distant puts a new client on the suite's network, if it runs under strain.
func (s *counterSuite) distant(rdb redis.UniversalClient) redis.UniversalClient {
	if s.network == nil {
		return rdb
	}
	return s.network.Attach(rdb)
}

// keepBusy makes exact decisions through a client, if the suite runs under strain.
func (s *counterSuite) keepBusy(rdb redis.UniversalClient) {
	if s.network != nil {
		harness.KeepBusy(s.T(), s.serverOn(rdb, aggregator.Config{Name: neighbour, Retention: time.Minute}), 4)
	}
}
