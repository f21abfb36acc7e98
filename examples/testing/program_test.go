package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hitring/hitring/examples/internal/program"
)

func TestMain(m *testing.M) { program.Main(m, main) }

func TestTheFourthRunIsRefused(t *testing.T) {
	rdb := program.Redis(t)
	for range 3 {
		assert.Equal(t, "sent a code to user-1\n", program.Start(t, rdb, program.Options{}).Wait(0))
	}
	fourth := program.Start(t, rdb, program.Options{})
	assert.Empty(t, fourth.Wait(1))
	assert.Contains(t, fourth.Stderr(), "too many codes")
}
