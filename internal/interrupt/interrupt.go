// Package interrupt is how the broker and every tool take Ctrl-C and SIGTERM:
// the first asks for an orderly stop, and the second ends the process, so that
// a program which cannot finish can still be stopped.
package interrupt

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Context returns a context that the first signal ends. After restore, a signal
// ends the process at once.
func Context(parent context.Context) (ctx context.Context, restore context.CancelFunc) {
	ctx, restore = signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore)
	return ctx, restore
}
