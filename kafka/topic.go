package kafka

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// The topics in which Kafka's coordinators keep their state.
const (
	OffsetsTopic      = "__consumer_offsets"
	TransactionsTopic = "__transaction_state"
)

// IsInternalTopic reports whether the brokers themselves own the topic.
func IsInternalTopic(name string) bool {
	return name == OffsetsTopic || name == TransactionsTopic
}

// maxTopicNameLength leaves room for a partition number in a directory name.
const maxTopicNameLength = 249

// CheckTopicName returns an InvalidTopic error unless name is legal. A legal
// name is safe as one element of a file path or a znode path.
func CheckTopicName(name string) error {
	switch {
	case name == "":
		return Errorf(InvalidTopic, "a topic name cannot be empty")
	case name == "." || name == "..":
		return Errorf(InvalidTopic, "a topic cannot be named %q", name)
	case len(name) > maxTopicNameLength:
		return Errorf(InvalidTopic, "a topic name has at most %d characters, and this one has %d",
			maxTopicNameLength, len(name))
	case strings.ContainsFunc(name, illegalInTopicName):
		return Errorf(InvalidTopic, "topic name %q may hold only ASCII letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

func illegalInTopicName(r rune) bool {
	switch {
	case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
		return false
	default:
		return r != '.' && r != '_' && r != '-'
	}
}

// TopicID tells a topic from an earlier one of the same name. The zero value
// means that the id is unknown.
type TopicID [16]byte

// NewTopicID draws a version 4 UUID from random.
func NewTopicID(random io.Reader) (TopicID, error) {
	for {
		var id TopicID
		if _, err := io.ReadFull(random, id[:]); err != nil {
			return TopicID{}, fmt.Errorf("drawing a topic id: %w", err)
		}
		id[6] = id[6]&0x0f | 0x40
		id[8] = id[8]&0x3f | 0x80
		// A leading dash would read as a flag on a command line.
		if id.String()[0] != '-' {
			return id, nil
		}
	}
}

// ParseTopicID reads the form that String writes.
func ParseTopicID(text string) (TopicID, error) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != len(TopicID{}) {
		return TopicID{}, fmt.Errorf("%q is not a topic id: want 22 characters of URL-safe base64", text)
	}
	return TopicID(raw), nil
}

// IsZero reports whether the id is unknown.
func (id TopicID) IsZero() bool { return id == TopicID{} }

// String gives the id as Kafka prints and stores it.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// PartitionID is a partition's number within its topic.
type PartitionID int32

// TopicPartition names one partition.
type TopicPartition struct {
	Topic     string
	Partition PartitionID
}

// String gives "topic-partition", which is also the log's directory name.
func (tp TopicPartition) String() string {
	return tp.Topic + "-" + strconv.Itoa(int(tp.Partition))
}

// Compare orders by topic, then by partition.
func (tp TopicPartition) Compare(other TopicPartition) int {
	return cmp.Or(strings.Compare(tp.Topic, other.Topic), cmp.Compare(tp.Partition, other.Partition))
}
