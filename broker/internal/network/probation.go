package network

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// serveProbation serves a client until it has authenticated. A stranger gets
// little time, small requests, and no share of the memory for requests.
func (c *connection) serveProbation(ctx context.Context, opened time.Time) (err error) {
	limit, options := c.session.Probation(), &c.server.options
	if limit == 0 {
		return nil
	}
	deadline := time.AfterFunc(time.Until(opened.Add(options.AuthenticationTimeout)), c.replies.interrupt)
	c.frames.maxFrame = min(limit, options.MaxRequestBytes)
	for err == nil && c.session.Probation() > 0 {
		err = c.serveStranger(ctx)
	}
	c.frames.maxFrame = options.MaxRequestBytes
	if !deadline.Stop() {
		return fmt.Errorf("the client did not log in within %v (klamm.authentication.timeout.ms)", options.AuthenticationTimeout)
	}
	return err
}

// serveStranger answers one request, and waits until the answer has gone.
func (c *connection) serveStranger(ctx context.Context) error {
	frame, err := c.frames.Next()
	if errors.Is(err, errBadLength) {
		return fmt.Errorf("%w before a login (sasl.server.max.receive.size); the client may be speaking TLS or HTTP", err)
	} else if err != nil {
		return err
	}
	reply, err := c.session.Serve(ctx, time.Now(), frame)
	if err == nil {
		err = c.replies.add(reply, true)
	}
	if err != nil {
		return err
	}
	return c.replies.shrinkTo(0)
}
