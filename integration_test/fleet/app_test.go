package fleet_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/hitring/hitring/integration_test/harness"
)

// app is one server's HTTP API, at its published port.
type app struct {
	service, addr, token string
}

func (a app) hit(ctx context.Context, n int64) error {
	_, err := a.call(ctx, http.MethodPost, "/v1/hits", fmt.Sprintf(`{"key":"k","n":%d}`, n))
	return err
}

func (a app) count(ctx context.Context) (int64, error) {
	body, err := a.call(ctx, http.MethodGet, "/v1/count?key=k&window=1h", "")
	if err != nil {
		return 0, err
	}
	var reply struct{ Count int64 }
	err = json.Unmarshal(body, &reply)
	return reply.Count, err
}

func (a app) call(ctx context.Context, method, path, body string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, "http://"+a.addr+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+a.token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s answered %s: %s", a.service, resp.Status, reply)
	}
	return reply, err
}
