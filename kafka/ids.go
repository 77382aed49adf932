// Package kafka is the vocabulary that every other part of Klamm shares: the
// identifiers, offsets and epochs of Kafka's protocol, and its error codes.
// Each kind of number has its own type, so swapped arguments fail to compile.
package kafka

import "time"

// BrokerID names a broker within its cluster.
type BrokerID int32

// NoBroker stands where Kafka sends -1: no leader, no controller, or a fetch
// that comes from a consumer and not from a replica.
const NoBroker BrokerID = -1

// Offset is a record's place in its partition.
type Offset int64

// NoOffset is an offset that is unknown or does not apply.
const NoOffset Offset = -1

// LeaderEpoch counts a partition's leaderships. It is stamped on every batch,
// which lets two replicas find the point where their logs part.
type LeaderEpoch int32

// NoLeaderEpoch is an epoch that is unknown. In a request it skips the check.
const NoLeaderEpoch LeaderEpoch = -1

// PartitionEpoch is the version of a partition's state znode. It rises with
// every change of leader or ISR.
type PartitionEpoch int32

// ControllerEpoch counts the cluster's controller elections.
type ControllerEpoch int32

// BrokerEpoch tells one registration of a broker from the next. It is the
// ZooKeeper transaction id that created the broker's ephemeral znode.
type BrokerEpoch int64

// NoBrokerEpoch is the epoch of a broker that has not registered.
const NoBrokerEpoch BrokerEpoch = -1

// ProducerID names an idempotent or transactional producer.
type ProducerID int64

// NoProducerID marks a batch from a producer without idempotence.
const NoProducerID ProducerID = -1

// ProducerEpoch fences older instances of one producer.
type ProducerEpoch int16

// Timestamp is a time in milliseconds since the Unix epoch.
type Timestamp int64

// NoTimestamp is the timestamp of a record that has none.
const NoTimestamp Timestamp = -1

// TimestampOf converts t, dropping what is finer than a millisecond.
func TimestampOf(t time.Time) Timestamp { return Timestamp(t.UnixMilli()) }

// BrokerIDs converts a list of ids from the wire. The result is never nil.
func BrokerIDs(ids []int32) []BrokerID { return convert[BrokerID](ids) }

// Int32s converts a list of ids for the wire. The result is never nil.
func Int32s[ID ~int32](ids []ID) []int32 { return convert[int32](ids) }

func convert[To, From ~int32](from []From) []To {
	to := make([]To, len(from))
	for i, id := range from {
		to[i] = To(id)
	}
	return to
}
