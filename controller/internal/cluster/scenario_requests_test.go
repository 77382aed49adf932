package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/interbroker"
	"klamm/internal/logfile"
	"klamm/kafka"
)

// send prints each broker's requests in order. Brokers that get the same share a heading.
func (s *scenario) send(messages []Message) {
	var texts []string
	recipients := map[string][]kafka.BrokerID{}
	for _, group := range Grouped(messages, func(m Message) string { return fmt.Sprint(m.To) }) {
		to, text := group[0].To, ""
		s.pending[to] = append(s.pending[to], group...)
		for _, m := range group {
			text += "\n  " + requestText(m.Request)
		}
		if !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
		recipients[text] = append(recipients[text], to)
	}
	for _, text := range texts {
		s.printf("to %s%s", list(recipients[text]), text)
	}
}

func requestText(request kmsg.Request) string {
	name, parts := kmsg.NameForKey(request.Key()), []string(nil)
	add := func(format string, values ...any) { parts = append(parts, fmt.Sprintf(format, values...)) }
	switch request := request.(type) {
	case *kmsg.LeaderAndISRRequest:
		for _, t := range request.TopicStates {
			for _, p := range t.PartitionStates {
				add("%s-%d leader=%d epoch=%d replicas=%s%s", t.Topic, p.Partition, p.Leader, p.LeaderEpoch,
					assignmentText(p.Replicas, p.AddingReplicas, p.RemovingReplicas), flag(p.IsNew, "new"))
			}
		}
	case *kmsg.UpdateMetadataRequest:
		add("%d brokers", len(request.LiveBrokers))
		for _, t := range request.TopicStates {
			for _, p := range t.PartitionStates {
				add("%s-%d leader=%d isr=%s%s", t.Topic, p.Partition, p.Leader, list(p.ISR),
					flag(len(p.OfflineReplicas) > 0, "offline="+list(p.OfflineReplicas)))
			}
		}
	case *kmsg.StopReplicaRequest:
		for _, t := range request.Topics {
			for _, p := range t.PartitionStates {
				add("%s-%d epoch=%d%s", t.Topic, p.Partition, p.LeaderEpoch, flag(p.Delete, "delete"))
			}
		}
	case *kmsg.ListOffsetsRequest:
		for _, t := range request.Topics {
			for _, p := range t.Partitions {
				add("%s-%d%s", t.Topic, p.Partition, flag(p.Timestamp == largestTimestamp, "newest"))
			}
		}
	case *kmsg.AlterReplicaLogDirsRequest:
		for _, dir := range request.Dirs {
			for _, t := range dir.Topics {
				add("%s%s in %s", t.Topic, list(t.Partitions), dir.Dir)
			}
		}
	}
	return name + " " + strings.Join(parts, "; ")
}

func list[ID ~int32](ids []ID) string {
	return strings.NewReplacer("[", "(", "]", ")", " ", ",").Replace(fmt.Sprint(ids))
}

func assignmentText[ID ~int32](replicas, adding, removing []ID) string {
	return list(replicas) + flag(len(adding) > 0, "+"+list(adding)) + flag(len(removing) > 0, "-"+list(removing))
}

func flag(set bool, text string) string {
	if set {
		return " " + text
	}
	return ""
}

func (s *scenario) reply(a args) {
	code := int16(a.number("error"))
	for _, id := range a.ids("from") {
		for _, m := range s.pending[id] {
			if s.view.Replied(m, answer(m.Request, code)) {
				s.printf("retry later")
			}
		}
		s.pending[id] = nil
	}
}

// answerInquiry gives one answer for every partition that a broker was asked about.
func (s *scenario) answerInquiry(a args) {
	id := a.ids("from")[0]
	told := kmsg.ListOffsetsResponseTopicPartition{
		ErrorCode: int16(a.number("error")), Offset: int64(a.number("end")), LeaderEpoch: int32(a.number("epoch")),
	}
	if a.has("epochs") {
		var starts []logfile.EpochStart
		for pair := range slices.Chunk(a.ids("epochs"), 2) {
			starts = append(starts, logfile.EpochStart{Epoch: kafka.LeaderEpoch(pair[0]), Start: kafka.Offset(pair[1])})
		}
		interbroker.AttachEpochs(&told, logfile.EncodeEpochs(starts))
	}
	for _, m := range s.pending[id] {
		response := answer(m.Request, 0)
		if request, ok := m.Request.(*kmsg.ListOffsetsRequest); ok {
			response = answerEach(request, told)
		}
		if s.view.Replied(m, response) {
			s.printf("retry later")
		}
	}
	s.pending[id] = nil
}

func answerEach(request *kmsg.ListOffsetsRequest, told kmsg.ListOffsetsResponseTopicPartition) kmsg.Response {
	response := &kmsg.ListOffsetsResponse{}
	for _, t := range request.Topics {
		for _, p := range t.Partitions {
			told.Partition = p.Partition
			response.Topics = append(response.Topics, kmsg.ListOffsetsResponseTopic{Topic: t.Topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{told}})
		}
	}
	return response
}

// answer gives one code for every partition of a request.
func answer(request kmsg.Request, code int16) kmsg.Response {
	switch request := request.(type) {
	case *kmsg.LeaderAndISRRequest:
		response := &kmsg.LeaderAndISRResponse{}
		for _, t := range request.TopicStates {
			answers := kmsg.LeaderAndISRResponseTopic{TopicID: t.TopicID}
			for _, p := range t.PartitionStates {
				answers.Partitions = append(answers.Partitions, kmsg.LeaderAndISRResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
			}
			response.Topics = append(response.Topics, answers)
		}
		return response
	case *kmsg.StopReplicaRequest:
		response := &kmsg.StopReplicaResponse{}
		for _, t := range request.Topics {
			for _, p := range t.PartitionStates {
				response.Partitions = append(response.Partitions, kmsg.StopReplicaResponsePartition{Topic: t.Topic, Partition: p.Partition, ErrorCode: code})
			}
		}
		return response
	}
	return request.ResponseKind()
}
