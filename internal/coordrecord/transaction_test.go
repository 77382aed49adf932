package coordrecord

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

func TestTransactionBytes(t *testing.T) {
	const head, times = "0000 0000000000000007 0002 000003e8", "0000000000000009 0000000000000008"
	for _, test := range []struct {
		state      TransactionState
		partitions []kafka.TopicPartition
		middle     string
	}{
		{TransactionEmpty, nil, "00 ffffffff"},
		{TransactionCompleteCommit, nil, "04 00000000"}, // Kafka takes a null only in Empty.
		{
			TransactionOngoing,
			[]kafka.TopicPartition{{Topic: "a", Partition: 1}, {Topic: "a", Partition: 3}, {Topic: "b"}},
			"01 00000002 000161 00000002 00000001 00000003 000162 00000001 00000000",
		},
	} {
		want := Transaction{
			Producer: kafka.ProducerOf(7, 2), Timeout: time.Second, State: test.state, Partitions: test.partitions, Updated: 9, Started: 8,
		}
		value := want.Encode()
		require.Equal(t, strings.ReplaceAll(head+test.middle+times, " ", ""), hex.EncodeToString(value))
		got, err := ReadTransaction(value)
		require.NoError(t, err)
		require.Equal(t, want, got)
		_, err = ReadTransaction(value[:len(value)-1])
		require.Error(t, err)
	}
}

func TestTransactionVersions(t *testing.T) {
	// Version 1 is flexible, and this one ends in a tag that Kafka 3.9 lacks.
	value, err := hex.DecodeString("0001" + "0000000000000007" + "0002" + "000003e8" + "05" + "01" + "0000000000000009" + "0000000000000008" + "016301ff")
	require.NoError(t, err)
	got, err := ReadTransaction(value)
	require.NoError(t, err)
	require.Equal(t, Transaction{Producer: kafka.ProducerOf(7, 2), Timeout: time.Second, State: TransactionCompleteAbort, Updated: 9, Started: 8}, got)

	value[1] = 2
	_, err = ReadTransaction(value)
	require.ErrorIs(t, err, ErrUnknownVersion)
	_, err = ReadTransactionKey([]byte{0, 1, 0, 1, 'a'})
	require.ErrorIs(t, err, ErrUnknownVersion)
}
