package ticket

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
)

const (
	// maxRedeeming bounds the calls that wait for Redis, with or without their caller.
	maxRedeeming = 4096

	// claimPatience is how long a claim that Redis may have taken is followed up.
	claimPatience = time.Minute
)

//go:embed redeem.lua
var redeemSource string

var redeemScript = redis.NewScript(redeemSource)

// Redeem calls apply with a ticket's admission, unless some server has done so. To
// repeat a call with the same cost is no error, and does nothing; with another cost
// it is an ErrUsed. If apply fails, the ticket stays unused.
//
// The work outlasts ctx, since Redis may have noted the ticket as used without its
// reply getting here. So after an aggregator.ErrUnavailable, apply may yet be called.
func (b *Book) Redeem(ctx context.Context, text string, cost int64, apply func(Admission) error) error {
	c, err := decode(text)
	if err != nil {
		return err
	}
	if !b.redeeming.TryAcquire(1) {
		return unavailable(fmt.Errorf("%d adjustments are waiting for it", maxRedeeming))
	}
	done := make(chan error, 1)
	go func() {
		defer b.redeeming.Release(1)
		done <- b.redeem(c, strconv.FormatInt(cost, 10), apply)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return unavailable(ctx.Err())
	}
}

func (b *Book) redeem(c claimed, cost string, apply func(Admission) error) error {
	ctx, cancel := context.WithTimeout(b.open, claimPatience)
	defer cancel()
	secret, err := b.run(ctx, c, "read", "")
	if err != nil {
		return err
	}
	if !c.signedWith(secret) {
		return ErrForged
	}
	// The random part tells this claim, if it is sent twice, from another for the same cost.
	claim := cost + ":" + rand.Text()[:10]
	holder, err := b.persist(ctx, c, "claim", claim)
	switch heldCost, _, _ := strings.Cut(holder, ":"); {
	case err != nil:
		return err
	case heldCost != cost:
		return fmt.Errorf("%w, for a cost of %s", ErrUsed, heldCost)
	case holder != claim:
		return nil
	}
	if err := apply(c.Admission); err != nil {
		_, releaseErr := b.persist(ctx, c, "release", claim)
		return cmp.Or(releaseErr, err)
	}
	return nil
}

// persist repeats a step until Redis has answered it.
func (b *Book) persist(ctx context.Context, c claimed, step, claim string) (string, error) {
	for {
		reply, err := b.run(ctx, c, step, claim)
		if !errors.Is(err, aggregator.ErrUnavailable) || !pause(ctx) {
			return reply, err
		}
	}
}

// run takes a script even to read, since a replica may not have the secret yet.
func (b *Book) run(ctx context.Context, c claimed, step, claim string) (string, error) {
	reply, err := redeemScript.Run(ctx, b.rdb, b.hashOf(c.id), step, c.serial, claim).Text()
	switch {
	case err == nil:
		return reply, nil
	case !errors.Is(err, redis.Nil):
		return "", unavailable(err)
	}
	if s := b.current.Load(); s != nil && s.id == c.id {
		if s.until.Load() == nil {
			return "", unavailable(errors.New("it has yet to take the ticket's secret"))
		}
		b.current.CompareAndSwap(s, nil) // sign no more with a secret that Redis has lost
	}
	return "", ErrExpired
}

func unavailable(cause error) error { return fmt.Errorf("%w: %w", aggregator.ErrUnavailable, cause) }
