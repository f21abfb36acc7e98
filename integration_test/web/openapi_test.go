package web_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

func (s *service) spec() *openapi3.T {
	s.t.Helper()
	spec, err := openapi3.NewLoader().LoadFromData(s.get("/openapi.yaml").body)
	require.NoError(s.t, err)
	require.NoError(s.t, spec.Validate(s.t.Context()))
	return spec
}

// listed returns the names that an error gives after its lead.
func listed(t *testing.T, got reply, lead string) []string {
	t.Helper()
	var body struct{ Error string }
	require.NoError(t, json.Unmarshal(got.body, &body))
	_, list, found := strings.Cut(body.Error, lead)
	require.True(t, found, body.Error)
	if list == "none" {
		return nil
	}
	return strings.Split(list, ", ")
}

// The server's refusals list its paths, methods and parameters from its own tables.
func TestOpenAPINamesWhatTheServerTakes(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	paths := s.spec().Paths.Map()
	require.ElementsMatch(t, slices.Collect(maps.Keys(paths)), listed(t, s.get("/nowhere"), "the paths are "))
	for path, item := range paths {
		allowed := s.send(s.request(http.MethodDelete, path, "")).header.Get("Allow")
		methods := slices.Collect(maps.Keys(item.Operations()))
		if item.Get != nil {
			methods = append(methods, http.MethodHead)
		}
		require.ElementsMatch(t, methods, strings.Split(allowed, ", "), path)
		if item.Get == nil || !strings.HasPrefix(path, "/v1/") {
			continue
		}
		var names []string
		for _, p := range item.Get.Parameters {
			names = append(names, p.Value.Name)
		}
		require.ElementsMatch(t, names, listed(t, s.get(path+"?unknown=1"), "this path takes "), path)
	}
}

// contract checks exchanges against the description, and notes which of its
// responses have not been seen.
type contract struct {
	*service
	spec   *openapi3.T
	unseen map[string]bool
}

func newContract(s *service) *contract {
	c := &contract{service: s, spec: s.spec(), unseen: make(map[string]bool)}
	for path, item := range c.spec.Paths.Map() {
		for _, operation := range item.Operations() {
			for status := range operation.Responses.Map() {
				c.unseen[path+" "+status] = true
			}
		}
	}
	return c
}

func (c *contract) expect(status int, r *http.Request) {
	c.t.Helper()
	item := c.spec.Paths.Value(r.URL.Path)
	input := &openapi3filter.RequestValidationInput{
		Request: r,
		Route:   &routers.Route{Spec: c.spec, Path: r.URL.Path, PathItem: item, Method: r.Method, Operation: item.GetOperation(r.Method)},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
	}
	if status < http.StatusBadRequest {
		require.NoError(c.t, openapi3filter.ValidateRequest(c.t.Context(), input), r.URL)
	}
	got := c.send(r)
	require.Equal(c.t, status, got.status, "%s: %s", r.URL, got.body)
	require.NoError(c.t, openapi3filter.ValidateResponse(c.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: got.status, Header: got.header, Body: got.reader(),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	}), r.URL)
	delete(c.unseen, fmt.Sprint(r.URL.Path, " ", status))
	delete(c.unseen, fmt.Sprint(r.URL.Path, " ", status/100, "XX"))
}

func (c *contract) expectGet(status int, target string) {
	c.t.Helper()
	c.expect(status, c.request(http.MethodGet, target, ""))
}

func (c *contract) expectPost(status int, body string) {
	c.t.Helper()
	c.expect(status, c.request(http.MethodPost, "/v1/hits", body))
}

func TestResponsesMatchOpenAPI(t *testing.T) {
	t.Parallel()
	c := newContract(serve(t, "s3cret", "--retention", "1d", "--all"))
	const poll = "/v1/dashboard?key=k&window=5m"
	queries := []string{
		"/v1/count?key=k&window=1m", "/v1/series?all=true&window=5m&step=10s", "/v1/top?window=1h&n=5",
		"/v1/servers?", poll, "/v1/export?window=1h", "/v1/count?match=k&from=today&zone=UTC",
	}
	now := time.Now()
	c.expectPost(http.StatusNoContent, `{"key":"k"}`)
	c.expectPost(http.StatusNoContent, fmt.Sprintf(`[{"key":"k","n":2,"time":%d},{"key":"j","time":%q}]`, now.Unix(), now.Format(time.RFC3339)))
	c.expectPost(http.StatusBadRequest, `{"key":"k","n":null}`)
	c.expectPost(http.StatusRequestEntityTooLarge, "["+strings.Repeat(`{"key":"k"},`, 100_000)+`{"key":"k"}]`)
	encoded := c.request(http.MethodPost, "/v1/hits", `{"key":"k"}`)
	encoded.Header.Set("Content-Encoding", "br")
	c.expect(http.StatusUnsupportedMediaType, encoded)
	require.JSONEq(t, `{"count":3}`, string(c.get("/v1/count?key=k&window=1h").body))
	for _, target := range queries {
		c.expectGet(http.StatusOK, target)
		c.expectGet(http.StatusBadRequest, target+"&unknown=1")
		c.expectGet(http.StatusNotFound, target+"&counter=other")
	}
	c.expect(http.StatusNotFound, c.request(http.MethodPost, "/v1/hits?counter=other", `{"key":"k"}`))
	c.expectGet(http.StatusOK, "/v1/counters")
	c.expectGet(http.StatusBadRequest, "/v1/counters?unknown=1")
	c.expectGet(http.StatusOK, "/metrics")
	c.expectGet(http.StatusBadRequest, "/v1/series?key=k&window=1d&step=1s")
	c.expectGet(http.StatusBadRequest, "/v1/top?window=1m&n=10001")

	unused := c.expectLimits()

	tokenless := &contract{service: serve(t, ""), spec: c.spec, unseen: c.unseen}
	for path, item := range c.spec.Paths.Map() {
		for method, operation := range item.Operations() {
			anonymous := c.request(method, path, "")
			anonymous.Header.Del("Authorization")
			if operation.Security == nil || len(*operation.Security) > 0 {
				c.expect(http.StatusUnauthorized, anonymous)
			} else {
				c.expect(http.StatusOK, anonymous)
			}
			renamed := tokenless.request(method, path, "")
			renamed.Host = "site.example"
			tokenless.expect(http.StatusForbidden, renamed)
		}
	}

	c.redis.Kill()
	c.expectPost(http.StatusNoContent, `{"key":"k"}`)
	harness.Await(t, "the dashboard's shared refresh to run out", func() error {
		if c.get(poll).status == http.StatusOK {
			return errors.New("it still answers")
		}
		return nil
	})
	for _, target := range append(queries, "/v1/counters", "/readyz", "/healthz") {
		c.expectGet(http.StatusServiceUnavailable, target)
	}
	c.expect(http.StatusServiceUnavailable, c.post("/v1/allow", `{"key":"k","rules":"1/s","counter":"other"}`))
	c.expect(http.StatusServiceUnavailable, c.post("/v1/reset", `{"key":"k"}`))
	c.expect(http.StatusServiceUnavailable, c.post("/v1/adjust", unused))
	c.expectGet(http.StatusServiceUnavailable, "/v1/gate?rules=1/s&counter=other&token="+gateToken)
	// This takes a full memory, which the server's own tests arrange.
	require.Equal(t, []string{"/v1/hits 503"}, slices.Sorted(maps.Keys(c.unseen)))
}

// expectLimits returns an adjustment that has not been made.
func (c *contract) expectLimits() string {
	const ask = `{"key":"limited","rules":"100/1m, 200/calendar-hour","n":2}`
	adjustment := func(s *service, ask string) string {
		var decision struct{ Ticket string }
		require.NoError(c.t, json.Unmarshal(s.send(s.post("/v1/allow", ask)).body, &decision))
		return fmt.Sprintf(`{"ticket":%q,"n":1}`, decision.Ticket)
	}
	c.expect(http.StatusOK, c.post("/v1/allow", ask))
	c.expect(http.StatusOK, c.post("/v1/allow", "["+ask+`,{"key":"team","rules":"0/s"}]`))
	c.expect(http.StatusNotFound, c.post("/v1/allow", `{"key":"k","rules":"1/s","counter":"other"}`))
	made := adjustment(c.service, ask)
	c.expect(http.StatusNoContent, c.post("/v1/adjust", made))
	c.expect(http.StatusConflict, c.post("/v1/adjust", strings.Replace(made, `"n":1`, `"n":2`, 1)))
	c.expect(http.StatusGone, c.post("/v1/adjust", adjustment(serve(c.t, ""), ask)))
	c.expect(http.StatusNoContent, c.post("/v1/reset", `{"key":"limited"}`))
	c.expect(http.StatusNotFound, c.post("/v1/reset", `{"match":"k","counter":"other"}`))
	for _, path := range []string{"/v1/allow", "/v1/adjust", "/v1/reset"} {
		c.expect(http.StatusBadRequest, c.post(path, `{}`))
		encoded := c.post(path, ask)
		encoded.Header.Set("Content-Encoding", "br")
		c.expect(http.StatusUnsupportedMediaType, encoded)
		long := c.post(path, strings.Repeat(" ", 8<<20+1))
		long.Header.Set("Expect", "100-continue") // so the refusal does not race the upload
		c.expect(http.StatusRequestEntityTooLarge, long)
	}

	const gate = "/v1/gate?header=X-User&token=" + gateToken + "&rules=1/1h"
	c.expectGet(http.StatusNoContent, gate)
	c.expectGet(http.StatusTooManyRequests, gate)
	c.expectGet(http.StatusForbidden, gate+"&status=403")
	c.expectGet(http.StatusBadRequest, gate+"z")
	c.expectGet(http.StatusNotFound, gate+"&counter=other")

	narrow := &contract{service: serveOn(c.t, c.redis, ""), spec: c.spec, unseen: c.unseen}
	wide := serveOn(c.t, c.redis, "", "--name", "tokens")
	narrow.expect(http.StatusNotFound, narrow.post("/v1/adjust", adjustment(wide, `{"key":"k","rules":"9/1m","counter":"tokens"}`)))
	return adjustment(c.service, ask)
}
