package verification

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/wakeup"
	"klamm/kafka"
)

const (
	debuggingReplica = -2 // With this id a follower may be read too.
	lastFetchByName  = 12 // Later versions need topic ids.
	maxReplyBytes    = 50 << 20
)

// copies is what each broker that answered holds of one partition.
type copies map[kafka.BrokerID]kmsg.FetchResponseTopicPartition

// fetchAll reads once from every broker at the same time.
func (t *tool) fetchAll(ctx context.Context) map[kafka.TopicPartition]copies {
	wanted, all := map[kafka.BrokerID]client.Offsets{}, map[kafka.TopicPartition]copies{}
	for _, p := range t.partitions {
		all[p.name] = copies{}
		for _, broker := range p.replicas {
			if wanted[broker] == nil {
				wanted[broker] = client.Offsets{}
			}
			wanted[broker][p.name] = p.next
		}
	}
	var (
		fetches  sync.WaitGroup
		mutex    sync.Mutex // Guards all and problems.
		problems []string
	)
	for broker, offsets := range wanted {
		fetches.Go(func() {
			response, err := t.request(offsets).RequestWith(ctx, t.cluster.Broker(int(broker)))
			mutex.Lock()
			defer mutex.Unlock()
			if err != nil {
				problems = append(problems, fmt.Sprintf("cannot read from broker %d: %v", broker, err))
				return
			}
			for _, topic := range response.Topics {
				for _, p := range topic.Partitions {
					name := client.Named(topic.Topic, p.Partition)
					if err := client.ErrorFor(p.ErrorCode, nil); err != nil {
						problems = append(problems, fmt.Sprintf("cannot read %s from broker %d: %v", name, broker, err))
					} else if all[name] != nil {
						all[name][broker] = p
					}
				}
			}
		})
	}
	fetches.Wait()
	if ctx.Err() == nil {
		t.warnAndPause(ctx, problems)
	}
	return all
}

// warnAndPause names each problem when it begins. A broker that refuses does so without waiting, so the tool waits.
func (t *tool) warnAndPause(ctx context.Context, problems []string) {
	before := t.warned
	t.warned = map[string]bool{}
	for _, problem := range problems {
		if t.warned[problem] = true; !before[problem] {
			cli.Warn(t.cmd, "%s", problem)
		}
	}
	if len(problems) > 0 {
		wakeup.Wait(ctx, nil, time.Now().Add(time.Duration(t.maxWaitMillis)*time.Millisecond))
	}
}

func (t *tool) request(offsets client.Offsets) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.MaxWaitMillis, request.MinBytes, request.MaxBytes = debuggingReplica, t.maxWaitMillis, 1, maxReplyBytes
	request.Topics = client.ByTopic(client.InOrder(offsets), func(name string, numbers []int32) kmsg.FetchRequestTopic {
		topic := kmsg.FetchRequestTopic{Topic: name}
		for _, number := range numbers {
			entry := kmsg.NewFetchRequestTopicPartition()
			entry.Partition, entry.FetchOffset, entry.PartitionMaxBytes = number, int64(offsets[client.Named(name, number)]), t.fetchSize
			topic.Partitions = append(topic.Partitions, entry)
		}
		return topic
	})
	return request
}
