package api

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"klamm/broker/internal/network"
	"klamm/broker/internal/quota"
	"klamm/broker/internal/replica"
	"klamm/internal/wire"
	"klamm/kafka"
	"klamm/logstore"
)

// fetchEncoder writes a Fetch response. It is the one message that kmsg does
// not encode, because kmsg wants the records in memory and here they stay in
// their files. A test holds its bytes equal to kmsg's.
type fetchEncoder struct {
	call
	out           *network.Output
	readCommitted bool

	leaders []leaderHint
	err     error
}

// The tagged fields of a partition, and of the whole response.
const (
	divergingEpochTag = 0
	currentLeaderTag  = 1
	brokersTag        = 0
)

// response takes over the results' records. After an error, the output holds
// none of this response.
func (e *fetchEncoder) response(now time.Time, sessionID int32, results []replica.FetchResult) error {
	mark := e.out.Mark()
	e.out.Bytes = e.header.BeginResponse(e.out.Bytes)
	throttleAt := len(e.out.Bytes)
	if e.header.Version >= 1 {
		e.int32(0) // The throttle time, once the size is known.
	}
	if e.header.Version >= 7 {
		e.int16(int16(kafka.NoError))
		e.int32(sessionID)
	}
	topics := 0
	for rest := results; len(rest) > 0; rest = rest[sameTopic(rest):] {
		topics++
	}
	e.length(topics)
	for len(results) > 0 {
		count := sameTopic(results)
		e.topic(results[:count])
		results = results[count:]
	}
	e.brokers()
	if e.err != nil {
		e.out.DropSince(mark)
		return e.err
	}
	inMemory, size := e.out.Since(mark)
	wire.SetLength(inMemory, size)
	if e.meter != nil {
		e.charge(now, quota.Fetch, float64(size))
		e.chargeTime(now)
	}
	if e.header.Version >= 1 {
		binary.BigEndian.PutUint32(e.out.Bytes[throttleAt:], uint32(e.throttleMillis(now)))
	}
	return nil
}

// sameTopic counts the leading results that share a topic. Their order is kept,
// so a topic can appear more than once, as it does from Kafka.
func sameTopic(results []replica.FetchResult) int {
	count := 1
	for count < len(results) && results[count].Topic == results[0].Topic && results[count].TopicID == results[0].TopicID {
		count++
	}
	return count
}

func (e *fetchEncoder) topic(results []replica.FetchResult) {
	switch {
	case e.header.Version >= 13:
		e.out.Bytes = kbin.AppendUuid(e.out.Bytes, results[0].TopicID)
	case e.header.Flexible:
		e.out.Bytes = kbin.AppendCompactString(e.out.Bytes, results[0].Topic)
	default:
		e.out.Bytes = kbin.AppendString(e.out.Bytes, results[0].Topic)
	}
	e.length(len(results))
	for i := range results {
		e.partition(&results[i])
	}
	e.tagCount(0)
}

func (e *fetchEncoder) partition(result *replica.FetchResult) {
	version := e.header.Version
	var converted []byte
	if version < 4 && result.Records.Len() > 0 {
		converted = e.downConvert(result)
	}
	e.Stats.FetchErrors.add(result.Err)
	e.int32(int32(result.Partition))
	e.int16(int16(fetchErrorFor(version, result.Err)))
	e.int64(int64(result.HighWatermark))
	if version >= 4 {
		e.int64(int64(result.LastStable))
		if version >= 5 {
			e.int64(int64(result.LogStart))
		}
		e.aborted(result.Records.Aborted())
	}
	if version >= 11 {
		e.int32(int32(result.ReadFrom))
	}
	// No records are an empty field: librdkafka cannot read a null one.
	e.length(len(converted) + result.Records.Len())
	e.out.Bytes = append(e.out.Bytes, converted...)
	if err := e.out.AppendRecords(result.Records); err != nil {
		e.err = err
	}
	if e.header.Flexible {
		e.partitionTags(result)
	}
}

func (e *fetchEncoder) aborted(transactions []logstore.AbortedTransaction) {
	if !e.readCommitted {
		e.length(-1)
		return
	}
	e.length(len(transactions))
	for _, transaction := range transactions {
		e.int64(int64(transaction.ProducerID))
		e.int64(int64(transaction.FirstOffset))
		e.tagCount(0)
	}
}

func (e *fetchEncoder) partitionTags(result *replica.FetchResult) {
	if result.Diverging != replica.NoEpochEnd {
		e.onlyTag(divergingEpochTag, 4+8+1)
		e.int32(int32(result.Diverging.Epoch))
		e.int64(int64(result.Diverging.End))
	} else if hint, ok := e.leaderHint(kafka.TopicPartition{Topic: result.Name, Partition: result.Partition}, result.Err); ok && e.header.Version >= 16 {
		e.onlyTag(currentLeaderTag, 4+4+1)
		e.int32(int32(hint.id))
		e.int32(int32(hint.epoch))
		if !slices.ContainsFunc(e.leaders, func(known leaderHint) bool { return known.id == hint.id }) {
			e.leaders = append(e.leaders, hint)
		}
	}
	// This ends the tag's own struct or, if there was no tag, the partition.
	e.tagCount(0)
}

// brokers ends the response with the addresses of the leaders that it hinted at.
func (e *fetchEncoder) brokers() {
	if len(e.leaders) == 0 {
		e.tagCount(0)
		return
	}
	field := kbin.AppendCompactArrayLen(nil, len(e.leaders))
	for _, leader := range e.leaders {
		field = kbin.AppendInt32(field, int32(leader.id))
		field = kbin.AppendCompactString(field, leader.Host)
		field = kbin.AppendInt32(field, leader.Port)
		field = append(kbin.AppendCompactNullableString(field, leader.rack), 0)
	}
	e.onlyTag(brokersTag, len(field))
	e.out.Bytes = append(e.out.Bytes, field...)
}

func (e *fetchEncoder) int16(n int16) { e.out.Bytes = kbin.AppendInt16(e.out.Bytes, n) }
func (e *fetchEncoder) int32(n int32) { e.out.Bytes = kbin.AppendInt32(e.out.Bytes, n) }
func (e *fetchEncoder) int64(n int64) { e.out.Bytes = kbin.AppendInt64(e.out.Bytes, n) }
func (e *fetchEncoder) uvarint(n int) { e.out.Bytes = kbin.AppendUvarint(e.out.Bytes, uint32(n)) }

// length writes the size of an array or a byte field, where -1 is null.
func (e *fetchEncoder) length(n int) {
	if e.header.Flexible {
		e.uvarint(n + 1)
	} else {
		e.int32(int32(n))
	}
}

func (e *fetchEncoder) tagCount(n int) {
	if e.header.Flexible {
		e.uvarint(n)
	}
}

// onlyTag begins a section that has one tagged field, of size bytes.
func (e *fetchEncoder) onlyTag(tag, size int) {
	e.tagCount(1)
	e.uvarint(tag)
	e.uvarint(size)
}
