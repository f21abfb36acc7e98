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
		"/v1/servers?", poll,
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

	tokenless := &contract{service: serve(t, ""), spec: c.spec, unseen: c.unseen}
	for path, item := range c.spec.Paths.Map() {
		for method, operation := range item.Operations() {
			anonymous := c.request(method, path, "")
			anonymous.Header.Del("Authorization")
			if operation.Security == nil {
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
	// This takes a full memory, which the server's own tests arrange.
	require.Equal(t, []string{"/v1/hits 503"}, slices.Sorted(maps.Keys(c.unseen)))
}
