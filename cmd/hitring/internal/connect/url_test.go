package connect

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parse(t *testing.T, url string) *Target {
	t.Helper()
	target, err := Parse(Config{URL: url, Timeout: time.Second})
	require.NoError(t, err)
	return target
}

func TestSingle(t *testing.T) {
	target := parse(t, " rediss://app:p%40s%2Fs@db.invalid/2?read_timeout=9s\r\n")
	assert.Equal(t, "db.invalid:6379", target.String())
	o := target.single
	assert.Equal(t, []any{"app", "p@s/s", 2, "db.invalid"}, []any{o.Username, o.Password, o.DB, o.TLSConfig.ServerName})
	assert.Equal(t, []time.Duration{time.Second, 9 * time.Second}, []time.Duration{o.DialTimeout, o.ReadTimeout})
	assert.Equal(t, "/run/redis@1.sock", parse(t, "unix:///run/redis@1.sock").String())
}

func TestCluster(t *testing.T) {
	assert.Equal(t, []string{"a.invalid:1"}, parse(t, "redis://a.invalid:1/0?cluster=true").cluster.Addrs)
	assert.Equal(t, []string{"a.invalid:1", "b.invalid:2"}, parse(t, "redis://a.invalid:1?addr=b.invalid:2").cluster.Addrs)
}

func TestSentinelCredentials(t *testing.T) {
	o := parse(t, "redis://app:both@a.invalid:1?master_name=m&addr=b.invalid:2").sentinel
	assert.Equal(t, []string{"a.invalid:1", "b.invalid:2"}, o.SentinelAddrs)
	assert.Equal(t, []string{"app", "both", "app", "both"}, []string{o.SentinelUsername, o.SentinelPassword, o.Username, o.Password})
	o = parse(t, "redis://:watch@a.invalid:1?master_name=m&username=app&password=d%26ta").sentinel
	assert.Equal(t, []string{"", "watch", "app", "d&ta"}, []string{o.SentinelUsername, o.SentinelPassword, o.Username, o.Password})
}

func TestErrorsNameTheCauseAndNotThePassword(t *testing.T) {
	for url, cause := range map[string]string{
		"db.invalid:6379":                                  "must start with redis://",
		"app:hunter2@db.invalid":                           "must start with redis://",
		"redis://":                                         "names no host",
		"redis://:hunter2@:6379":                           "names no host",
		"redis://app:hunter2":                              "malformed",
		"redis://:hunter2/x@db.invalid":                    "percent-encoded",
		"redis://app:1/hunter2@db.invalid":                 "percent-encoded",
		"redis://app:1?hunter2@db.invalid":                 "percent-encoded",
		"redis://app:1#hunter2@db.invalid":                 "percent-encoded",
		"redis://:hunter2%zz@db.invalid":                   "percent-encoded",
		"redis://:hunter2@db.invalid/x":                    "database number",
		"redis://:hunter2@db.invalid?colour=red":           "colour",
		"redis://:hunter2@db.invalid?cluster=maybe":        "true nor false",
		"redis://:hunter2@db.invalid/1?cluster=true":       "database 0",
		"redis://a.invalid,b.invalid:1":                    "addr=",
		"redis://a.invalid?master_name=":                   "master_name is empty",
		"redis://a.invalid?master_name=m&route_randomly=1": "uses the primary",
		"redis://a.invalid?password=hunter2":               "only with master_name",

		"redis://a.invalid?master_name=m&password=a&hunter2": "%26",
		"redis://a.invalid?master_name=m&password=a;hunter2": "percent-encoded",
	} {
		_, err := Parse(Config{URL: url})
		require.ErrorContains(t, err, cause, url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTLSFileErrors(t *testing.T) {
	for cause, cfg := range map[string]Config{
		"rediss://":          {URL: "redis://db.invalid", TLS: TLSFiles{CA: "tls.go"}},
		"no PEM certificate": {URL: "rediss://db.invalid", TLS: TLSFiles{CA: "tls.go"}},
		"missing.pem":        {URL: "rediss://db.invalid", TLS: TLSFiles{CA: "missing.pem"}},
		"go together":        {URL: "rediss://db.invalid", TLS: TLSFiles{Cert: "tls.go"}},
	} {
		_, err := Parse(cfg)
		assert.ErrorContains(t, err, cause)
	}
}
