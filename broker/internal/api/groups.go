package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/coordinator"
	"klamm/broker/internal/group"
	"klamm/kafka"
)

// This file holds what the handlers of the group APIs share.

// withGroup runs use on the partition that holds a group, if the client may do
// operation on the group and this broker coordinates it.
func (c call) withGroup(operation kmsg.ACLOperation, id string, use func(*group.Partition)) error {
	if err := c.needOnGroup(operation, id); err != nil {
		return err
	}
	return c.Groups.With(c.arrived, id, use)
}

// withMembership is withGroup for the requests of members. Old clients stored
// offsets under the empty group id, but no group of members can have it.
func (c call) withMembership(id string, use func(*group.Partition)) error {
	if id == "" {
		return cmp.Or(c.needOnGroup(kmsg.ACLOperationRead, id), error(kafka.InvalidGroupID))
	}
	return c.withGroup(kmsg.ACLOperationRead, id, use)
}

func callerOf(id, member string, instance *string, generation int32) group.Caller {
	return group.Caller{
		Group: group.ID(id), Member: group.MemberID(member), Instance: group.InstanceOf(instance), Generation: group.Generation(generation),
	}
}

// checkPartition is the test that a partition passes before a group's offset in
// it is written or deleted.
func (c call) checkPartition(tp kafka.TopicPartition) error {
	if err := c.needOnTopic(kmsg.ACLOperationRead, tp.Topic); err != nil {
		return err
	}
	if _, exists := c.Cluster.Current().Partition(tp); !exists {
		return kafka.UnknownTopicOrPartition
	}
	return nil
}

// offsetsPartition returns where a group's offsets are kept, or will be once the
// producer's search for the group's coordinator has created the topic.
func (c call) offsetsPartition(group string) kafka.TopicPartition {
	if tp, exists := coordinator.Locate(c.Cluster.Current(), kafka.OffsetsTopic, group); exists {
		return tp
	}
	count := int(c.Config().Groups.Topic.Partitions)
	return kafka.TopicPartition{Topic: kafka.OffsetsTopic, Partition: coordinator.PartitionFor(group, count)}
}
