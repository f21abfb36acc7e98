package main

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/cmd/hitring/internal/server"
)

func (in *invocation) hit(query string) (status int) {
	status, _ = request(in.t, http.MethodPost, in.url()+"/v1/hits"+query, "", `{"key":"k"}`)
	return status
}

func (in *invocation) get(target string) string {
	_, reply := request(in.t, http.MethodGet, in.url()+target, "", "")
	return reply
}

func TestServeReachesOnlyItsNamedCounters(t *testing.T) {
	b := newBench(t)
	b.ok("hit", "k", "--name", "private")
	b.ok("hit", "k", "--name", "logins", "--resolution", "1m", "--retention", "1d")
	serve := b.start(nil, "serve", "--listen", "127.0.0.1:0", "--name", "pages", "--name", "logins,pages")
	for _, query := range []string{"", "?counter=pages", "?counter=logins"} {
		assert.Equal(t, http.StatusNoContent, serve.hit(query))
	}
	assert.Equal(t, http.StatusNotFound, serve.hit("?counter=private"))
	assert.Contains(t, serve.get("/v1/top?window=1h&counter=private"), "has no counter")
	assert.NotContains(t, serve.get("/v1/dashboard"), "private")
	assert.JSONEq(t, `{"counters":["logins","pages"],"default":"pages"}`, serve.get("/v1/counters"))
	assert.JSONEq(t, `{"count":2}`, serve.get("/v1/count?key=k&window=1d&counter=logins"))
	assert.Contains(t, serve.get("/metrics"), `hitring_accepted_hits_total{counter="logins"} 1`)
	serve.interrupt()
	stdout, _ := serve.exits(exitOK)
	assert.Contains(t, stdout, "counters pages, logins at")
	for name, want := range map[string]string{"pages": "2\n", "logins": "2\n", "private": "1\n"} {
		assert.Equal(t, want, b.ok("count", "k", "-w", "1h", "--name", name), name)
	}
}

func TestServeAllReachesWhatExistsAndCreatesNothing(t *testing.T) {
	b := newBench(t)
	serve := b.start(nil, "serve", "--listen", "127.0.0.1:0", "--all")
	assert.Equal(t, http.StatusBadRequest, serve.hit(""))
	assert.Equal(t, http.StatusBadRequest, serve.hit("?counter=a%7Bb"))
	assert.Equal(t, http.StatusNotFound, serve.hit("?counter=late"))
	assert.JSONEq(t, `{"counters":[]}`, serve.get("/v1/counters"))

	b.ok("hit", "k", "--name", "late", "--resolution", "1m", "--retention", "1d")
	assert.Contains(t, serve.get("/v1/dashboard"), `"name":"late"`)
	assert.Equal(t, http.StatusNoContent, serve.hit("?counter=late"))
	serve.interrupt()
	serve.exits(exitOK)
	assert.Equal(t, "2\n", b.ok("count", "k", "-w", "1d"))
}

func TestServeRefusesTooManyNames(t *testing.T) {
	args := []string{"serve"}
	for i := range server.MaxCounters + 1 {
		args = append(args, fmt.Sprint("--name=c", i))
	}
	assert.Contains(t, newBench(t).fails(exitUsage, args...), "at most 64 counters")
}

func TestTheFlagReplacesTheNamesInTheEnvironment(t *testing.T) {
	for _, tc := range []struct {
		variable string
		flags    []string
		want     []string
	}{
		{"", nil, []string{"default"}},
		{"a, b", nil, []string{"a", "b"}},
		{"a", []string{"--name", "b"}, []string{"b"}},
		{"", []string{"--name", "b"}, []string{"b"}},
	} {
		t.Setenv("HITRING_NAME", tc.variable)
		serve := start(t, nil, append([]string{"serve", "--listen", "127.0.0.1:0", "--json"}, tc.flags...)...)
		serve.url()
		serve.interrupt()
		stdout, _ := serve.exits(exitOK)
		require.Equal(t, tc.want, decode[serveReport](t, stdout).Names)
	}
}
