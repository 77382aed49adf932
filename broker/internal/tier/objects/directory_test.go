package objects

import (
	"bytes"
	"context"
	"os"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestADirectoryReadsRanges(t *testing.T) {
	d, content := newDirectory(t.TempDir()), bytes.Repeat([]byte("abc"), readStep)
	require.NoError(t, d.Put(t.Context(), "a/b", bytes.NewReader(content), int64(len(content)), 0))
	got := make([]byte, len(content)-1)
	require.NoError(t, d.Read(t.Context(), "a/b", 1, got))
	require.Equal(t, content[1:], got)
	require.ErrorIs(t, d.Read(t.Context(), "a/b", 2, got), ErrMissing)
	require.ErrorIs(t, d.Read(t.Context(), "a/c", 0, got), ErrMissing)
}

func TestHungCallsAreLeftBehindAndBounded(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		d, mount := newDirectory(dir), make(chan struct{})
		defer close(mount)
		ctx, stop := context.WithCancel(t.Context())
		entered, returned := make(chan struct{}, 2*maxCalls), make(chan error)
		for range cap(entered) {
			go func() {
				returned <- d.within(ctx, func(*os.Root) error {
					entered <- struct{}{}
					<-mount
					return nil
				})
			}()
		}
		synctest.Wait()
		stop()
		for range cap(entered) {
			require.ErrorIs(t, <-returned, context.Canceled)
		}
		require.Len(t, entered, maxCalls)
	})
}

func TestAnEndedLoanTouchesNothing(t *testing.T) {
	var callers bytes.Buffer
	lent := &loan{move: callers.Write}
	lent.end()
	_, err := lent.Write([]byte("late"))
	require.ErrorIs(t, err, context.Canceled)
	require.Zero(t, callers.Len())
}
