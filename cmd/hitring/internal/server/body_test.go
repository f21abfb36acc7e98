package server

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

func packed(t *testing.T, text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, err := io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.String()
}

func TestABodyMayBeGzip(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	const hit = `{"key":"k"}`
	body := packed(t, hit)
	for _, tc := range []struct {
		coding, body string
		status       int
		cause        string
	}{
		{"br", hit, http.StatusUnsupportedMediaType, `"br"`},
		{"gzip, gzip", packed(t, body), http.StatusUnsupportedMediaType, "as gzip"},
		{"", body, http.StatusBadRequest, "send Content-Encoding: gzip"},
		{"gzip", hit, http.StatusBadRequest, "not gzip"},
		{"gzip", body[:len(body)-1], http.StatusBadRequest, "cut short"},
		{"gzip", packed(t, hit+strings.Repeat(" ", maxBodyBytes)), http.StatusRequestEntityTooLarge, "8 MiB"},
	} {
		w := f.do(http.MethodPost, "/v1/hits", tc.body, "Content-Encoding", tc.coding)
		requireRefusal(t, w, tc.status, tc.cause)
		require.Equal(t, tc.status == http.StatusUnsupportedMediaType, w.Header().Get("Accept-Encoding") == "gzip")
	}
	require.Zero(t, f.counter.Stats().Accepted)

	for coding, body := range map[string]string{"gzip": body, "X-GZIP": body, "identity": hit} {
		require.Equal(t, http.StatusNoContent, f.do(http.MethodPost, "/v1/hits", body, "Content-Encoding", coding).Code, coding)
	}
	require.EqualValues(t, 3, f.counter.Stats().Accepted)
}
