package main

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHelpHasExamples(t *testing.T) {
	for _, command := range []string{"", "hit", "count", "series", "top", "list", "servers", "reset", "serve", "demo", "export", "watch", "allow", "check"} {
		for _, line := range []string{command + " --help", "help " + command} {
			var stdout, stderr output
			assert.Equal(t, exitOK, run(t.Context(), strings.Fields(line), nil, &stdout, &stderr), line)
			assert.Regexp(t, `Examples?:\s+hitring `+command, stdout.String(), line)
			assert.Empty(t, stderr.String(), line)
		}
	}
}

func TestVersion(t *testing.T) {
	stdout, _ := start(t, nil, "version").exits(exitOK)
	assert.Regexp(t, `^hitring \S+ go`, stdout)
	stdout, _ = start(t, nil, "version", "--json").exits(exitOK)
	assert.Equal(t, runtime.Version(), decode[versionReport](t, stdout).Go)
}

func TestBadUsageNamesItsCause(t *testing.T) {
	b := newBench(t)
	b.ok("hit", "a")
	for line, cause := range map[string]string{
		"frobnicate":                           "unexpected argument frobnicate",
		"hit":                                  "<key>",
		"hit a -":                              "not both",
		"hit a --name a{b}":                    "letters, digits",
		"hit a --name b --resolution 2s":       "a second, a minute or an hour",
		"hit a --name b --retention 401d":      "400 days",
		"count a --window 60":                  "without a unit",
		"count a --window 1M":                  "minutes or months",
		"count a --window 2h":                  "Retention",
		"count a --window 1.5s":                "Resolution",
		"series a --window 1m --step 5m":       "step",
		"top -n 0":                             "from 1",
		"top --watch --window 2h":              "Retention",
		"serve --listen 0.0.0.0:0":             "token",
		"serve --redis=":                       "--redis is empty",
		"serve --name a --name=":               "--name is empty",
		"count a --name a --name b":            "give --name once",
		"serve --read-token r":                 "another one that counts",
		"serve --read-token r --token r":       "another one that counts",
		"serve --listen-cert c":                "go together",
		"serve --listen-cert c --listen-key k": "server's certificate: open c",
		"hit a --name=":                        "--name is empty",
		"count a --window=":                    "--window is empty",
		"list --timeout=":                      "--timeout is empty",
		"count a --to today":                   "--to needs --from",
		"count a --from 1h --window 1m":        "not both",
		"count a --from 03/04/2027":            "--from: \"03/04/2027\" may have the day or the month first",
		"count a --from 2020-01-01":            "not inside Retention",
		"count a --from 2999-01-01":            "still to come",
		"count a --from 5m --to 10m":           "--to: ",
		"count a --zone IST":                   "--zone: ",
		"count a --match a -w 1m":              "not both",
		"count --match a":                      "needs --window or --from",
		"count --prefix {a}":                   "brace",
		"series --step fortnight":              "hour, day, week or month",
		"export --format xml":                  "csv or jsonl",
		"export --format csv --json":           "not both",
		"export --window 2h":                   "Retention",
		"watch":                                "--at-least",
		"watch --at-least 0":                   "1 or more",
		"watch --at-least 1 --window 2h":       "Retention",
		"reset":                                "<key> or --all",
		"reset a --all":                        "<key> or --all",
		"reset a --match a":                    "needs --all",
		"reset --all":                          "add --yes",
		"reset --all --yes --match=":           "--match is empty",
		"check --prefix {a}":                   "brace",
		"demo --for 1h":                        "at most 55m",
	} {
		assert.Contains(t, b.fails(exitUsage, strings.Fields(line)...), cause, line)
	}
	assert.Contains(t, b.fails(exitUsage, "count", ""), "1 to 1024 bytes", "an unset variable does not mean all keys")
}

func TestThereIsNoDefaultAddress(t *testing.T) {
	for _, line := range []string{"hit a", "count a", "series", "top", "list", "servers", "reset a", "export", "watch --at-least 1", "allow a --rules 1/s --on-outage admit", "check"} {
		_, stderr := start(t, nil, strings.Fields(line)...).exits(exitUsage)
		assert.Contains(t, stderr, "pass --redis redis://HOST:PORT, or set HITRING_REDIS_URL", line)
	}
}

func TestRedisAwayHasItsOwnExitCode(t *testing.T) {
	b := newBench(t)
	addr := b.Addr()
	b.SetError("LOADING Redis is loading the dataset in memory")
	for _, line := range []string{"hit a", "hit -", "count a", "series", "top --watch", "list", "servers", "reset a", "reset --all -y", "export", "watch --at-least 1", "check", "demo", "serve"} {
		assert.Contains(t, b.fails(exitUnavailable, strings.Fields(line)...), "Redis at "+addr+" is unavailable", line)
	}
}

func TestPasswordsAreNeverPrinted(t *testing.T) {
	b := newBench(t)
	b.RequireAuth("right")
	url := "redis://:hunter2@" + b.Addr()
	for _, c := range []struct {
		code int
		args []string
	}{
		{exitUnavailable, []string{"list", "--redis", url}},
		{exitUnavailable, []string{"serve", "--name", "a", "--redis", url}},
		{exitUsage, []string{"list", "--redis", url + "/x"}},
		{exitUsage, []string{"list", url}},
		{exitUsage, []string{"list", "redis://:a hunter2@" + b.Addr()}},
		{exitUsage, []string{"list", b.url + "?master_name=a&password=hunter2"}},
		{exitUsage, []string{"count", "--window", "redis://:hunter2hunter2hunter2hunter2hunter2@" + b.Addr()}},
		{exitUsage, []string{"count", "--redis", "redis://:right@" + b.Addr(), "--name", url}},
		{exitOK, []string{"serve", "--redis", url, "--token", "hunter2", "--help"}},
	} {
		stdout, stderr := start(t, nil, c.args...).exits(c.code)
		assert.NotContains(t, stdout+stderr, "hunter2")
	}
	assert.Contains(t, b.fails(exitUnavailable, "list"), "redis://USER:PASSWORD@HOST:PORT")
}

func TestEnvironment(t *testing.T) {
	t.Setenv("HITRING_REDIS_URL", "redis://:hunter2@")
	t.Setenv("HITRING_RETENTION", "")
	t.Setenv("HITRING_TOKEN", "hunter2")
	stdout, _ := start(t, nil, "serve", "--help").exits(exitOK)
	assert.NotContains(t, stdout, "hunter2")
	_, stderr := start(t, nil, "hit", "a").exits(exitUsage)
	assert.Contains(t, stderr, "names no host")
}
