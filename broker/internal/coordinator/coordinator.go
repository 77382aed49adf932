// Package coordinator is what the group and transaction coordinators share.
// Each keeps its state in an internal topic. A key, such as a group's name,
// hashes to one partition of it, and whoever leads that partition coordinates
// the key. A new leader rebuilds the state by reading the partition.
//
// The state of one partition is a Machine: plain code that runs under one lock,
// never waits, and reaches the log and the clock only through its Shard.
package coordinator

import (
	"math"
	"time"
	"unicode/utf16"

	"klamm/broker/internal/metadata"
	"klamm/broker/internal/replica"
	"klamm/internal/record"
	"klamm/kafka"
)

// PartitionFor returns the partition, out of count, that holds a key. It is
// Java's string hash, which runs over UTF-16, so every broker agrees on it.
func PartitionFor(key string, count int) kafka.PartitionID {
	var hash int32
	for _, r := range key {
		if high, low := utf16.EncodeRune(r); r > math.MaxUint16 {
			hash, r = 31*hash+high, low
		}
		hash = 31*hash + r
	}
	// The lowest int32 has no opposite, and Kafka makes it 0.
	return kafka.PartitionID(int(max(hash, -hash, 0)) % count)
}

// Locate returns the partition of an internal topic that holds a key, and false
// if the cluster does not have the topic yet.
func Locate(cluster *metadata.Cluster, topic, key string) (kafka.TopicPartition, bool) {
	known := cluster.Topic(topic)
	if known == nil {
		return kafka.TopicPartition{}, false
	}
	return kafka.TopicPartition{Topic: topic, Partition: PartitionFor(key, len(known.Partitions))}, true
}

// Machine is the state that one partition holds.
type Machine interface {
	// Replay takes a stored record while the partition loads. The record's bytes
	// are valid only during the call. An error skips it, with a warning.
	Replay(batch *record.Header, stored *record.Record) error
	// ReplayMarker takes the end of a producer's transaction while it loads.
	ReplayMarker(producer kafka.ProducerID, commit bool)
	// Start comes after the last record, and before any request.
	Start(now time.Time)
	// Stop comes when the partition is no longer led here, after every open
	// Entry has had its Done. It must answer the requests that still wait.
	Stop(now time.Time)
}

// Shard is a Machine's way to the world. It calls back under the machine's
// lock, and never from inside Append or At.
type Shard interface {
	// Append writes an entry's records as one batch. Entries are applied in order.
	Append(now time.Time, entry Entry)
	// At calls fire once the time has come. Timers cannot be cancelled: fire
	// checks whether it is still wanted.
	At(when time.Time, fire func(now time.Time))
	// Epoch is the partition's leader epoch, which fences earlier coordinators.
	Epoch() kafka.LeaderEpoch
	// Partition is the number by which Host.WithPartition finds the machine.
	Partition() kafka.PartitionID
}

// Record is a key and its new value, where nil deletes the key.
type Record struct{ Key, Value []byte }

// Entry is a change that takes effect once the replicas have it.
type Entry struct {
	Records []Record
	// Transaction is set for records that count only if it commits.
	Transaction *Transaction

	// Apply, if set, runs when the batch is committed, with its first offset.
	// That may be after Done has reported a timeout: what is in the log counts,
	// so memory must follow it.
	Apply func(now time.Time, first kafka.Offset)
	// Done, if set, runs exactly once: after Apply with nil, or with an error
	// that carries the code for a client. After RequestTimedOut, Apply or the
	// machine's Stop is still to come. After any other error, Apply never comes.
	Done func(now time.Time, err error)
	// Timeout is how long Done may wait. Zero is for ever.
	Timeout time.Duration
}

// Transaction names the producer whose transaction an entry belongs to.
type Transaction struct {
	Producer kafka.ProducerID
	Epoch    kafka.ProducerEpoch
	Origin   replica.Origin
}
