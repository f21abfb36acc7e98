package window_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

const day = 24 * time.Hour

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "5m": 5 * time.Minute, "1h": time.Hour, "7d": 7 * day, "2w": 14 * day,
		"1h30m": 90 * time.Minute, "1h 30m": 90 * time.Minute, "1.5h": 90 * time.Minute, "250ms": time.Second / 4,
		" 5 min\r\n": 5 * time.Minute, "5\u00a0Minutes": 5 * time.Minute, "1H": time.Hour, "2 days": 2 * day,
	} {
		got, err := window.Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestParseDoesNotGuess(t *testing.T) {
	for cause, texts := range map[string][]string{
		"without a unit":    {"60", "0", "1h30", "1 500s"},
		"minutes or months": {"1M", "1h 5M"},
		"such as 90s":       {"", " ", "m", "0s", "-5m", "1,5h", "1:30", "1mo", "1y", "1.2.3s", "1e3s", "999999999999d"},
	} {
		for _, text := range texts {
			_, err := window.Parse(text)
			assert.ErrorContains(t, err, cause, text)
		}
	}
}

func TestFormat(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0s", time.Second / 4: "250ms", 1500 * time.Millisecond: "1.5s", 90 * time.Second: "1m30s",
		time.Hour: "1h", time.Hour + time.Second: "1h1s", 7 * day: "7d", 36 * time.Hour: "1d12h",
	} {
		assert.Equal(t, want, window.Format(d))
	}
}

func TestParseReadsFormat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		want := time.Duration(1+random.Int64N(1<<random.IntN(40))) * time.Millisecond
		got, err := window.Parse(window.Format(want))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestStep(t *testing.T) {
	for _, c := range []struct{ span, resolution, want time.Duration }{
		{time.Second, time.Second, time.Second},
		{time.Minute, time.Second, time.Second},
		{61 * time.Second, time.Second, 2 * time.Second},
		{time.Hour, time.Second, time.Minute},
		{5 * time.Minute, time.Minute, time.Minute},
		{7 * day, time.Minute, 3 * time.Hour},
		{90 * day, time.Hour, 2 * day},
	} {
		assert.Equal(t, c.want, window.Step(c.span, c.resolution, 60), "%v", c.span)
	}
}
