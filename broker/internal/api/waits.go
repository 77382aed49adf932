package api

import (
	"context"
	"time"

	"klamm/broker/internal/metadata"
	"klamm/kafka"
)

// This file holds the bounds on how long a handler may wait.

func (c call) deadline(timeoutMillis int32) time.Time {
	return c.arrived.Add(time.Duration(timeoutMillis) * time.Millisecond)
}

// within returns a context that ends after the timeout that a request gave.
func (c call) within(timeoutMillis int32) (context.Context, context.CancelFunc) {
	return context.WithDeadline(c.ctx, c.deadline(timeoutMillis))
}

// withinRequestTimeout is for a request that gives no timeout of its own.
func (c call) withinRequestTimeout() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.ctx, c.Config().RequestTimeout)
}

// zooKeeperWait bounds a request's wait for ZooKeeper. It is apart from the
// request's own timeout, which may be zero to mean "start it and do not wait".
const zooKeeperWait = 30 * time.Second

func (c call) forZooKeeper() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.ctx, zooKeeperWait)
}

// autoCreateWait bounds the time that one request spends creating topics.
const autoCreateWait = 2 * time.Second

func (c call) forAutoCreation() (context.Context, context.CancelFunc) {
	return context.WithDeadline(c.ctx, c.arrived.Add(autoCreateWait))
}

// firstUpdateWait is how long a broker that has just started holds back its
// answer. Without the controller's first update, it would tell clients that
// the cluster is empty.
const firstUpdateWait = 5 * time.Second

func (c call) knownCluster() *metadata.Cluster {
	known := func(cluster *metadata.Cluster) bool { return len(cluster.Brokers) > 0 }
	if cluster := c.Cluster.Current(); known(cluster) {
		return cluster
	}
	ctx, cancel := context.WithTimeout(c.ctx, firstUpdateWait)
	defer cancel()
	defer c.idle(time.Now())
	return c.Cluster.Await(ctx, known)
}

// awaitMetadata waits for this broker to hear of a change that it has written.
func (c call) awaitMetadata(timeoutMillis int32, shows func(*metadata.Cluster) bool) error {
	ctx, cancel := c.within(timeoutMillis)
	defer cancel()
	defer c.idle(time.Now())
	if !shows(c.Cluster.Await(ctx, shows)) {
		return kafka.RequestTimedOut
	}
	return nil
}
