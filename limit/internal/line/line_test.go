package line_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hitring/hitring/limit/internal/line"
)

func hourEach(weight int64) time.Duration { return time.Duration(weight-1) * time.Hour }

func TestTurnsComeInOrderAndHandOnTheirState(t *testing.T) {
	var lines line.Lines[string, int]
	join := func(name string) *line.Place[int] { return lines.Join(name, 1, time.Time{}, hourEach) }
	first, second, third := join("a"), join("a"), join("a")
	assert.True(t, <-first.Turn)
	assert.True(t, <-join("b").Turn)
	*first.State() = 7
	second.Leave()
	assert.Empty(t, third.Turn)
	first.Leave()
	assert.True(t, <-third.Turn)
	assert.Equal(t, 7, *third.State())
	third.Leave()
	assert.Zero(t, *join("a").State(), "an empty line is forgotten")
}

func TestADeadlineThatCannotBeMetIsSentAway(t *testing.T) {
	var lines line.Lines[string, int]
	deadline := time.Now().Add(90 * time.Minute)
	first, second := lines.Join("a", 1, deadline, hourEach), lines.Join("a", 1, deadline, hourEach)
	assert.False(t, <-lines.Join("a", 1, deadline, hourEach).Turn)
	assert.Empty(t, second.Turn)
	first.Postpone(deadline.Add(time.Second))
	assert.False(t, <-second.Turn)
}
