package replica

import (
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/internal/wakeup"
	"klamm/kafka"
)

// maxProposalBackoff bounds the wait between tries at reaching the controller.
const maxProposalBackoff = time.Second

// Proposer takes the leaders' ISR changes to the controller, many to a request
// and one request at a time. It also looks for followers that lag.
type Proposer struct {
	manager *Manager
	wake    chan struct{}

	mu        sync.Mutex // Guards submitted. Taken under a partition's lock.
	submitted []*Partition

	inFlight []proposal
	retry    backoff
	sweepAt  time.Time
}

// proposal is one partition's part of an AlterPartition request.
type proposal struct {
	partition      *Partition
	topicID        kafka.TopicID
	leaderEpoch    kafka.LeaderEpoch
	partitionEpoch kafka.PartitionEpoch
	isr            []kafka.BrokerID
	joiner         registration
}

// Wake implements peer.Caller.
func (s *Proposer) Wake() <-chan struct{} { return s.wake }

func (s *Proposer) submit(p *Partition) {
	s.mu.Lock()
	s.submitted = append(s.submitted, p)
	s.mu.Unlock()
	wakeup.Signal(s.wake)
}

// Next implements peer.Caller.
func (s *Proposer) Next(now time.Time) (kmsg.Request, time.Time) {
	if !now.Before(s.sweepAt) {
		s.manager.CheckSelf(now) // After a pause of the whole process, this may be the first to run.
		for _, p := range s.manager.hosted("") {
			p.checkForLag(now)
		}
		s.sweepAt = now.Add(max(s.manager.options.Config().ReplicaLagTimeMax/2, firstBackoff))
	}
	if now.Before(s.retry.until) {
		return nil, wakeup.Earliest(s.retry.until, s.sweepAt)
	}
	s.mu.Lock()
	submitted := s.submitted
	s.submitted = nil
	s.mu.Unlock()

	slices.SortFunc(submitted, byPartitionID)
	s.inFlight = nil
	for _, p := range slices.Compact(submitted) {
		if open, ok := p.openProposal(); ok {
			s.inFlight = append(s.inFlight, open)
		}
	}
	if len(s.inFlight) == 0 {
		return nil, s.sweepAt
	}
	return s.request(), time.Time{}
}

func (s *Proposer) request() *kmsg.AlterPartitionRequest {
	request := kmsg.NewPtrAlterPartitionRequest()
	request.Version = s.manager.options.Config().Protocol.AlterPartition
	request.BrokerID = int32(s.manager.options.Self)
	request.BrokerEpoch = int64(s.manager.options.BrokerEpoch())
	for _, open := range s.inFlight {
		if open.topicID.IsZero() {
			request.Version = min(request.Version, 1) // The last that names topics.
		}
		tp := open.partition.id
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != tp.Topic {
			request.Topics = append(request.Topics, kmsg.AlterPartitionRequestTopic{Topic: tp.Topic, TopicID: open.topicID})
		}
		// The recovery state stays 0: an uncleanly elected leader has nothing
		// to repair, and so reports itself recovered with its first change.
		change := kmsg.AlterPartitionRequestTopicPartition{
			Partition:      int32(tp.Partition),
			LeaderEpoch:    int32(open.leaderEpoch),
			PartitionEpoch: int32(open.partitionEpoch),
			NewISR:         kafka.Int32s(open.isr),
		}
		for _, id := range change.NewISR {
			member := kmsg.AlterPartitionRequestTopicPartitionNewEpochISR{BrokerID: id, BrokerEpoch: int64(kafka.NoBrokerEpoch)}
			if kafka.BrokerID(id) == open.joiner.id {
				member.BrokerEpoch = int64(open.joiner.brokerEpoch)
			}
			change.NewEpochISR = append(change.NewEpochISR, member)
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, change)
	}
	return request
}

// Done implements peer.Caller. A proposal whose fate is unknown is sent again
// unchanged, and the controller answers a repeat with success.
func (s *Proposer) Done(now time.Time, response kmsg.Response, err error) {
	answers := map[PartitionKey]*kmsg.AlterPartitionResponseTopicPartition{}
	if altered, ok := response.(*kmsg.AlterPartitionResponse); ok && altered.ErrorCode != 0 {
		err = kafka.ErrorCode(altered.ErrorCode)
	} else if ok {
		for _, topic := range altered.Topics {
			for i, answer := range topic.Partitions {
				key := PartitionKey{TopicID: topic.TopidID, Topic: topic.Topic, Partition: kafka.PartitionID(answer.Partition)}
				answers[key] = &topic.Partitions[i]
			}
		}
	}
	unsettled := 0
	for _, open := range s.inFlight {
		p := open.partition
		answer := answers[PartitionKey{TopicID: open.topicID, Partition: p.id.Partition}]
		if answer == nil {
			answer = answers[PartitionKey{Topic: p.id.Topic, Partition: p.id.Partition}]
		}
		if answer == nil || !p.settleProposal(now, open, answer) {
			unsettled++
			s.submit(p)
		}
	}
	if unsettled == 0 {
		s.retry = backoff{}
	} else if s.retry.fail(now, maxProposalBackoff) {
		s.manager.options.Logger.Warn("The controller is not taking ISR changes; still trying",
			zap.Int("partitions", unsettled), zap.Error(err))
	}
}

func (p *Partition) checkForLag(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.role != leading {
		return
	}
	at := p.moment(now)
	if p.lead.proposeShrink(at) {
		p.manager.proposer.submit(p)
	}
	p.advanceWatermark(at) // An outsider that held it back may have dropped behind.
}

func (p *Partition) openProposal() (proposal, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.role != leading || p.lead.proposed == nil {
		return proposal{}, false
	}
	return proposal{p, p.log.TopicID(), p.leaderEpoch, p.partitionEpoch, p.lead.proposed, p.lead.joiner}, true
}

// settleProposal returns false if the proposal must be sent again.
func (p *Partition) settleProposal(now time.Time, sent proposal, answer *kmsg.AlterPartitionResponseTopicPartition) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.role != leading || p.leaderEpoch != sent.leaderEpoch {
		return true // A new epoch brought its own ISR.
	}
	logger := p.manager.options.Logger.With(zap.Stringer("partition", p.id))
	switch code := kafka.ErrorCode(answer.ErrorCode); code {
	case kafka.NoError:
		if kafka.LeaderEpoch(answer.LeaderEpoch) != p.leaderEpoch {
			return true // The change ended a reassignment, and a LeaderAndIsr is on its way.
		}
		logger.Info("The ISR changed", zap.Int32s("from", kafka.Int32s(p.lead.isr)), zap.Int32s("to", answer.ISR))
		p.partitionEpoch = kafka.PartitionEpoch(answer.PartitionEpoch)
		p.manager.countISRChange(len(p.lead.isr), len(answer.ISR))
		p.lead.accept(kafka.BrokerIDs(answer.ISR))
		if p.lead.proposeExpulsion(p.moment(now)) {
			p.manager.proposer.submit(p)
		}
	case kafka.IneligibleReplica, kafka.OperationNotAttempted:
		p.lead.withdraw(p.manager.lagClock.read(now))
	case kafka.FencedLeaderEpoch, kafka.InvalidUpdateVersion, kafka.InvalidRequest, kafka.NewLeaderElected,
		kafka.UnknownTopicOrPartition, kafka.UnknownTopicID:
		// The stored state is not the one we know. Keeping the proposal open is
		// safe whatever it is, until the controller starts a new epoch.
		logger.Info("The controller has moved on from this leader's state", zap.Error(code))
		return true
	default:
		return false
	}
	p.advanceWatermark(p.moment(now))
	p.notify(stateChanged)
	return true
}
