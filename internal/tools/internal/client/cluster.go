// Package client asks a cluster the questions that several tools have, and puts
// the answers in order. Every request has a time limit, and one that meets a
// change of controller or coordinator is made again within it.
package client

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Cluster is a connection to a cluster that has answered.
type Cluster struct {
	*kgo.Client
	Timeout time.Duration // For one admin request, with its retries.
}

// Request sends a request to the brokers that it concerns, within the timeout.
// With it, a Cluster serves as the kmsg.Requestor of RequestWith.
func (c Cluster) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	response, err := c.Client.Request(ctx, request)
	if err != nil {
		return response, fmt.Errorf("%s request: %w", kmsg.NameForKey(request.Key()), err)
	}
	return response, nil
}
