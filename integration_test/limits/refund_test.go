package limits

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/limit"
)

// Whether the excess is an error is left open here: it must not change the count.
func TestRefundGivesBackNoHitTwice(t *testing.T) {
	t.Parallel()
	admitSix := func(f *fleet) { require.True(f.t, f.allow(0, key, 6).Allowed) }
	resetOn := func(server int) func(*fleet, limit.Decision) {
		return func(f *fleet, four limit.Decision) {
			require.NoError(f.t, f.servers[server].counter.Reset(f.t.Context(), key))
			admitSix(f)
			_ = f.servers[0].Refund(four, 4)
		}
	}
	onEachBackend(t, func(t *testing.T, b backend) {
		for name, afterFour := range map[string]func(*fleet, limit.Decision){
			"twice": func(f *fleet, four limit.Decision) {
				admitSix(f)
				require.NoError(f.t, f.servers[0].Refund(four, 4))
				f.flush()
				_ = f.servers[0].Refund(four, 4)
			},
			"in parts": func(f *fleet, four limit.Decision) {
				admitSix(f)
				require.NoError(f.t, f.servers[0].Refund(four, 1))
				require.NoError(f.t, f.servers[0].Refund(four, 3))
				_ = f.servers[0].Refund(four, 1)
			},
			"from copies at once": func(f *fleet, four limit.Decision) {
				admitSix(f)
				var refunds sync.WaitGroup
				for _, copied := range []limit.Decision{four, four, four} {
					refunds.Go(func() { _ = f.servers[0].Refund(copied, 4) })
				}
				refunds.Wait()
			},
			"after a Reset":                   resetOn(0),
			"after a Reset on another server": resetOn(1),
		} {
			t.Run(name, func(t *testing.T) {
				f := newFleet(t, b, 2, perMinute(10))
				four := f.allow(0, key, 4)
				require.True(t, four.Allowed)
				afterFour(f, four)
				f.flush()
				for i := range f.servers {
					require.EqualValues(t, 6, f.count(i), "on server %d", i)
				}
			})
		}
	})
}
