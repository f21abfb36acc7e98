package main

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// url waits for the address that serve or demo prints.
func (in *invocation) url() string {
	in.t.Helper()
	in.await(&in.stdout, "http://")
	return regexp.MustCompile(`http://[\d.:]+`).FindString(in.stdout.String())
}

func request(t *testing.T, method, url, token, body string) (status int, reply string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	req.Close = true
	req.Header.Set("Content-Type", "application/json")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(data)
}

func post(t *testing.T, url, token string) {
	t.Helper()
	status, reply := request(t, http.MethodPost, url+"/v1/hits", token, `{"key":"a","n":3}`)
	require.Less(t, status, http.StatusMultipleChoices, reply)
}

func TestServeOnAnEmbeddedRedis(t *testing.T) {
	t.Parallel()
	const token = "a-token-that-is-long-enough"
	serve := start(t, nil, "serve", "--listen", "127.0.0.1:0", "--token", token)
	post(t, serve.url(), token)
	_, reply := request(t, http.MethodGet, serve.url()+"/v1/count?key=a&window=1h", token, "")
	assert.JSONEq(t, `{"count":3}`, reply)
	status, _ := request(t, http.MethodGet, serve.url()+"/v1/count?key=a&window=1h", "", "")
	assert.Equal(t, http.StatusUnauthorized, status)
	serve.interrupt()
	stdout, stderr := serve.exits(exitOK)
	assert.Contains(t, stdout, "counter default")
	assert.Contains(t, stdout, "the counts end with this process")
	assert.NotContains(t, stdout+stderr, token)
}

// No run here has a token, so none can get as far as to listen.
func TestServeCountsAloneForOtherMachinesOnlyIfAsked(t *testing.T) {
	b := newBench(t)
	for _, listen := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		_, stderr := start(t, nil, "serve", "--listen", listen).exits(exitUsage)
		assert.Contains(t, stderr, "HITRING_REDIS_URL, or pass --embedded")
		_, stderr = start(t, nil, "serve", "--listen", listen, "--embedded").exits(exitUsage)
		assert.Contains(t, stderr, "needs a token")
	}
	assert.Contains(t, b.fails(exitUsage, "serve", "--embedded"), "give only one")
}

func TestServeTakesTheOnlyCounterAndFlushes(t *testing.T) {
	b := newBench(t)
	b.ok("hit", "a", "--name", "api", "--resolution", "1m", "--retention", "1d")
	serve := b.start(nil, "serve", "--listen", "127.0.0.1:0", "--json")
	require.Eventually(t, func() bool { return strings.Contains(b.ok("servers"), "live") }, patience, 10*time.Millisecond)
	post(t, serve.url(), "")
	serve.interrupt()
	stdout, _ := serve.exits(exitOK)
	assert.Equal(t, serveReport{Name: "api", Names: []string{"api"}, URL: serve.url()}, decode[serveReport](t, stdout))
	assert.Equal(t, "4\n", b.ok("count", "a", "-w", "1d"))
}

func TestServeWithANameStartsWhileRedisIsAway(t *testing.T) {
	b := newBench(t)
	b.SetError("ERR away")
	serve := b.start(nil, "serve", "--listen", "127.0.0.1:0", "--name", "api", "--grace", "1m")
	post(t, serve.url(), "")
	b.SetError("")
	serve.interrupt()
	stdout, stderr := serve.exits(exitOK)
	assert.NotContains(t, stdout, "embedded")
	assert.Contains(t, stderr, "starting without Redis")
	assert.Equal(t, "3\n", b.ok("count", "a", "-w", "1h"))
}

func TestDemoShowsItsServersAndADashboard(t *testing.T) {
	t.Parallel()
	demo := start(t, nil, "demo", "--for", "10m")
	status, _ := request(t, http.MethodGet, demo.url(), "", "")
	assert.Equal(t, http.StatusOK, status)
	post(t, demo.url(), "")
	demo.await(&demo.stdout, "server 3")
	demo.interrupt()
	stdout, _ := demo.exits(exitOK)
	assert.NotContains(t, stdout, "\x1b")
	totals := regexp.MustCompile(`hits sent +([1-9]\d*)\nhits counted +(\d+)\nRedis round trips +[1-9]`).FindStringSubmatch(stdout)
	require.NotNil(t, totals, stdout)
	assert.Equal(t, totals[1], totals[2])
}

func TestDemoEndsByItself(t *testing.T) {
	b := newBench(t)
	stdout, _ := b.start(nil, "demo", "--for", "300ms", "--json").exits(exitOK)
	r := decode[demoReport](t, stdout)
	assert.Equal(t, decimal(r.Sent)+"\n", b.ok("count", "--name", r.Name, "-w", "1h"))
}

func TestDemoFailsIfTheCountIsOff(t *testing.T) {
	b := newBench(t)
	demo := b.start(nil, "demo", "--for", "10m")
	demo.url()
	b.ok("hit", "stray", "--name", regexp.MustCompile(`demo-\w+`).FindString(demo.stdout.String()))
	demo.interrupt()
	_, stderr := demo.exits(exitFailure)
	assert.Regexp(t, `sent \d+ hits? and counted \d+`, stderr)
}

func TestBadLimitFlagsNameTheirCause(t *testing.T) {
	for line, cause := range map[string]string{
		"serve --on-outage open":           "share, admit or deny",
		"serve --ticket-life 2d":           "at most 1d",
		"serve --gate-token g":             "another one that counts",
		"serve --token t --gate-token t":   "must differ",
		"serve --token t --gate-token a+b": "goes in a URL",
	} {
		_, stderr := start(t, nil, strings.Fields(line)...).exits(exitUsage)
		assert.Contains(t, stderr, cause, line)
	}
}
