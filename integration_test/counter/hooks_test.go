package counter_test

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/store"
)

// afterTrip is a hook that is given the commands of each round trip.
type afterTrip func([]redis.Cmder)

func (afterTrip) DialHook(next redis.DialHook) redis.DialHook { return next }

func (f afterTrip) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		defer f([]redis.Cmder{cmd})
		return next(ctx, cmd)
	}
}

func (f afterTrip) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		defer f(cmds)
		return next(ctx, cmds)
	}
}

// afterReadOf calls then when Redis has answered a read of a key, before the reader goes on.
func afterReadOf(key string, then func()) afterTrip {
	isKey := func(arg any) bool {
		field, ok := arg.(*string)
		return ok && *field == store.CountField(key)
	}
	readsKey := func(cmd redis.Cmder) bool { return cmd.Name() == "hmget" && slices.ContainsFunc(cmd.Args(), isKey) }
	return func(cmds []redis.Cmder) {
		if slices.ContainsFunc(cmds, readsKey) {
			then()
		}
	}
}
