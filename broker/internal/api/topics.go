package api

import (
	"slices"

	"klamm/broker/internal/metadata"
	"klamm/kafka"
)

// This file holds what the handlers that create, grow and delete topics share.

// checkTopicChange holds the checks that come before any change to a topic.
func (c call) checkTopicChange(authorized error, namedTwice bool) error {
	switch {
	case !c.Controller.Active():
		return kafka.NotController
	case namedTwice:
		return kafka.Errorf(kafka.InvalidRequest, "the request names this topic more than once")
	}
	return authorized
}

// awaitLeaders waits until a topic has count partitions, and those from first
// on have leaders.
func (c call) awaitLeaders(timeoutMillis int32, name string, first, count int) error {
	return c.awaitMetadata(timeoutMillis, func(cluster *metadata.Cluster) bool {
		topic := cluster.Topic(name)
		return topic != nil && len(topic.Partitions) >= count &&
			!slices.ContainsFunc(topic.Partitions[first:count], func(p metadata.Partition) bool { return p.Leader < 0 })
	})
}

// partitionCount is zero for a topic that this broker has not heard of.
func (c call) partitionCount(name string) int {
	if topic := c.Cluster.Current().Topic(name); topic != nil {
		return len(topic.Partitions)
	}
	return 0
}
