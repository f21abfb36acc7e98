package fleet_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

// The steps share one fleet, because starting it takes longer than most of them.
func TestComposeFleet(t *testing.T) {
	f := startFleet(t)
	cutOff, connected := f.apps[0], f.apps[1:]
	container, network := f.container(cutOff.service), f.project+"_back"
	var total int64

	t.Log("an app is not root, listens on loopback only, and wants its token")
	require.Equal(t, "65532:65532", f.must("docker", "inspect", "--format", "{{.Config.User}}", container))
	require.Equal(t, "8080/tcp -> "+cutOff.addr, f.must("docker", "port", container))
	require.Empty(t, f.must("docker", "port", f.container("redis")))
	require.ErrorContains(t, app{addr: cutOff.addr, token: "wrong"}.hit(t.Context(), 1), "401")

	t.Log("all three count into one name")
	total += f.hit(f.apps[:]...)
	f.awaitCount(total, f.apps[:]...)

	t.Log("one is cut off from Redis for 30 s, and keeps counting")
	f.must("docker", "network", "disconnect", network, container)
	var held int64
	for began := time.Now(); time.Since(began) < 30*time.Second; time.Sleep(100 * time.Millisecond) {
		held += f.hit(cutOff)
		total += f.hit(connected...)
	}
	f.awaitCount(total, connected...)
	_, err := cutOff.count(t.Context())
	require.ErrorContains(t, err, "503", "it must not pass off its own hits as the count")

	t.Log("it rejoins, and all three read the exact total")
	f.must("docker", "network", "connect", network, container)
	total += held
	f.awaitCount(total, f.apps[:]...)

	t.Log("an app that is stopped flushes first")
	total += f.hit(cutOff)
	f.must("docker", "stop", container)
	f.awaitCount(total, connected...)
	t.Logf("%d hits, %d of them held through the outage", total, held)
}

// hit sends some hits to each app, and returns their sum.
func (f *fleet) hit(apps ...app) (sum int64) {
	f.t.Helper()
	for i, a := range apps {
		n := int64(i + 1)
		require.NoError(f.t, a.hit(f.t.Context(), n))
		sum += n
	}
	return sum
}

// awaitCount waits for each app's count to rise to want, which it must never pass.
func (f *fleet) awaitCount(want int64, apps ...app) {
	f.t.Helper()
	for _, a := range apps {
		harness.Await(f.t, a.service+" to read the total", func() error {
			n, err := a.count(f.t.Context())
			require.LessOrEqual(f.t, n, want, a.service)
			if err == nil && n < want {
				return fmt.Errorf("it reads %d of %d", n, want)
			}
			return err
		})
	}
}
