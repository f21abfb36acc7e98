package cli_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

func send(t *testing.T, client *http.Client, method, url, body string) int {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	r.Close = true
	reply, err := client.Do(r)
	require.NoError(t, err)
	defer reply.Body.Close()
	return reply.StatusCode
}

func TestServeFindsOutWhatRedisIsOnceItIsBack(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) (seed *harness.Server, url string){
		"a Cluster": func(t *testing.T) (*harness.Server, string) {
			seed := harness.Cluster(t, 3, 0).Nodes()[0]
			return seed, "redis://" + seed.Addr()
		},
		"one server": func(t *testing.T) (*harness.Server, string) {
			seed := harness.Redis(t)
			return seed, "redis://" + seed.Addr()
		},
		"one server, under an ACL": func(t *testing.T) (*harness.Server, string) {
			seed := harness.Redis(t, "--user", "app", "on", ">s3cret", "~hitring:*", "+@read", "+@write", "+@scripting", "+time")
			return seed, "redis://app:s3cret@" + seed.Addr()
		},
		"database 2": func(t *testing.T) (*harness.Server, string) {
			seed := harness.Redis(t)
			return seed, "redis://" + seed.Addr() + "/2"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			seed, redisURL := start(t)
			seed.Kill()
			c := cli{t: t, url: redisURL}
			serve, addr := c.serve("--name", "api")
			url := "http://" + addr
			hitEveryShard := func() {
				keys := strings.Fields(distinctKeys(200))
				batch := `[{"key":"` + strings.Join(keys, `"},{"key":"`) + `"}]`
				require.Equal(t, http.StatusNoContent, send(t, http.DefaultClient, http.MethodPost, url+"/v1/hits", batch))
			}
			hitEveryShard()
			seed.Start()
			harness.Await(t, "serve to read every shard", func() error {
				if status := send(t, http.DefaultClient, http.MethodGet, url+"/v1/count?all=true&window=1h", ""); status != http.StatusOK {
					return fmt.Errorf("it answers %d", status)
				}
				return nil
			})
			hitEveryShard()
			serve.terminate()
			serve.exits(0)
			assert.Equal(t, "400", c.total())
		})
	}
}
