package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// Topic is one topic of a Metadata reply, with its partitions in order.
type Topic struct {
	Name       string
	ID         [16]byte
	Internal   bool
	Partitions []kmsg.MetadataResponseTopicPartition
}

// Layout is the cluster as one broker knows it.
type Layout struct {
	Brokers    []int32          // The live ones, in order.
	Topics     []Topic          // By name.
	Racks      map[int32]string // Of the live brokers that have one.
	Controller int32
}

// Layout asks for every broker and topic.
func (c Cluster) Layout(ctx context.Context) (Layout, error) {
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c)
	if err != nil {
		return Layout{}, err
	}
	layout := Layout{Racks: map[int32]string{}, Controller: response.ControllerID}
	for _, broker := range response.Brokers {
		layout.Brokers = append(layout.Brokers, broker.NodeID)
		if broker.Rack != nil {
			layout.Racks[broker.NodeID] = *broker.Rack
		}
	}
	for _, topic := range response.Topics {
		if topic.Topic == nil {
			continue
		}
		partitions := slices.SortedFunc(slices.Values(topic.Partitions), func(a, b kmsg.MetadataResponseTopicPartition) int {
			return cmp.Compare(a.Partition, b.Partition)
		})
		layout.Topics = append(layout.Topics, Topic{*topic.Topic, topic.TopicID, topic.IsInternal, partitions})
	}
	slices.Sort(layout.Brokers)
	slices.SortFunc(layout.Topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return layout, nil
}

// Topic finds a topic by name.
func (l Layout) Topic(name string) (Topic, bool) {
	i, found := slices.BinarySearchFunc(l.Topics, name, func(t Topic, name string) int { return cmp.Compare(t.Name, name) })
	if !found {
		return Topic{}, false
	}
	return l.Topics[i], true
}

// CountPartitions asks about one topic, which the cluster may then create.
func (c Cluster) CountPartitions(ctx context.Context, name string, create bool) (int, error) {
	topic := kmsg.NewMetadataRequestTopic()
	topic.Topic = &name
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{topic}, create
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 {
		return 0, errors.New("the broker's reply leaves the topic out")
	}
	return len(response.Topics[0].Partitions), ErrorFor(response.Topics[0].ErrorCode, nil)
}

// Partition finds a partition, or says why there is none.
func (l Layout) Partition(tp kafka.TopicPartition) (kmsg.MetadataResponseTopicPartition, error) {
	topic, exists := l.Topic(tp.Topic)
	if !exists {
		return kmsg.MetadataResponseTopicPartition{}, noSuchTopic(tp.Topic)
	}
	if int(tp.Partition) >= len(topic.Partitions) {
		return kmsg.MetadataResponseTopicPartition{}, fmt.Errorf("%s does not exist: the topic has %d partitions", tp, len(topic.Partitions))
	}
	return topic.Partitions[tp.Partition], nil
}

// Names lists the topic's partitions, in order.
func (t Topic) Names() []kafka.TopicPartition {
	names := make([]kafka.TopicPartition, len(t.Partitions))
	for i, p := range t.Partitions {
		names[i] = Named(t.Name, p.Partition)
	}
	return names
}

// PartitionsOf lists a topic's partitions in order, or says that there is no such topic.
func (l Layout) PartitionsOf(name string) ([]kafka.TopicPartition, error) {
	topic, exists := l.Topic(name)
	if !exists {
		return nil, noSuchTopic(name)
	}
	return topic.Names(), nil
}

func noSuchTopic(name string) error { return fmt.Errorf("topic %q does not exist", name) }

// Outline asks for the cluster's id and brokers, and for none of its topics.
func (c Cluster) Outline(ctx context.Context) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // Nil would ask for all.
	return request.RequestWith(ctx, c)
}
