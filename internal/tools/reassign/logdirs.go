package reassign

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/kafka"
)

type replica struct {
	kafka.TopicPartition
	broker int32
}

func (r replica) String() string { return fmt.Sprintf("%s-%d", r.TopicPartition, r.broker) }

// placed is a replica and a directory for it.
type placed struct {
	replica
	dir string
}

// placements lists the replicas for which a plan names a directory, in order.
func (p plan) placements() []placed {
	var all []placed
	for _, tp := range client.InOrder(p) {
		for slot, broker := range p[tp].replicas {
			if dir := p[tp].dir(slot); dir != anyDir {
				all = append(all, placed{replica{tp, broker}, dir})
			}
		}
	}
	return all
}

func brokersOf(placements []placed) []int32 {
	brokers := make([]int32, len(placements))
	for i, p := range placements {
		brokers[i] = p.broker
	}
	return cli.Distinct(brokers)
}

// onDisk is what a broker has of a replica.
type onDisk struct {
	dir, futureDir string // The second is set during a move between disks.
	bytes          int64
}

// disks is what some brokers have said about their log directories.
type disks struct {
	dirs     map[int32][]string // Those that work.
	replicas map[replica]onDisk
}

// size is that of a partition's largest replica.
func (d disks) size(tp kafka.TopicPartition, brokers []int32) (bytes int64) {
	for _, broker := range brokers {
		bytes = max(bytes, d.replicas[replica{tp, broker}].bytes)
	}
	return bytes
}

// diskTimeout keeps a broker that has just died from holding up the others' answers.
const diskTimeout = 15 * time.Second

// describeDisks asks about some partitions, or with nil about all. If some
// brokers fail, it still returns what the others said.
func (s session) describeDisks(brokers []int32, partitions []kafka.TopicPartition) (disks, error) {
	ctx, cancel := context.WithTimeout(s.ctx, diskTimeout)
	defer cancel()
	var topics []kmsg.DescribeLogDirsRequestTopic
	if partitions != nil {
		topics = client.ByTopic(partitions, func(topic string, numbers []int32) kmsg.DescribeLogDirsRequestTopic {
			return kmsg.DescribeLogDirsRequestTopic{Topic: topic, Partitions: numbers}
		})
	}
	responses, errs := make([]*kmsg.DescribeLogDirsResponse, len(brokers)), make([]error, len(brokers))
	var asking sync.WaitGroup
	for i, id := range brokers {
		asking.Go(func() {
			responses[i], errs[i] = (&kmsg.DescribeLogDirsRequest{Topics: topics}).RequestWith(ctx, s.cluster.Broker(int(id)))
		})
	}
	asking.Wait()

	d := disks{dirs: map[int32][]string{}, replicas: map[replica]onDisk{}}
	for i, id := range brokers {
		if errs[i] == nil {
			errs[i] = d.add(id, responses[i])
		}
		if errs[i] != nil {
			errs[i] = fmt.Errorf("asking broker %d about its log directories: %w", id, errs[i])
		}
	}
	return d, errors.Join(errs...)
}

func (d disks) add(broker int32, response *kmsg.DescribeLogDirsResponse) error {
	for _, dir := range response.Dirs {
		if dir.ErrorCode == 0 {
			d.dirs[broker] = append(d.dirs[broker], dir.Dir)
		}
		for _, topic := range dir.Topics {
			for _, p := range topic.Partitions {
				r := replica{client.Named(topic.Topic, p.Partition), broker}
				found := d.replicas[r]
				if p.IsFuture {
					found.futureDir = dir.Dir
				} else {
					found.dir, found.bytes = dir.Dir, p.Size
				}
				d.replicas[r] = found
			}
		}
	}
	return client.ErrorFor(response.ErrorCode, nil)
}

// describePlacements asks the live brokers on which a plan names directories.
func (s session) describePlacements(now snapshot, p plan) (disks, error) {
	return s.describeDisks(slices.DeleteFunc(brokersOf(p.placements()), func(id int32) bool { return !now.live(id) }), client.InOrder(p))
}

// place asks brokers to put replicas in directories, and returns the replicas
// that they do not have yet. A broker remembers the directory for those.
func (s session) place(placements []placed) (absent []placed, err error) {
	for _, broker := range brokersOf(placements) {
		byDir, dirOf := map[string][]kafka.TopicPartition{}, map[kafka.TopicPartition]string{}
		for _, p := range placements {
			if p.broker == broker {
				byDir[p.dir], dirOf[p.TopicPartition] = append(byDir[p.dir], p.TopicPartition), p.dir
			}
		}
		request := kmsg.NewPtrAlterReplicaLogDirsRequest()
		for _, dir := range slices.Sorted(maps.Keys(byDir)) {
			topics := client.ByTopic(byDir[dir], func(topic string, numbers []int32) kmsg.AlterReplicaLogDirsRequestDirTopic {
				return kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: topic, Partitions: numbers}
			})
			request.Dirs = append(request.Dirs, kmsg.AlterReplicaLogDirsRequestDir{Dir: dir, Topics: topics})
		}
		response, err := request.RequestWith(s.ctx, s.cluster.Broker(int(broker)))
		if err != nil {
			return placements, fmt.Errorf("asking broker %d to move replicas between its disks: %w", broker, err)
		}
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				tp := client.Named(topic.Topic, answer.Partition)
				p := placed{replica{tp, broker}, dirOf[tp]}
				if err := client.ErrorFor(answer.ErrorCode, nil); errors.Is(err, kerr.ReplicaNotAvailable) {
					absent = append(absent, p)
				} else if err != nil {
					return placements, fmt.Errorf("moving replica %s to %s: %w", p.replica, p.dir, err)
				}
			}
		}
	}
	return absent, nil
}

// moveBetweenDisks tries until every replica exists and has accepted its directory.
func (s session) moveBetweenDisks(placements []placed, patience time.Duration) error {
	if len(placements) == 0 {
		return nil
	}
	pending := placements
	err := client.Retry(s.ctx, max(patience, time.Millisecond), func(context.Context) (err error) {
		if pending, err = s.place(pending); err == nil && len(pending) > 0 {
			err = fmt.Errorf("broker %d has no replica of %s after %v", pending[0].broker, pending[0].TopicPartition, patience)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, p := range placements {
		s.printf("Successfully started moving log directory to %s for replica %s with broker %d \n", p.dir, p.TopicPartition, p.broker)
	}
	return nil
}

// status describes one placement in the words that scripts look for.
func (d disks) status(p placed) (line string, moving bool) {
	switch found := d.replicas[p.replica]; {
	case found.dir == "":
		return fmt.Sprintf("Partition %s cannot be found in any live log directory on broker %d.", p.TopicPartition, p.broker), false
	case found.futureDir == p.dir:
		return fmt.Sprintf("Reassignment of replica %s is still in progress.", p.replica), true
	case found.futureDir != "":
		return fmt.Sprintf("Partition %s on broker %d is being moved to log dir %s instead of %s.",
			p.TopicPartition, p.broker, found.futureDir, p.dir), true
	case found.dir != p.dir:
		return fmt.Sprintf("Partition %s on broker %d is not being moved from log dir %s to %s.", p.TopicPartition, p.broker, found.dir, p.dir), false
	}
	return fmt.Sprintf("Reassignment of replica %s completed successfully.", p.replica), false
}
