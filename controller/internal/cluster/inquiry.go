package cluster

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/interbroker"
	"klamm/internal/logfile"
	"klamm/kafka"
)

// An inquiry asks with ListOffsets, as the tools that compare replicas do, which
// any replica of either kind answers. The question follows the LeaderAndIsr that
// took the leader away, so the log stays as it was described.
const (
	debuggingReplica = -2
	latestOffset     = -1
	largestTimestamp = -3
	// largestTimestampSince is the version that introduced that question.
	largestTimestampSince = 7
)

// inquiry is what the replicas of a partition without a leader have said. Each
// answer holds for one registration of its broker.
type inquiry struct {
	logs  map[kafka.BrokerID]logEnd
	asked ids // A question is on its way.
	// undated are Java brokers that have told the end of their log. The epoch of
	// their newest record takes a second question.
	undated ids
}

func (q *inquiry) answered(id kafka.BrokerID) bool {
	if q == nil {
		return false
	}
	_, told := q.logs[id]
	return told && !q.undated.has(id)
}

func (q *inquiry) forget(id kafka.BrokerID) {
	if q != nil {
		delete(q.logs, id)
		q.asked, q.undated = q.asked.without(id), q.undated.without(id)
	}
}

// reviewInquiry opens an inquiry if the partition needs one.
func (v *View) reviewInquiry(p *partition) {
	if p.inquiry == nil && v.inDoubt(p) {
		p.inquiry = &inquiry{logs: map[kafka.BrokerID]logEnd{}}
		v.inquiries.add(p)
		v.tell(p, 0)
	}
}

func (v *View) closeInquiry(p *partition) {
	p.inquiry = nil
	delete(v.inquiries, p)
}

func (r *round) questions(b *broker, partitions []*partition) []kmsg.Request {
	partitions = slices.DeleteFunc(slices.Clone(partitions), func(p *partition) bool {
		q := p.inquiry
		return q == nil || p.held || !p.replicas().has(b.ID) || !r.online(p, b.ID) || q.answered(b.ID) || q.asked.has(b.ID) && !b.uninformed
	})
	if len(partitions) == 0 {
		return nil
	}
	request := &kmsg.ListOffsetsRequest{Version: r.policy.Protocol.ListOffsets, ReplicaID: debuggingReplica}
	var asked []question
	for _, group := range byTopic(partitions) {
		t := kmsg.ListOffsetsRequestTopic{Topic: group[0].Topic}
		for _, p := range group {
			entry := kmsg.NewListOffsetsRequestTopicPartition()
			entry.Partition, entry.Timestamp = int32(p.Partition), latestOffset
			if p.inquiry.undated.has(b.ID) {
				entry.Timestamp = largestTimestamp
			}
			p.inquiry.asked = p.inquiry.asked.with(b.ID)
			t.Partitions, asked = append(t.Partitions, entry), append(asked, question{p, p.inquiry})
		}
		request.Topics = append(request.Topics, t)
	}
	b.questions[request] = asked
	return []kmsg.Request{request}
}

// question ties an answer to the inquiry that asked, since it may arrive during a later one.
type question struct {
	*partition
	of *inquiry
}

// questionsAnswered reports whether some must be asked again after a pause.
func (v *View) questionsAnswered(m Message, response *kmsg.ListOffsetsResponse) (retry bool) {
	answers := map[kafka.TopicPartition]*kmsg.ListOffsetsResponseTopicPartition{}
	for _, t := range response.Topics {
		for i, answer := range t.Partitions {
			answers[kafka.TopicPartition{Topic: t.Topic, Partition: kafka.PartitionID(answer.Partition)}] = &t.Partitions[i]
		}
	}
	for _, asked := range v.brokers[m.To].questions[m.Request] {
		p := asked.partition
		if p.inquiry != asked.of {
			continue
		}
		p.inquiry.asked = p.inquiry.asked.without(m.To)
		if answer := answers[p.TopicPartition]; answer == nil || answer.ErrorCode != 0 {
			retry = true
		} else {
			v.takeAnswer(p, m.To, answer)
		}
	}
	delete(v.brokers[m.To].questions, m.Request)
	return retry
}

func (v *View) takeAnswer(p *partition, from kafka.BrokerID, answer *kmsg.ListOffsetsResponseTopicPartition) {
	q := p.inquiry
	log := logEnd{end: kafka.Offset(answer.Offset), epoch: kafka.NoLeaderEpoch}
	switch epochs, told := interbroker.EpochsIn(answer); {
	case q.undated.has(from):
		log.end, log.epoch = q.logs[from].end, kafka.LeaderEpoch(answer.LeaderEpoch)
		q.undated = q.undated.without(from)
	case told:
		log.epochs, _ = logfile.DecodeEpochs(epochs) // Without them it is compared by its end.
		log.epoch = log.epochAt(log.end - 1)
	case log.end > 0 && v.policy.Protocol.ListOffsets >= largestTimestampSince:
		q.undated = q.undated.with(from)
		v.tell(p, 0)
	}
	q.logs[from] = log
	v.dirty.add(p)
}

// awaited lists the replicas that have yet to answer.
func (p *partition) awaited() ids {
	return p.replicas().where(func(id kafka.BrokerID) bool { return !p.inquiry.answered(id) })
}
