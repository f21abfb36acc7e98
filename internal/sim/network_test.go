package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

var errNetwork = errors.New("connection broken by the simulation")

// weather is how the network treats pipelines for now.
type weather struct {
	latency time.Duration // each way takes from half of this to all of it
	mishaps float64       // the share of pipelines that meet one
}

// pipeline is commands whose sender waits for done.
type pipeline struct {
	from *server
	cmds []redis.Cmder
	done chan struct{}
}

// hook takes a server's commands in place of a connection.
type hook struct {
	world  *world
	server *server
}

func (hook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h hook) ProcessHook(redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { return h.carry(ctx, []redis.Cmder{cmd}) }
}

func (h hook) ProcessPipelineHook(redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return h.carry
}

func (h hook) carry(ctx context.Context, cmds []redis.Cmder) error {
	if err := ctx.Err(); err != nil {
		fail(cmds, err)
		return err
	}
	p := &pipeline{from: h.server, cmds: cmds, done: make(chan struct{})}
	h.world.schedule.hold(p, h.world.launch)
	<-p.done
	for _, cmd := range cmds {
		if err := cmd.Err(); err != nil {
			return err
		}
	}
	return nil
}

// clusterClient makes a server treat each shard as a Redis of its own.
type clusterClient struct{ *redis.Client }

func (c clusterClient) MasterForKey(context.Context, string) (*redis.Client, error) {
	return c.Client, nil
}

func (clusterClient) ReloadState(context.Context) {}

// mishap is what can befall one pipeline.
type mishap string

const (
	none      mishap = "sent"
	paused    mishap = "paused part way"
	dropped   mishap = "dropped"
	replyLost mishap = "sent, and its reply lost"
	cut       mishap = "cut part way"
	retried   mishap = "cut and sent again"
	doubled   mishap = "sent, and again later"
	overtaken mishap = "given up, and delivered later"
	slow      mishap = "slow"
)

var mishaps = []mishap{dropped, replyLost, cut, retried, doubled, overtaken, slow}

// launch decides a pipeline's fate, and schedules its way there and back.
func (w *world) launch(p *pipeline) {
	w.mu.Lock()
	r, latency := p.from.network, w.weather.latency
	there, back := between(r, latency/2, latency), between(r, latency/2, latency)
	later, part := between(r, 0, 3*time.Second), r.IntN(len(p.cmds)+1)
	fate := pick(r, none, none, paused)
	switch {
	case p.from.state == crashed || time.Now().Before(p.from.cutOffUntil):
		fate = dropped
	case r.Float64() < w.weather.mishaps:
		fate = pick(r, mishaps...)
	}
	if fate == slow {
		*pick(r, &there, &back) += later
	}
	if w.slowest = max(w.slowest, 2*there+back); fate == replyLost {
		w.slowest = max(w.slowest, there+later)
	}
	w.mu.Unlock()
	w.logf("%s: %s and %d more: %s", p.from, describe(p.cmds[0]), len(p.cmds)-1, fate)

	after := w.schedule.after
	reply := func(wait time.Duration, failed []redis.Cmder) {
		after(wait, func() {
			fail(failed, errNetwork)
			w.answer(p)
		})
	}
	if fate == doubled || fate == overtaken {
		stray := copies(p.cmds)
		after(there+later, func() { w.db.run(stray) })
	}
	after(there, func() {
		switch fate {
		case dropped, overtaken:
			reply(back, p.cmds)
		case replyLost:
			w.db.run(copies(p.cmds))
			reply(later, p.cmds)
		case cut:
			w.db.run(p.cmds[:part/2])
			w.db.run(copies(p.cmds[part/2 : part]))
			reply(back, p.cmds[part/2:])
		case paused: // Redis serves other clients between a pipeline's commands
			restarts := w.db.run(p.cmds[:part])
			after(back/2, func() {
				if w.db.resume(p.cmds[part:], restarts) {
					reply(back/2, nil)
				} else {
					reply(back/2, p.cmds[part:])
				}
			})
		case retried:
			w.db.run(copies(p.cmds[:part]))
			after(there, func() {
				w.db.run(p.cmds)
				reply(back, nil)
			})
		default:
			w.db.run(p.cmds)
			reply(back, nil)
		}
	})
}

// answer notes what the sender of a pipeline has been through, and wakes it.
func (w *world) answer(p *pipeline) {
	w.mu.Lock()
	for _, cmd := range p.cmds {
		if err := cmd.Err(); err != nil && !redis.HasErrorPrefix(err, "NOSCRIPT") {
			p.from.sawFailure = true
		}
	}
	w.mu.Unlock()
	close(p.done)
}

func fail(cmds []redis.Cmder, err error) {
	for _, cmd := range cmds {
		cmd.SetErr(err)
	}
}

// copies returns commands whose replies go nowhere, and that outlive their sender's buffers.
func copies(cmds []redis.Cmder) []redis.Cmder {
	out := make([]redis.Cmder, len(cmds))
	for i, cmd := range cmds {
		args := make([]any, len(cmd.Args()))
		for j, arg := range cmd.Args() {
			args[j] = owned(arg)
		}
		out[i] = redis.NewCmd(context.Background(), args...)
	}
	return out
}

func owned(arg any) any {
	switch arg := arg.(type) {
	case *string:
		return *arg
	case []byte:
		return string(arg)
	}
	return arg
}

// describe returns a command's name and first key.
func describe(cmd redis.Cmder) string {
	args, key := cmd.Args(), 1
	if name := cmd.Name(); name == "eval" || name == "evalsha" {
		key = 3
	}
	if key >= len(args) {
		return cmd.Name()
	}
	return fmt.Sprint(cmd.Name(), " ", owned(args[key]))
}
