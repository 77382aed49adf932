package dumplog

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/coordrecord"
	"klamm/internal/record"
)

// decoder returns the end of a record's line: its key and payload.
type decoder func(*record.Record) string

const tombstone = " payload: <DELETE>"

func decodeText(r *record.Record) (text string) {
	if r.Key != nil {
		text = " key: " + strings.ToValidUTF8(string(r.Key), "\uFFFD")
	}
	if r.Value != nil {
		text += " payload: " + strings.ToValidUTF8(string(r.Value), "\uFFFD")
	}
	return text
}

// versionOf returns the version that a key or value has been seen to start with.
func versionOf(b []byte) int { return int(int16(binary.BigEndian.Uint16(b))) }

func undecodable(r *record.Record, err error) string {
	return fmt.Sprintf(" key: Error at offset %d, skipping. %v", r.Offset, err)
}

func decodeTransaction(r *record.Record) string {
	id, err := coordrecord.ReadTransactionKey(r.Key)
	if errors.Is(err, coordrecord.ErrUnknownVersion) {
		return fmt.Sprintf(" key: unknown::version=%d", versionOf(r.Key))
	} else if err != nil {
		return undecodable(r, err)
	}
	key := " key: transaction_metadata::transactionalId=" + id
	if r.Value == nil {
		return key + tombstone
	}
	t, err := coordrecord.ReadTransaction(r.Value)
	if err != nil {
		return undecodable(r, err)
	}
	partitions := make([]string, len(t.Partitions))
	for i, tp := range t.Partitions {
		partitions[i] = tp.String()
	}
	return key + fmt.Sprintf(" payload: producerId:%d,producerEpoch:%d,state=%v,partitions=[%s],txnLastUpdateTimestamp=%d,txnTimeoutMs=%d",
		t.Producer.ID, t.Producer.Epoch, t.State, strings.Join(partitions, ","), t.Updated, t.Timeout.Milliseconds())
}

// object is the fields of a JSON object, encoded and in order. Which fields a
// record has depends on its version, which struct tags cannot say.
type object []string

func (o object) with(name string, value any) object { return o.withIf(true, name, value) }

func (o object) withIf(present bool, name string, value any) object {
	if !present {
		return o
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Numbers, text and objects always encode.
	return append(o, strconv.Quote(name)+":"+strings.TrimSpace(text.String()))
}

func (o object) String() string { return "{" + strings.Join(o, ",") + "}" }

// MarshalJSON implements json.Marshaler.
func (o object) MarshalJSON() ([]byte, error) { return []byte(o.String()), nil }

func objects[Item any](items []Item, convert func(Item) object) []object {
	converted := make([]object, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func decodeOffsets(r *record.Record) string {
	key, err := coordrecord.ReadOffsetsKey(r.Key)
	if errors.Is(err, coordrecord.ErrUnknownVersion) {
		return fmt.Sprintf(" key: Unknown record type %d at offset %d, skipping.", versionOf(r.Key), r.Offset)
	} else if err != nil {
		return undecodable(r, err)
	}
	data := object{}.with("group", key.Group).
		withIf(!key.IsGroup, "topic", key.Partition.Topic).withIf(!key.IsGroup, "partition", key.Partition.Partition)
	text := " key: " + object{}.with("type", strconv.Itoa(versionOf(r.Key))).with("data", data).String()
	switch {
	case r.Value == nil:
		return text + tombstone
	case key.IsGroup:
		data, err = groupObject(r.Value)
	default:
		data, err = offsetObject(r.Value)
	}
	if err != nil {
		return undecodable(r, err)
	}
	return text + " payload: " + object{}.with("version", strconv.Itoa(versionOf(r.Value))).with("data", data).String()
}

func offsetObject(value []byte) (object, error) {
	o, err := coordrecord.ReadCommittedOffset(value)
	if err != nil {
		return nil, err
	}
	return object{}.with("offset", o.Offset).withIf(versionOf(value) >= 3, "leaderEpoch", o.LeaderEpoch).
		with("metadata", o.Metadata).with("commitTimestamp", o.CommitTime).
		withIf(versionOf(value) == 1, "expireTimestamp", o.ExpireTime), nil
}

func groupObject(value []byte) (object, error) {
	g, err := coordrecord.ReadGroup(value)
	if err != nil {
		return nil, err
	}
	version := versionOf(value)
	members := objects(g.Members, func(m kmsg.GroupMetadataValueMember) object {
		o := object{}.with("memberId", m.MemberID).withIf(version >= 3, "groupInstanceId", m.InstanceID).
			with("clientId", m.ClientID).with("clientHost", m.ClientHost).
			withIf(version >= 1, "rebalanceTimeout", m.RebalanceTimeoutMillis).with("sessionTimeout", m.SessionTimeoutMillis)
		if g.ProtocolType != "consumer" {
			return o.with("subscription", m.Subscription).with("assignment", m.Assignment)
		}
		return withAssignment(withSubscription(o, m.Subscription), m.Assignment)
	})
	return object{}.with("protocolType", g.ProtocolType).with("generation", g.Generation).with("protocol", g.Protocol).
		with("leader", g.Leader).withIf(version >= 2, "currentStateTimestamp", g.CurrentStateTimestamp).with("members", members), nil
}

func partitionsObject(topic string, partitions []int32) object {
	return object{}.with("topic", topic).with("partitions", append([]int32{}, partitions...))
}

// withSubscription adds a consumer's subscription, as base64 if it does not decode.
func withSubscription(o object, encoded []byte) object {
	var s kmsg.ConsumerMemberMetadata
	if s.ReadFrom(encoded) != nil {
		return o.with("subscription", encoded)
	}
	owned := objects(s.OwnedPartitions, func(t kmsg.ConsumerMemberMetadataOwnedPartition) object {
		return partitionsObject(t.Topic, t.Partitions)
	})
	return o.with("subscription", object{}.with("topics", append([]string{}, s.Topics...)).with("userData", s.UserData).
		withIf(s.Version >= 1, "ownedPartitions", owned).withIf(s.Version >= 2, "generationId", s.Generation).
		withIf(s.Version >= 3, "rackId", s.Rack))
}

func withAssignment(o object, encoded []byte) object {
	var a kmsg.ConsumerMemberAssignment
	if a.ReadFrom(encoded) != nil {
		return o.with("assignment", encoded)
	}
	assigned := objects(a.Topics, func(t kmsg.ConsumerMemberAssignmentTopic) object { return partitionsObject(t.Topic, t.Partitions) })
	return o.with("assignment", object{}.with("assignedPartitions", assigned).with("userData", a.UserData))
}
