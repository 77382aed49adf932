package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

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

// BrokerError is an error code in a reply.
type BrokerError struct {
	Code    *kerr.Error
	Message string // The broker's own words, or else the code's description.
}

func (e *BrokerError) Error() string { return e.Message }
func (e *BrokerError) Unwrap() error { return e.Code }

// ErrorFor returns a *BrokerError, or nil for code 0.
func ErrorFor(code int16, message *string) error {
	known, failed := errors.AsType[*kerr.Error](kerr.ErrorForCode(code))
	if !failed {
		return nil
	}
	if message == nil || *message == "" {
		return &BrokerError{known, known.Description}
	}
	return &BrokerError{known, *message}
}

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

// Config is one setting in a DescribeConfigs reply.
type Config = kmsg.DescribeConfigsResponseResourceConfig

// Configs describes resources of one type, by name, each in the broker's order.
func (c Cluster) Configs(ctx context.Context, of kmsg.ConfigResourceType, names ...string) (map[string][]Config, error) {
	configs := map[string][]Config{}
	if len(names) == 0 {
		return configs, nil
	}
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.IncludeSynonyms = true
	for _, name := range names {
		resource := kmsg.NewDescribeConfigsRequestResource()
		resource.ResourceType, resource.ResourceName = of, name
		request.Resources = append(request.Resources, resource)
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, resource := range response.Resources {
		if err := ErrorFor(resource.ErrorCode, resource.ErrorMessage); err != nil {
			return nil, fmt.Errorf("describing the configs of %q: %w", resource.ResourceName, err)
		}
		configs[resource.ResourceName] = resource.Configs
	}
	return configs, nil
}

// OrNull gives a value as Java prints it.
func OrNull(value *string) string {
	if value == nil {
		return "null"
	}
	return *value
}

var javaExceptions = map[*kerr.Error]string{
	kerr.EligibleLeadersNotAvailable: "EligibleLeadersNotAvailableException",
	kerr.GroupIDNotFound:             "GroupIdNotFoundException",
	kerr.NonEmptyGroup:               "GroupNotEmptyException",
	kerr.InvalidTopicException:       "InvalidTopicException",
	kerr.PreferredLeaderNotAvailable: "PreferredLeaderNotAvailableException",
	kerr.KafkaStorageError:           "KafkaStorageException",
	kerr.LeaderNotAvailable:          "LeaderNotAvailableException",
	kerr.NotLeaderForPartition:       "NotLeaderOrFollowerException",
	kerr.OffsetOutOfRange:            "OffsetOutOfRangeException",
	kerr.PolicyViolation:             "PolicyViolationException",
	kerr.RequestTimedOut:             "TimeoutException",
	kerr.TopicAuthorizationFailed:    "TopicAuthorizationException",
	kerr.UnknownTopicOrPartition:     "UnknownTopicOrPartitionException",
}

// JavaClass names an error as those of Kafka's tools do that print the exception's class.
func JavaClass(err error) string {
	code, _ := errors.AsType[*kerr.Error](err)
	return "org.apache.kafka.common.errors." + cmp.Or(javaExceptions[code], "ApiException")
}
