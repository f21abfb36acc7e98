package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hitring/hitring/limit/internal/fleet"
	"github.com/hitring/hitring/store"
)

func TestANewcomerUsesSlackOnceOthersKnowOfItAndWhileItIsInTouch(t *testing.T) {
	var f fleet.Fleet
	beat := func(second int64) {
		seen := time.Unix(second, 0)
		f.SetRoster(store.Server{Seen: seen, Deadline: seen.Add(10 * time.Second), FlushInterval: time.Second}, store.Roster{Limiters: 3, LastSeen: seen})
	}
	servers := func(second int64) int64 { return f.SlackServers(second*1e9, second*1e9) }
	assert.EqualValues(t, 1, f.Limiters())
	beat(100)
	assert.EqualValues(t, 3, f.Limiters())
	assert.Zero(t, servers(103))
	beat(104)
	assert.EqualValues(t, 3, servers(104))
	assert.Zero(t, servers(108))
	beat(120)
	assert.Zero(t, servers(120), "the others took it for dead")
}
