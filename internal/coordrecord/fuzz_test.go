package coordrecord

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/fuzztest"
	"klamm/kafka"
)

// FuzzCoordinatorRecords reads bytes as every kind of key and value. What can
// be read must survive being written again, as a coordinator will do.
func FuzzCoordinatorRecords(f *testing.F) {
	tp := kafka.TopicPartition{Topic: "t", Partition: 1}
	group := kmsg.GroupMetadataValue{Version: newestValueVersion, Leader: new("m"), Members: []kmsg.GroupMetadataValueMember{{MemberID: "m", Assignment: []byte{1}}}}
	for _, seed := range [][]byte{
		OffsetsKey{Group: "g", Partition: tp}.Encode(), OffsetsKey{Group: "g", IsGroup: true}.Encode(),
		CommittedOffset{Offset: 1, Metadata: "m"}.Encode(), CommittedOffset{ExpireTime: kafka.NoTimestamp}.Encode(),
		EncodeGroup(group), group.AppendTo(nil), TransactionKey("id"),
		(&Transaction{State: TransactionOngoing, Timeout: time.Second, Partitions: []kafka.TopicPartition{tp}}).Encode(),
		(&kmsg.TxnMetadataValue{Version: 1, Topics: []kmsg.TxnMetadataValueTopic{{Topic: "t", Partitions: []int32{1}}}}).AppendTo(nil),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.LimitAllocation(t, 4<<20+2000*uint64(len(data)))
		requireStable(t, data, ReadOffsetsKey, OffsetsKey.Encode)
		requireStable(t, data, ReadCommittedOffset, CommittedOffset.Encode)
		requireStable(t, data, ReadGroup, EncodeGroup)
		requireStable(t, data, ReadTransactionKey, TransactionKey)
		requireStable(t, data, ReadTransaction, func(t Transaction) []byte { return t.Encode() })
	})
}

func requireStable[Record any](t *testing.T, data []byte, read func([]byte) (Record, error), encode func(Record) []byte) {
	first, err := read(data)
	if err != nil {
		return
	}
	written := encode(first)
	second, err := read(written)
	require.NoError(t, err)
	require.Equal(t, written, encode(second))
}
