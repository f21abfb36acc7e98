package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func (b *bench) refused(line string) string {
	b.t.Helper()
	stdout, stderr := b.start(nil, strings.Fields(line)...).exits(exitRefused)
	assert.Empty(b.t, stderr)
	return stdout
}

func TestAllowCountsOnlyWhatItAdmits(t *testing.T) {
	b := newBench(t)
	b.SetTime(time.Date(2027, 2, 20, 0, 0, 0, 0, time.UTC))
	const ask = "allow job --rules 100/1h --rules 5/calendar-month "
	assert.Empty(t, b.line(ask+"--cost 3"))
	assert.Regexp(t, `^Refused by 5/calendar-month. Try again in (9d|8d23h59m\d+s).\n$`, b.refused(ask+"-n 3"))
	assert.JSONEq(t, `{"name":"default","key":"job","allowed":true,"degraded":false,"rule":"5/calendar-month","remaining":2,
		"retry_after_seconds":0,"reset_at":"2027-03-01T00:00:00Z"}`, b.line(ask+"-n 0 --json"))
	b.line(ask + "-n 2")
	assert.Contains(t, b.refused(ask+"--max-wait 1h --json"), `"allowed":false`)
	assert.Contains(t, b.refused("allow job --rules 0/1h --wait"), "Refused by 0/")
	assert.Equal(t, "5\n", b.line("count job --window 31d"))
	assert.JSONEq(t, `{"name":"default","servers":[]}`, b.line("servers --json"))
}

func TestAllowWaitsForRoom(t *testing.T) {
	b := newBench(t)
	began := time.Now()
	b.line("allow job --rules 1/2s")
	b.line("allow job --rules 1/2s --wait")
	assert.Greater(t, time.Since(began), 1900*time.Millisecond)
	assert.Equal(t, "2\n", b.line("count job --window 1h"))
}

func TestAllowCreatesACounterThatServesItsRules(t *testing.T) {
	b := newBench(t)
	for rules, retention := range map[string]string{
		"1/s": "1h", "1/90m": "2h", "1/30d": "30d", "1/calendar-hour@Australia/Lord_Howe": "2h",
		"1/calendar-day@America/New_York": "2d", "1/calendar-week@Europe/Paris": "8d", "1/calendar-month@Europe/Paris": "32d",
	} {
		name := strings.ReplaceAll(rules, "@", ":")
		b.ok("allow", "job", "--name", name, "--rules", rules)
		assert.Regexp(t, name+" +1s +"+retention+"\n", b.ok("list"))
	}
}

func TestAllowChangesRetentionOnlyWhenTold(t *testing.T) {
	b := newBench(t)
	b.line("hit a --resolution 1m --retention 3d")
	b.line("allow job --rules 9/1h")
	_, stderr := b.start(nil, "allow", "job", "--rules=9/1h", "--retention=30d").exits(exitOK)
	assert.Contains(t, stderr, "keeps its resolution")
	assert.Contains(t, b.fails(exitUsage, "allow", "job", "--rules=9/7d"), "--retention 7d")
	assert.Regexp(t, "default +1m +3d\n", b.ok("list"))

	_, stderr = b.start(nil, "allow", "job", "--rules=3/7d", "--retention=7d").exits(exitOK)
	assert.Contains(t, stderr, "from 3d to 7d")
	b.refused("allow job --rules=3/7d --retention=7d")
	assert.Regexp(t, "default +1m +7d\n", b.ok("list"))
}

func TestAllowFailsWithoutRedisUnlessToldToAdmit(t *testing.T) {
	b := newBench(t)
	b.SetError("LOADING Redis is loading the dataset in memory")
	b.fails(exitUnavailable, "allow", "job", "--rules=1/s", "--wait")
	stdout, stderr := b.start(nil, "allow", "job", "--rules=1/s", "--on-outage=admit", "--json").exits(exitOK)
	assert.Contains(t, stdout, `"allowed":true,"degraded":true`)
	assert.Contains(t, stderr, "admitting without a limit")
	b.fails(exitUsage, "allow", "", "--rules=1/s", "--on-outage=admit")
	b.fails(exitUnavailable, "allow", "job", "--rules=0/s", "--on-outage=admit")

	b.SetError("")
	b.RequireAuth("secret")
	b.fails(exitUnavailable, "allow", "job", "--rules=1/s", "--on-outage=admit")
}

func TestAllowNamesBadInput(t *testing.T) {
	b := newBench(t)
	b.ok("hit", "a")
	for flags, cause := range map[string]string{
		"": "--rules", "--rules=": "--rules", "--rules 5/1M": "--rules", "--rules 5/s --cost=-1": "negative", "--rules 5/s -n 6": "never fit",
		"--rules 5/500d": "400 days", "--rules 5/500d --name new": "400 days", "--rules 5/s --on-outage share": "--on-outage",
	} {
		assert.Contains(t, b.fails(exitUsage, strings.Fields("allow job "+flags)...), cause, flags)
	}
}
