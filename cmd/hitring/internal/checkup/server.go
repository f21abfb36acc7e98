package checkup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// leastMajor is the oldest version of Redis that hitring is tested on.
const leastMajor = 7

const allowInfo = "Run ACL SETUSER USER +info, or ask whoever runs this Redis."

// server has the fields of INFO, the setting "save", and "version" from HELLO. It
// lacks whichever of them Redis keeps to itself.
type server map[string]string

// describe ignores errors, since a proxy may even hang up on these commands.
func describe(ctx context.Context, rdb redis.UniversalClient) server {
	hello := redis.NewMapStringInterfaceCmd(ctx, "hello")
	_ = rdb.Process(ctx, hello) // hello has the error
	info, save := rdb.Info(ctx), rdb.ConfigGet(ctx, "save")
	s := make(server)
	for line := range strings.Lines(info.Val()) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			s[name] = value
		}
	}
	maps.Copy(s, save.Val())
	s["version"], _ = hello.Val()["version"].(string)
	return s
}

func (s server) version() Finding {
	version := cmp.Or(s["version"], s["redis_version"])
	first, _, _ := strings.Cut(version, ".")
	switch major, err := strconv.Atoi(first); {
	case err != nil:
		return Finding{"version", Unknown, "Redis does not tell", fmt.Sprintf("Make sure that it is %d.0 or later.", leastMajor)}
	case major < leastMajor:
		return Finding{"version", Failed, version, fmt.Sprintf("Upgrade to Redis %d.0 or later.", leastMajor)}
	}
	return Finding{"version", OK, version, ""}
}

func (s server) eviction() Finding {
	switch policy := s["maxmemory_policy"]; {
	case policy == "":
		return Finding{"eviction", Unknown, "Redis does not tell its maxmemory-policy", allowInfo}
	case policy == "noeviction":
		return Finding{"eviction", OK, "the policy is noeviction", ""}
	case s["maxmemory"] == "0":
		return Finding{"eviction", OK, "there is no maxmemory, so " + policy + " evicts nothing", ""}
	default:
		return Finding{"eviction", Warning,
			fmt.Sprintf("when Redis is full, %s makes counts low; it has evicted %s keys", policy, cmp.Or(s["evicted_keys"], "0")),
			"Set maxmemory-policy noeviction."}
	}
}

func (s server) persistence() Finding {
	const cure = "Set appendonly yes, or a restart may lose hits."
	switch save, told := s["save"]; {
	case s["aof_enabled"] == "1":
		return Finding{"persistence", OK, "an append-only file is on", ""}
	case save != "":
		return Finding{"persistence", OK, "snapshots are on; a crash may lose the hits since the last", ""}
	case s["aof_enabled"] == "":
		return Finding{"persistence", Unknown, "Redis does not tell", allowInfo}
	case !told:
		return Finding{"persistence", Unknown, "there is no append-only file, and Redis does not tell of snapshots", cure}
	}
	return Finding{"persistence", Warning, "there are no snapshots and no append-only file", cure}
}
