package aggregator_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

func TestABadConfigNamesItsField(t *testing.T) {
	w := newWorld()
	defer w.close()
	for want, cfg := range map[string]aggregator.Config{
		`name ""`:               {},
		"Resolution is 5s":      {Name: "a", Resolution: 5 * time.Second},
		"Retention is -1h":      {Name: "a", Retention: -time.Hour},
		"Retention is 9601h":    {Name: "a", Retention: 9601 * time.Hour},
		"a multiple of 15m":     {Name: "a", Retention: 72*time.Hour + time.Minute},
		"has a brace":           {Name: "a", Prefix: "{shop}:"},
		"Retention is 1m30s":    {Name: "a", Retention: 90 * time.Second, Resolution: time.Minute},
		"FlushInterval is 50ns": {Name: "a", FlushInterval: 50},
		"MaxMemory is 64,":      {Name: "a", MaxMemory: 64},
	} {
		c, err := aggregator.New(w.rdb, cfg)
		require.ErrorIs(t, err, aggregator.ErrInvalid)
		require.ErrorContains(t, err, want)
		require.Nil(t, c)
	}
}
