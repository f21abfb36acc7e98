package errs_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/errs"
)

func TestUnavailableWrapsACauseOnce(t *testing.T) {
	wrapped := errs.Unavailable(io.EOF)
	require.ErrorIs(t, wrapped, errs.ErrUnavailable)
	require.ErrorIs(t, wrapped, io.EOF)
	for _, err := range []error{nil, wrapped, errs.ErrInvalid, errs.ErrClosed} {
		assert.Equal(t, err, errs.Unavailable(err))
	}
}

func TestAwaitEndsWithTheCallOrTheContext(t *testing.T) {
	for _, ctx := range []context.Context{context.Background(), t.Context()} {
		require.NoError(t, errs.Await(ctx, func() error { return nil }))
		assert.Equal(t, errs.Unavailable(io.EOF), errs.Await(ctx, func() error { return io.EOF }))
	}
	ctx, cancel := context.WithCancel(t.Context())
	err := errs.Await(ctx, func() error {
		cancel()
		<-t.Context().Done()
		return nil
	})
	assert.Equal(t, errs.Unavailable(context.Canceled), err)
}
