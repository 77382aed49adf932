package group

import (
	"bytes"
	"math"
	"slices"
	"time"
	"unique"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/broker/internal/coordinator"
	"klamm/internal/coordrecord"
	"klamm/internal/record"
	"klamm/internal/wire"
	"klamm/kafka"
)

func (g *group) key() []byte {
	return coordrecord.OffsetsKey{Group: string(g.id), IsGroup: true}.Encode()
}

// store writes the group's generation and members. done may be nil.
func (g *group) store(now time.Time, done func(now time.Time, err error)) {
	value := kmsg.GroupMetadataValue{
		ProtocolType: g.protocolType, Generation: int32(g.generation), CurrentStateTimestamp: int64(g.stateSince),
	}
	if len(g.members) > 0 {
		value.Protocol, value.Leader = &g.protocol, new(string(g.leader))
	}
	for _, m := range g.members {
		value.Members = append(value.Members, kmsg.GroupMetadataValueMember{
			MemberID: string(m.id), InstanceID: m.instance.OnWire(), ClientID: m.ClientID, ClientHost: m.ClientHost,
			RebalanceTimeoutMillis: int32(m.RebalanceTimeout.Milliseconds()), SessionTimeoutMillis: int32(m.SessionTimeout.Milliseconds()),
			Subscription: m.metadataFor(g.protocol), Assignment: m.assignment,
		})
	}
	g.shard.Append(now, coordinator.Entry{
		Records: []coordinator.Record{{Key: g.key(), Value: coordrecord.EncodeGroup(value)}},
		Timeout: g.Settings.CommitTimeout,
		Done: func(now time.Time, err error) {
			switch kafka.CodeOf(err) {
			case kafka.MessageTooLarge:
				g.Logger.Error("A group's assignment is too large to store; raise max.message.bytes of "+kafka.OffsetsTopic,
					zap.String("group", string(g.id)))
				err = kafka.UnknownServerError // Clients give up on this, as they should.
			case kafka.RequestTimedOut:
				err = kafka.RebalanceInProgress
			default:
			}
			if done != nil {
				done(now, err)
			}
		},
	})
}

// Replay implements coordinator.Machine.
func (p *Partition) Replay(batch *record.Header, stored *record.Record) error {
	key, err := coordrecord.ReadOffsetsKey(stored.Key)
	if err != nil {
		return err
	}
	g := p.ensure(ID(key.Group))
	switch {
	case key.IsGroup && stored.Value == nil:
		g.forgetMembership()
	case key.IsGroup:
		return g.replayMembership(stored.Value)
	case stored.Value == nil:
		delete(g.offsets, key.Partition)
	default:
		committed, err := coordrecord.ReadCommittedOffset(stored.Value)
		if err != nil {
			return err
		}
		var within *coordinator.Transaction
		if batch.Has(record.Transactional) {
			within = &coordinator.Transaction{Producer: batch.ProducerID}
		}
		key.Partition.Topic = unique.Make(key.Partition.Topic).Value() // It was a view of the record.
		g.applyCommit(key.Partition, storedOffset{committed, stored.Offset}, within)
		return nil
	}
	g.dropIfUnused()
	return nil
}

// ReplayMarker implements coordinator.Machine.
func (p *Partition) ReplayMarker(producer kafka.ProducerID, commit bool) {
	p.CompleteTransaction(producer, commit, math.MaxInt64) // Nothing after it has been read.
}

// forgetMembership leaves a group that only has offsets.
func (g *group) forgetMembership() {
	for _, m := range slices.Backward(slices.Clone(g.members)) {
		g.remove(m)
	}
	g.state, g.stateSince, g.generation = Empty, kafka.NoTimestamp, 0
	g.protocolType, g.protocol, g.leader = "", "", ""
}

func (g *group) replayMembership(data []byte) error {
	value, err := coordrecord.ReadGroup(data)
	if err != nil {
		return err
	}
	g.forgetMembership()
	g.generation, g.stateSince = Generation(value.Generation), kafka.Timestamp(value.CurrentStateTimestamp)
	g.protocolType, g.protocol, g.leader = value.ProtocolType, wire.Text(value.Protocol), MemberID(wire.Text(value.Leader))
	for _, stored := range value.Members {
		if stored.RebalanceTimeoutMillis < 0 {
			stored.RebalanceTimeoutMillis = stored.SessionTimeoutMillis
		}
		g.state = Stable
		g.add(&member{
			id: MemberID(stored.MemberID), instance: InstanceOf(stored.InstanceID), assignment: bytes.Clone(stored.Assignment),
			Profile: Profile{
				ClientID: stored.ClientID, ClientHost: stored.ClientHost,
				SessionTimeout:   time.Duration(stored.SessionTimeoutMillis) * time.Millisecond,
				RebalanceTimeout: time.Duration(stored.RebalanceTimeoutMillis) * time.Millisecond,
				Protocols:        []Protocol{{Name: g.protocol, Metadata: bytes.Clone(stored.Subscription)}},
			},
		})
	}
	return nil
}
