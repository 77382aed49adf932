// Package wiretest helps tests and the simulation to read responses.
package wiretest

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// Outcome is the error code of a response about one thing.
func Outcome(response kmsg.Response) kafka.ErrorCode {
	switch r := response.(type) {
	case *kmsg.InitProducerIDResponse:
		return kafka.ErrorCode(r.ErrorCode)
	case *kmsg.AddPartitionsToTxnResponse:
		return kafka.ErrorCode(r.Topics[0].Partitions[0].ErrorCode)
	case *kmsg.AddOffsetsToTxnResponse:
		return kafka.ErrorCode(r.ErrorCode)
	case *kmsg.EndTxnResponse:
		return kafka.ErrorCode(r.ErrorCode)
	case *kmsg.ProduceResponse:
		return kafka.ErrorCode(r.Topics[0].Partitions[0].ErrorCode)
	case *kmsg.OffsetCommitResponse:
		return kafka.ErrorCode(r.Topics[0].Partitions[0].ErrorCode)
	case *kmsg.TxnOffsetCommitResponse:
		return kafka.ErrorCode(r.Topics[0].Partitions[0].ErrorCode)
	case *kmsg.OffsetFetchResponse:
		if r.ErrorCode != 0 {
			return kafka.ErrorCode(r.ErrorCode)
		}
		return kafka.ErrorCode(r.Topics[0].Partitions[0].ErrorCode)
	case *kmsg.WriteTxnMarkersResponse:
		return kafka.ErrorCode(r.Markers[0].Topics[0].Partitions[0].ErrorCode)
	case *kmsg.DescribeTransactionsResponse:
		return kafka.ErrorCode(r.TransactionStates[0].ErrorCode)
	case *kmsg.ListTransactionsResponse:
		return kafka.ErrorCode(r.ErrorCode)
	case *kmsg.DescribeProducersResponse:
		return kafka.ErrorCode(r.Topics[0].Partitions[0].ErrorCode)
	case *kmsg.LeaderAndISRResponse:
		return kafka.ErrorCode(r.ErrorCode)
	case *kmsg.StopReplicaResponse:
		return kafka.ErrorCode(r.ErrorCode)
	case *kmsg.UpdateMetadataResponse:
		return kafka.ErrorCode(r.ErrorCode)
	default:
		panic(fmt.Sprintf("no outcome in a %T", response))
	}
}
