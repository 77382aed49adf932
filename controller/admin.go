package controller

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"klamm/controller/internal/cluster"
	"klamm/internal/placement"
	"klamm/kafka"
	"klamm/zkstore"
)

// maxPartitions is the most that one topic can have. All its assignments share
// one znode of at most 1 MB, which needs room to spare for moves.
const maxPartitions = 20_000

// Admin creates, grows and deletes topics by writing their znodes, from any
// broker. Its errors carry the code that a client should get.
type Admin struct {
	Store        *zkstore.Store
	Brokers      []kafka.Broker // Those that are live.
	Random       io.Reader
	ValidateOnly bool // Check everything and write nothing.
}

// NewTopic describes a topic to create.
type NewTopic struct {
	Name              string
	Partitions        int32
	ReplicationFactor int16
	// Assignment, unless it is empty, is used in place of the two counts.
	Assignment map[kafka.PartitionID][]kafka.BrokerID
	Configs    map[string]string // Already validated.
}

// CreateTopic returns the topic's id, and the replicas of each partition.
func (a Admin) CreateTopic(t NewTopic) (id kafka.TopicID, assignment [][]kafka.BrokerID, err error) {
	if err := a.checkNewName(t.Name); err != nil {
		return kafka.TopicID{}, nil, err
	}
	if id, err = kafka.NewTopicID(a.Random); err != nil {
		return kafka.TopicID{}, nil, err
	}
	if len(t.Assignment) > 0 {
		assignment, err = listAssignment(t.Assignment)
	} else if err = checkPartitionCount(int(t.Partitions)); err == nil {
		// The id is random, so its last bytes serve as the random start.
		start := uint32(id[13])<<16 | uint32(id[14])<<8 | uint32(id[15])
		assignment, err = placement.Spread(a.Brokers, 0, int(t.Partitions), int(t.ReplicationFactor), start)
	}
	if err != nil {
		return kafka.TopicID{}, nil, err
	}
	if a.ValidateOnly {
		return kafka.TopicID{}, assignment, nil
	}
	topic := zkstore.Topic{Name: t.Name, ID: id, Partitions: map[kafka.PartitionID]zkstore.Assignment{}}
	extend(topic, assignment)
	if err := a.Store.CreateTopic(topic, t.Configs); err != nil {
		return kafka.TopicID{}, nil, coded(t.Name, err)
	}
	return id, assignment, nil
}

func (a Admin) checkNewName(name string) error {
	if err := kafka.CheckTopicName(name); err != nil {
		return err
	}
	if err := a.checkNotMarked(name, kafka.TopicAlreadyExists); err != nil {
		return err
	}
	// Only a name with '.' or '_' can collide, so others are spared the list.
	if !strings.ContainsAny(name, "._") {
		_, err := a.Store.Topic(name)
		if errors.Is(err, zkstore.ErrNoNode) {
			return nil
		}
		if _, garbled := errors.AsType[*zkstore.BadNodeError](err); err == nil || garbled {
			err = zkstore.ErrExists
		}
		return coded(name, err)
	}
	names, err := a.Store.TopicNames()
	if err != nil {
		return coded(name, err)
	}
	if slices.Contains(names, name) {
		return coded(name, zkstore.ErrExists)
	}
	for _, other := range names {
		if len(other) == len(name) && strings.ReplaceAll(other, ".", "_") == strings.ReplaceAll(name, ".", "_") {
			return kafka.Errorf(kafka.InvalidTopic,
				"Topic '%s' collides with existing topic: %s ('.' and '_' are the same in the names of metrics)", name, other)
		}
	}
	return nil
}

func checkPartitionCount(count int) error {
	if count < 1 || count > maxPartitions {
		return kafka.Errorf(kafka.InvalidPartitions, "a topic has from 1 to %d partitions, not %d", maxPartitions, count)
	}
	return nil
}

// listAssignment checks an assignment that was made by hand. As in Kafka, it may
// name brokers that are down.
func listAssignment(byNumber map[kafka.PartitionID][]kafka.BrokerID) ([][]kafka.BrokerID, error) {
	if err := checkPartitionCount(len(byNumber)); err != nil {
		return nil, err
	}
	assignment := make([][]kafka.BrokerID, len(byNumber))
	for number := range assignment {
		replicas, listed := byNumber[kafka.PartitionID(number)]
		if !listed {
			return nil, kafka.Errorf(kafka.InvalidReplicaAssignment, "partitions are numbered from 0 without gaps, and %d is missing", number)
		}
		assignment[number] = replicas
	}
	return assignment, checkAssignment(assignment, 0, len(assignment[0]))
}

func checkAssignment(assignment [][]kafka.BrokerID, first, factor int) error {
	for i, replicas := range assignment {
		if err := cluster.CheckReplicas(replicas); err != nil {
			return fmt.Errorf("partition %d: %w", first+i, err)
		}
		if len(replicas) != factor {
			return kafka.Errorf(kafka.InvalidReplicaAssignment,
				"partition %d has %d replicas, but partition 0 has %d", first+i, len(replicas), factor)
		}
	}
	return nil
}

func extend(topic zkstore.Topic, assignment [][]kafka.BrokerID) {
	for _, replicas := range assignment {
		topic.Partitions[kafka.PartitionID(len(topic.Partitions))] = zkstore.Assignment{Replicas: replicas}
	}
}

// maxRaces bounds how often AddPartitions starts over because the znode changed.
const maxRaces = 10

// AddPartitions grows a topic to total partitions. assignment has the replicas
// of each new one, or is nil to have them placed.
func (a Admin) AddPartitions(topic string, total int32, assignment [][]kafka.BrokerID) error {
	if kafka.CheckTopicName(topic) != nil {
		return coded(topic, zkstore.ErrNoNode)
	}
	if err := a.checkNotMarked(topic, kafka.InvalidTopic); err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		stored, err := a.Store.Topic(topic)
		if err != nil {
			return coded(topic, err)
		}
		added, err := a.newPartitions(stored, int(total), assignment)
		if err != nil || a.ValidateOnly {
			return err
		}
		extend(stored, added)
		if _, err = a.Store.UpdateTopic(stored); !errors.Is(err, zkstore.ErrConflict) || attempt == maxRaces {
			return coded(topic, err)
		}
	}
}

func (a Admin) newPartitions(topic zkstore.Topic, total int, assignment [][]kafka.BrokerID) ([][]kafka.BrokerID, error) {
	current := len(topic.Partitions)
	for number, p := range topic.Partitions {
		if len(p.Adding)+len(p.Removing) > 0 {
			return nil, kafka.Errorf(kafka.ReassignmentInProgress, "topic %s cannot grow while its partitions are being reassigned", topic.Name)
		}
		if int(number) >= current {
			return nil, kafka.Errorf(kafka.InvalidReplicaAssignment, "the partition numbers in the znode of topic %s have a gap", topic.Name)
		}
	}
	switch {
	case total < current:
		return nil, kafka.Errorf(kafka.InvalidPartitions, "Topic currently has %d partitions, which is higher than the requested %d.", current, total)
	case total == current:
		return nil, kafka.Errorf(kafka.InvalidPartitions, "Topic already has %d partitions.", current)
	}
	if err := checkPartitionCount(total); err != nil {
		return nil, err
	}
	model := topic.Partitions[0].Replicas
	if assignment == nil {
		return placement.Spread(a.Brokers, kafka.PartitionID(current), total-current, len(model), placement.StartOf(a.Brokers, model[0]))
	}
	if len(assignment) != total-current {
		return nil, kafka.Errorf(kafka.InvalidReplicaAssignment, "%d partitions are to be added, but %d are assigned", total-current, len(assignment))
	}
	if down := a.notLive(assignment); len(down) > 0 {
		return nil, kafka.Errorf(kafka.InvalidReplicaAssignment, "the assignment names %s, not running", nameBrokers(down))
	}
	return assignment, checkAssignment(assignment, current, len(model))
}

// DeleteTopic marks a topic for the controller to delete. A topic that is
// marked already is no error.
func (a Admin) DeleteTopic(topic string) error {
	if kafka.CheckTopicName(topic) != nil {
		return coded(topic, zkstore.ErrNoNode)
	}
	if _, err := a.Store.Topic(topic); err != nil || a.ValidateOnly {
		return coded(topic, err)
	}
	if err := a.Store.MarkForDeletion(topic); !errors.Is(err, zkstore.ErrExists) {
		return coded(topic, err)
	}
	return nil
}

// pendingDeletion describes the deletion of a topic that is marked for it,
// naming the brokers that it waits for. It returns "" for any other topic.
func (a Admin) pendingDeletion(topic string) (string, error) {
	marked, err := a.Store.DeleteMarkers()
	if err != nil || !slices.Contains(marked, topic) {
		return "", coded(topic, err)
	}
	description := fmt.Sprintf("Topic '%s' is marked for deletion.", topic)
	if stored, err := a.Store.Topic(topic); err == nil {
		assignment := convert(slices.Collect(maps.Values(stored.Partitions)), func(p zkstore.Assignment) []kafka.BrokerID { return p.Replicas })
		if down := a.notLive(assignment); len(down) > 0 {
			description += fmt.Sprintf(" The deletion is waiting for %s to come back.", nameBrokers(down))
		}
	}
	return description, nil
}

func (a Admin) checkNotMarked(topic string, code kafka.ErrorCode) error {
	pending, err := a.pendingDeletion(topic)
	if pending != "" {
		return kafka.Errorf(code, "%s", pending)
	}
	return err
}

func (a Admin) notLive(assignment [][]kafka.BrokerID) []kafka.BrokerID {
	named := slices.Concat(assignment...)
	slices.Sort(named)
	return slices.DeleteFunc(slices.Compact(named), func(id kafka.BrokerID) bool {
		return slices.ContainsFunc(a.Brokers, func(b kafka.Broker) bool { return b.ID == id })
	})
}

func nameBrokers(ids []kafka.BrokerID) string {
	if len(ids) == 1 {
		return fmt.Sprintf("broker %d", ids[0])
	}
	return fmt.Sprintf("brokers %v", ids)
}

// coded gives an error of the store the code that makes a client do the right thing.
func coded(topic string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, zkstore.ErrExists):
		return kafka.Errorf(kafka.TopicAlreadyExists, "Topic '%s' already exists.", topic)
	case errors.Is(err, zkstore.ErrNoNode):
		return kafka.Errorf(kafka.UnknownTopicOrPartition, "The topic '%.249s' does not exist.", topic)
	case errors.Is(err, zkstore.ErrTooLarge):
		return kafka.Errorf(kafka.InvalidPartitions, "topic %s has too many replicas or settings: %w", topic, err)
	case errors.Is(err, zkstore.ErrSessionExpired), errors.Is(err, zkstore.ErrOutcomeUnknown), errors.Is(err, zkstore.ErrConflict):
		return kafka.Errorf(kafka.RequestTimedOut, "topic %s: %w", topic, err)
	}
	return err
}
