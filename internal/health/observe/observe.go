// Package observe builds the view that package health judges, from requests
// that Java and Klamm brokers both serve.
//
// It is used when things are broken. So it picks the broker for each request
// itself, where the client might pick one that hangs, and waits only briefly.
package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/health"
	"klamm/kafka"
)

// patience is how long a broker has to answer one request.
const patience = 4 * time.Second

// Cluster describes the cluster of client's seed brokers. Unchecked says what
// it could not find out, such as for want of rights.
func Cluster(ctx context.Context, client *kgo.Client) (view health.Cluster, unchecked []error, err error) {
	informant, metadata, err := firstMetadata(ctx, client)
	if err != nil {
		return view, nil, err
	}
	view = viewOf(metadata)
	unchecked = []error{addDisks(ctx, client, &view), addMinISR(ctx, informant, view.Partitions)}
	if slices.Contains(view.Brokers, view.Controller) && !slices.Contains(view.Unreachable, view.Controller) {
		unchecked = append(unchecked, addMoves(ctx, client.Broker(int(view.Controller)), view.Partitions))
	}
	return view, slices.DeleteFunc(unchecked, func(err error) bool { return err == nil }), nil
}

func ask[Response kmsg.Response](ctx context.Context, broker *kgo.Broker, request kmsg.Request) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	response, err := broker.Request(ctx, request)
	typed, _ := response.(Response)
	return typed, err
}

// firstMetadata prefers a broker that has heard from a controller.
func firstMetadata(ctx context.Context, client *kgo.Client) (informant *kgo.Broker, metadata *kmsg.MetadataResponse, err error) {
	var failures []error
	for _, seed := range client.SeedBrokers() {
		response, err := ask[*kmsg.MetadataResponse](ctx, seed, kmsg.NewPtrMetadataRequest())
		if err != nil {
			failures = append(failures, err)
			continue
		}
		if informant, metadata = seed, response; metadata.ControllerID >= 0 {
			break
		}
	}
	if metadata == nil {
		return nil, nil, fmt.Errorf("no broker described the cluster: %w", errors.Join(failures...))
	}
	return informant, metadata, nil
}

func viewOf(metadata *kmsg.MetadataResponse) health.Cluster {
	view := health.Cluster{Controller: kafka.BrokerID(metadata.ControllerID)}
	for _, broker := range metadata.Brokers {
		view.Brokers = append(view.Brokers, kafka.BrokerID(broker.NodeID))
	}
	slices.Sort(view.Brokers)
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			view.Partitions = append(view.Partitions, health.Partition{
				TopicPartition: kafka.TopicPartition{Topic: *topic.Topic, Partition: kafka.PartitionID(p.Partition)},
				Leader:         kafka.BrokerID(p.Leader),
				Replicas:       kafka.BrokerIDs(p.Replicas), ISR: kafka.BrokerIDs(p.ISR),
				OfflineReplicas: kafka.BrokerIDs(p.OfflineReplicas),
			})
		}
	}
	return view
}

// addDisks also finds the brokers that do not answer.
func addDisks(ctx context.Context, client *kgo.Client, view *health.Cluster) (unchecked error) {
	responses := make([]*kmsg.DescribeLogDirsResponse, len(view.Brokers))
	var asking sync.WaitGroup
	for i, id := range view.Brokers {
		asking.Go(func() {
			request := &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{}} // Nil would list every replica.
			if response, err := ask[*kmsg.DescribeLogDirsResponse](ctx, client.Broker(int(id)), request); err == nil {
				responses[i] = response
			}
		})
	}
	asking.Wait()
	for i, id := range view.Brokers {
		if responses[i] == nil {
			view.Unreachable = append(view.Unreachable, id)
			continue
		}
		if err := kerr.ErrorForCode(responses[i].ErrorCode); err != nil {
			unchecked = fmt.Errorf("disks: %w", err)
		}
		for _, dir := range responses[i].Dirs {
			view.Disks = append(view.Disks, health.Disk{
				Broker: id, Path: dir.Dir, Offline: dir.ErrorCode != 0, TotalBytes: dir.TotalBytes, UsableBytes: dir.UsableBytes,
			})
		}
	}
	return unchecked
}

// addMinISR asks only about the topics in which the setting can matter now.
func addMinISR(ctx context.Context, broker *kgo.Broker, partitions []health.Partition) (unchecked error) {
	const setting = "min.insync.replicas"
	request, minISR := kmsg.NewPtrDescribeConfigsRequest(), map[string]int{}
	for _, p := range partitions {
		if _, listed := minISR[p.Topic]; !listed && len(p.ISR) < len(p.Replicas) {
			minISR[p.Topic] = 0
			request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: p.Topic, ConfigNames: []string{setting},
			})
		}
	}
	if len(request.Resources) == 0 {
		return nil
	}
	response, err := ask[*kmsg.DescribeConfigsResponse](ctx, broker, request)
	if err != nil {
		return fmt.Errorf("%s: %w", setting, err)
	}
	for _, topic := range response.Resources {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			unchecked = fmt.Errorf("%s of %s: %w", setting, topic.ResourceName, err)
		}
		for _, config := range topic.Configs {
			if config.Name == setting && config.Value != nil {
				minISR[topic.ResourceName], _ = strconv.Atoi(*config.Value)
			}
		}
	}
	for i := range partitions {
		partitions[i].MinISR = minISR[partitions[i].Topic]
	}
	return unchecked
}

func addMoves(ctx context.Context, controller *kgo.Broker, partitions []health.Partition) (unchecked error) {
	response, err := ask[*kmsg.ListPartitionReassignmentsResponse](ctx, controller, kmsg.NewPtrListPartitionReassignmentsRequest())
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("reassignments: %w", err)
	}
	adding := map[kafka.TopicPartition][]kafka.BrokerID{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			adding[kafka.TopicPartition{Topic: topic.Topic, Partition: kafka.PartitionID(p.Partition)}] = kafka.BrokerIDs(p.AddingReplicas)
		}
	}
	for i := range partitions {
		partitions[i].Adding = adding[partitions[i].TopicPartition]
	}
	return nil
}
