// Package coordrecord reads and writes the records of Kafka's internal topics.
// Every key and value starts with a 16-bit version. Klamm writes the versions
// that Kafka 3.9 does, since Java coordinators and tools such as Burrow read
// them, and reads all that Kafka 3.9 reads.
package coordrecord

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// MaxStringLength is the longest name or text that a record can hold. Callers
// check their input against it before they encode.
const MaxStringLength = math.MaxInt16

// The versions of __consumer_offsets. A key's version also tells its kind.
const (
	offsetKeyVersion   = 1
	groupKeyVersion    = 2
	valueVersion       = 3
	expiringVersion    = 1 // The one version of an offset that has an expiry time.
	newestValueVersion = 4
)

// ErrUnknownVersion reports a record from a newer Kafka.
var ErrUnknownVersion = errors.New("unknown version")

func versionOf(what string, data []byte, newest int16) (int16, error) {
	if len(data) < 2 {
		return 0, fmt.Errorf("%s of %d bytes is too short", what, len(data))
	}
	version := int16(binary.BigEndian.Uint16(data))
	if version < 0 || version > newest {
		return 0, fmt.Errorf("%w %d of %s", ErrUnknownVersion, version, what)
	}
	return version, nil
}

// encoded guards against kmsg's nil for a string that is too long: stored, it
// would delete the key.
func encoded(data []byte) []byte {
	if data == nil {
		panic("coordrecord: a string is longer than MaxStringLength")
	}
	return data
}

// OffsetsKey is a key of __consumer_offsets: a group's offset in a partition,
// or with IsGroup the group itself.
type OffsetsKey struct {
	Group     string
	IsGroup   bool
	Partition kafka.TopicPartition
}

// Encode returns the key's bytes.
func (k OffsetsKey) Encode() []byte {
	dst := make([]byte, 0, 10+len(k.Group)+len(k.Partition.Topic))
	if k.IsGroup {
		return encoded((&kmsg.GroupMetadataKey{Version: groupKeyVersion, Group: k.Group}).AppendTo(dst))
	}
	key := kmsg.OffsetCommitKey{Version: offsetKeyVersion, Group: k.Group, Topic: k.Partition.Topic, Partition: int32(k.Partition.Partition)}
	return encoded(key.AppendTo(dst))
}

// ReadOffsetsKey decodes a key. Its strings are views of data.
func ReadOffsetsKey(data []byte) (OffsetsKey, error) {
	version, err := versionOf("a key", data, groupKeyVersion)
	if err != nil {
		return OffsetsKey{}, err
	}
	if version == groupKeyVersion {
		var key kmsg.GroupMetadataKey
		err = key.UnsafeReadFrom(data)
		return OffsetsKey{Group: key.Group, IsGroup: true}, err
	}
	var key kmsg.OffsetCommitKey
	err = key.UnsafeReadFrom(data)
	return OffsetsKey{Group: key.Group, Partition: kafka.TopicPartition{Topic: key.Topic, Partition: kafka.PartitionID(key.Partition)}}, err
}

// CommittedOffset is where a group will go on reading a partition.
type CommittedOffset struct {
	Offset      kafka.Offset
	LeaderEpoch kafka.LeaderEpoch
	Metadata    string
	CommitTime  kafka.Timestamp
	ExpireTime  kafka.Timestamp // NoTimestamp unless an old client chose one.
}

// Encode returns the value's bytes.
func (o CommittedOffset) Encode() []byte {
	value := kmsg.OffsetCommitValue{
		Version: valueVersion, Offset: int64(o.Offset), LeaderEpoch: int32(o.LeaderEpoch), Metadata: o.Metadata,
		CommitTimestamp: int64(o.CommitTime), ExpireTimestamp: int64(o.ExpireTime),
	}
	if o.ExpireTime != kafka.NoTimestamp {
		value.Version = expiringVersion
	}
	return encoded(value.AppendTo(make([]byte, 0, 28+len(o.Metadata))))
}

// ReadCommittedOffset decodes the value of an offset's key.
func ReadCommittedOffset(data []byte) (CommittedOffset, error) {
	if _, err := versionOf("an offset", data, newestValueVersion); err != nil {
		return CommittedOffset{}, err
	}
	var value kmsg.OffsetCommitValue
	err := value.ReadFrom(data)
	return CommittedOffset{
		Offset: kafka.Offset(value.Offset), LeaderEpoch: kafka.LeaderEpoch(value.LeaderEpoch), Metadata: value.Metadata,
		CommitTime: kafka.Timestamp(value.CommitTimestamp), ExpireTime: kafka.Timestamp(value.ExpireTimestamp),
	}, err
}

// EncodeGroup returns the value of a group's key.
func EncodeGroup(group kmsg.GroupMetadataValue) []byte {
	group.Version = valueVersion
	return encoded(group.AppendTo(nil))
}

// ReadGroup decodes the value of a group's key. Its byte fields are views of data.
func ReadGroup(data []byte) (group kmsg.GroupMetadataValue, err error) {
	if _, err = versionOf("a group", data, newestValueVersion); err == nil {
		err = group.ReadFrom(data)
	}
	return group, err
}
