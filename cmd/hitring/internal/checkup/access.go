package checkup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// keyRoot follows the prefix in every key of hitring's.
const keyRoot = "hitring:1:"

// probe is a command that changes nothing, even where it is allowed.
type probe struct {
	args   []string
	writer bool   // only a writer needs it
	passes string // part of an error that comes only once Redis has agreed to run it
}

func (cfg Config) probes(inCluster bool) []probe {
	list := cfg.Prefix + keyRoot + "{04s}:counters"
	probes := []probe{
		{args: []string{"time"}},
		{args: []string{"zrange", list, "0", "0"}},
		{args: []string{"zadd", list, "XX", "0", "no name"}, writer: true},
		{args: []string{"zremrangebyscore", list, "(0", "(0"}, writer: true},
	}
	for _, name := range cfg.Names {
		absent := cfg.Prefix + keyRoot + name + ":{04s}:check"
		probes = append(probes,
			probe{args: []string{"hmget", absent, "f"}},
			probe{args: []string{"hgetall", absent}},
			probe{args: []string{"hscan", absent, "0"}},
			probe{args: []string{"eval", "(", "1", absent}, writer: true, passes: "compiling"}, // one that compiled would be cached
			probe{args: []string{"evalsha", strings.Repeat("0", 40), "1", absent}, writer: true, passes: "NOSCRIPT"},
			probe{args: []string{"hset", absent, "f", "v", "odd"}, writer: true, passes: "wrong number"},
			probe{args: []string{"hdel", absent, "f"}, writer: true},
			probe{args: []string{"ttl", absent}, writer: true},
			probe{args: []string{"expire", absent, "1"}, writer: true},
		)
	}
	if inCluster {
		probes = append(probes, probe{args: []string{"asking"}})
	}
	return slices.DeleteFunc(probes, func(p probe) bool { return p.writer && cfg.ReadOnly })
}

// run returns nil if Redis allows the command. A node checks its ACL before it redirects.
func (p probe) run(ctx context.Context, rdb redis.UniversalClient) error {
	args := make([]any, len(p.args))
	for i, arg := range p.args {
		args[i] = arg
	}
	err := rdb.Do(ctx, args...).Err()
	if err == nil || redis.HasErrorPrefix(err, "MOVED") || redis.HasErrorPrefix(err, "ASK ") || (p.passes != "" && strings.Contains(err.Error(), p.passes)) {
		return nil
	}
	return err
}

// access tries each command that hitring needs, on its keys.
func access(ctx context.Context, rdb redis.UniversalClient, cfg Config, inCluster bool) (commands, keys Finding, err error) {
	role, pattern := "writer", "~"+escapePattern(cfg.Prefix)+keyRoot+"*"
	if cfg.ReadOnly {
		role, pattern = "reader", "%R"+pattern
	}
	commands = Finding{"commands", OK, "all that a " + role + " needs are allowed", ""}
	keys = Finding{"keys", OK, "those under " + cfg.Prefix + keyRoot + " are allowed", ""}
	var forbidden []string
	for _, p := range cfg.probes(inCluster) {
		switch err := p.run(ctx, rdb); {
		case err == nil:
		case unanswered(err) != nil:
			return commands, keys, err
		case !redis.IsPermissionError(err):
			if commands.Status == OK {
				commands = Finding{"commands", Failed, fmt.Sprintf("%s fails: %.160s", p.args[0], err), cureFor(err)}
			}
		case strings.Contains(err.Error(), "permissions to access"):
			keys = Finding{"keys", Failed, "the ACL forbids a " + role + " those under " + cfg.Prefix + keyRoot,
				"Pass a --prefix that it allows, or run ACL SETUSER USER " + pattern}
		case !slices.Contains(forbidden, p.args[0]):
			forbidden = append(forbidden, p.args[0])
		}
	}
	if len(forbidden) > 0 {
		commands = Finding{"commands", Failed, "the ACL forbids " + strings.Join(forbidden, ", "), "Run ACL SETUSER USER +" + strings.Join(forbidden, " +")}
		if keys.Status == OK {
			keys.Status, keys.Detail = Unknown, "a command that is forbidden says nothing of its keys"
		}
	}
	return commands, keys, nil
}

func escapePattern(text string) string {
	return strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(text)
}

func cureFor(err error) string {
	switch word, _, _ := strings.Cut(err.Error(), " "); word {
	case "READONLY", "MASTERDOWN":
		return "This is a replica. Give the URL of its primary, or of a Sentinel."
	case "OOM":
		return "Redis is full. Raise maxmemory, or make room."
	case "MISCONF":
		return "Redis cannot save to its disk. Its log says why."
	case "NOREPLICAS":
		return "Bring the replicas back, or lower min-replicas-to-write."
	case "CLUSTERDOWN":
		return "Give every slot a primary, and set cluster-require-full-coverage no."
	case "LOADING", "BUSY":
		return "Check again once Redis is ready."
	}
	return "Use a Redis, or a proxy, that has this command under its own name."
}
