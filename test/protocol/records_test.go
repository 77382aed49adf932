package protocol_test

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func produceRequests(r recording) {
	topic := r.newTopic("written", 1, "max.message.bytes", "1000")
	write := func(records []byte) *kmsg.ProduceRequest { return produce(topic.name, 0, records) }
	r.askAll("an old message", 0, 2, write(oldMessage("old")))
	r.ask("no message", 2, write([]byte{}))
	r.askAll("a batch", 3, 11, write(batch(nil, "a", "b")))
	r.askAll("unknown topic", 3, 11, produce("absent", 0, batch(nil, "a")))
	r.ask("unknown partition", 11, produce(topic.name, 1, batch(nil, "a")))
	badAcks := write(batch(nil, "a"))
	badAcks.Acks = 2
	r.ask("bad acks", 11, badAcks)

	flipped := batch(nil, "a")
	flipped[len(flipped)-2] ^= 1
	for _, bad := range []struct {
		label   string
		records []byte
	}{
		{"bad checksum", flipped},
		{"too large", batch(nil, strings.Repeat("x", 1000))},
		{"two batches", append(batch(nil, "a"), batch(nil, "b")...)},
		{"an old message", oldMessage("old")},
		{"no batch", []byte{}},
		{"first offset", batch(func(b *kmsg.RecordBatch) { b.FirstOffset = 5 }, "a")},
		{"wrong count", batch(func(b *kmsg.RecordBatch) { b.NumRecords = 2 }, "a")},
		{"control", batch(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }, "a")},
		{"no sequence", batch(fromProducer(1, 0, -1), "a")},
	} {
		r.ask(bad.label, 11, write(bad.records))
	}
	r.ask("zstd", 6, write(batch(func(b *kmsg.RecordBatch) { b.Attributes = 4 }, "a")))
	r.ask("unset timestamp", 11, write(batch(func(b *kmsg.RecordBatch) { b.MaxTimestamp = -1 }, "a", "b")))

	r.ask("unknown producer", 11, write(batch(fromProducer(7, 1, 10), "a")))
	r.ask("next", 11, write(batch(fromProducer(7, 1, 11), "a")))
	r.ask("duplicate", 11, write(batch(fromProducer(7, 1, 10), "a")))
	r.ask("gap", 11, write(batch(fromProducer(7, 1, 20), "a")))
	r.ask("old epoch", 11, write(batch(fromProducer(7, 0, 12), "a")))
	r.ask("new epoch, not from 0", 11, write(batch(fromProducer(7, 2, 12), "a")))
	r.ask("new epoch", 11, write(batch(fromProducer(7, 2, 0), "a")))
	r.ask("all that was written", 17, topic.fetch(0))

	r.ask("no key", 11, produce(r.newTopic("compacted", 1, "cleanup.policy", "compact").name, 0, batch(nil, "a")))
	r.ask("late", 11, produce(r.newTopic("timely", 1, "message.timestamp.before.max.ms", "1").name, 0, batch(nil, "a")))
}

func fetchRequests(r recording) {
	topic := r.newTopic("read", 2)
	r.do(11, produce(topic.name, 0, batch(nil, "a", "b", "c")))
	r.do(11, produce(topic.name, 0, batch(nil, "d")))
	with := func(offset int64, change func(*kmsg.FetchRequest, *kmsg.FetchRequestTopicPartition)) *kmsg.FetchRequest {
		request := topic.fetch(offset)
		change(request, &request.Topics[0].Partitions[0])
		return request
	}
	type (
		request   = *kmsg.FetchRequest
		partition = *kmsg.FetchRequestTopicPartition
	)
	r.askAll("records, and an empty partition", 4, 17, topic.fetch(1, 0))
	r.askAll("at the end", 0, 17, topic.fetch(4))
	r.askAll("past the end", 0, 17, topic.fetch(5))
	r.askAll("unknown topic", 0, 17, topicRef{"absent", [16]byte{7}}.fetch(0))
	r.askAll("committed only", 4, 17, with(0, func(q request, _ partition) { q.IsolationLevel = 1 }))
	r.askAll("a newer epoch", 9, 17, with(0, func(_ request, p partition) { p.CurrentLeaderEpoch = 1 }))
	r.askAll("diverged", 12, 17, with(9, func(_ request, p partition) { p.LastFetchedEpoch = 0 }))
	r.ask("an unknown last epoch", 17, with(1, func(_ request, p partition) { p.LastFetchedEpoch = 5 }))
	r.ask("not a replica", 12, with(0, func(q request, _ partition) { q.ReplicaID = 9 }))
	r.ask("not a replica", 17, with(0, func(q request, p partition) { q.ReplicaState.ID, p.CurrentLeaderEpoch = 9, 0 }))

	// Only the first partition with records may pass the limits, by one batch.
	large := r.newTopic("large", 2)
	for partition := range int32(2) {
		r.do(11, produce(large.name, partition, batch(nil, strings.Repeat("x", 500_000))))
	}
	limited := large.fetch(0, 0)
	limited.MaxBytes = 1000
	r.askAll("oversized batches", 11, 13, limited)

	r.askAll("old formats", 0, 3, topic.fetch(3))
}

func fetchSessionRequests(r recording) {
	topic := r.newTopic("followed", 2)
	r.do(11, produce(topic.name, 0, batch(nil, "a")))
	for _, version := range []int16{7, 17} {
		first := topic.fetch(1, 0)
		first.SessionEpoch = 0
		id := r.ask("open", version, first).(*kmsg.FetchResponse).SessionID
		next := func(epoch int32, offsets ...int64) *kmsg.FetchRequest {
			request := topic.fetch(offsets...)
			request.SessionID, request.SessionEpoch = id, epoch
			return request
		}
		r.ask("no news", version, next(1))
		r.ask("moved back", version, next(2, 0))
		r.ask("not moved on", version, next(3))
		forget := next(4)
		forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic.name, TopicID: topic.id, Partitions: []int32{0}}}
		r.ask("forgotten", version, forget)
		r.ask("wrong epoch", version, next(9))

		waiting := next(5)
		waiting.MinBytes, waiting.MaxWaitMillis = 1, 120_000
		r.send(version, waiting)
		r.another().do(11, produce(topic.name, 1, batch(nil, "wakes")))
		r.note("woken", r.receive(waiting))
		r.ask("close", version, next(-1, 1))
		r.ask("closed", version, next(6))
		topic = r.newTopic(fmt.Sprint("followed-after-", version), 2)
		r.do(11, produce(topic.name, 0, batch(nil, "a")))
	}
}

func offsetRequests(r recording) {
	topic := r.newTopic("searched", 1)
	r.do(11, produce(topic.name, 0, batch(nil, "a", "b", "c")))
	r.do(11, produce(topic.name, 0, batch(nil, "d")))
	list := func(name string, when int64, epoch int32) *kmsg.ListOffsetsRequest {
		return &kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{
			{Timestamp: when, MaxNumOffsets: 5, CurrentLeaderEpoch: epoch},
		}}}}
	}
	for _, when := range []int64{-1, -2} {
		r.ask(fmt.Sprint("time ", when), 0, list(topic.name, when, -1))
	}
	for _, when := range []int64{-1, -2, -3, -4, -5, -6, 0, someTime + 1, someTime + 100} {
		r.askAll(fmt.Sprint("time ", when), 1, 9, list(topic.name, when, -1))
	}
	r.askAll("unknown topic", 0, 9, list("absent", -1, -1))
	r.ask("a newer epoch", 9, list(topic.name, -1, 1))

	epochEnd := func(name string, current, epoch int32) kmsg.Request {
		return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
			Topic: name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: current, LeaderEpoch: epoch}},
		}}}
	}
	r.askAll("the current epoch", 0, 4, epochEnd(topic.name, 0, 0))
	r.ask("a later epoch", 4, epochEnd(topic.name, 0, 3))
	r.ask("from a newer epoch", 4, epochEnd(topic.name, 1, 0))
	r.ask("unknown topic", 4, epochEnd("absent", 0, 0))

	cut := func(name string, before int64) kmsg.Request {
		return &kmsg.DeleteRecordsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteRecordsRequestTopic{{
			Topic: name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: before}},
		}}}
	}
	r.askAll("inside a batch", 0, 2, cut(topic.name, 2))
	r.ask("the new start", 9, list(topic.name, -2, -1))
	r.ask("a time before it", 9, list(topic.name, 0, -1))
	r.ask("before the start", 17, topic.fetch(1))
	r.ask("already gone", 2, cut(topic.name, 1))
	r.ask("past the end", 2, cut(topic.name, 9))
	r.ask("everything", 2, cut(topic.name, -1))
	r.ask("unknown topic", 2, cut("absent", 0))
	r.ask("a compacted topic", 2, cut(r.newTopic("kept", 1, "cleanup.policy", "compact").name, 0))
}
