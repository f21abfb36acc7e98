package embedded_test

import (
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/cmd/hitring/internal/embedded"
)

func TestKeysExpireAndStrangersAreRefused(t *testing.T) {
	url, stop, err := embedded.Start()
	require.NoError(t, err)
	defer stop()
	options, err := redis.ParseURL(url)
	require.NoError(t, err)
	owner, stranger := redis.NewClient(options), redis.NewClient(&redis.Options{Addr: options.Addr})
	defer owner.Close()
	defer stranger.Close()

	require.NoError(t, owner.Set(t.Context(), "a", 1, time.Second/2).Err())
	require.ErrorContains(t, stranger.Get(t.Context(), "a").Err(), "NOAUTH")
	assert.Eventually(t, func() bool { return errors.Is(owner.Get(t.Context(), "a").Err(), redis.Nil) }, time.Minute, 50*time.Millisecond)
}
