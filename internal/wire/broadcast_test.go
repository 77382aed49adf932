package wire

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestBroadcastEncodesAsKmsgDoes(t *testing.T) {
	for _, version := range []int16{7, 8} {
		var broadcast Broadcast
		var shared *byte
		for epoch := range int64(3) {
			request := &kmsg.UpdateMetadataRequest{
				Version: version, ControllerID: 1, ControllerEpoch: 2, BrokerEpoch: epoch<<56 | epoch,
				TopicStates: []kmsg.UpdateMetadataRequestTopicState{{
					Topic: "orders", PartitionStates: []kmsg.UpdateMetadataRequestTopicPartition{{Leader: 3, ISR: []int32{3, 4}}},
				}},
				LiveBrokers: []kmsg.UpdateMetadataRequestLiveBroker{{ID: 3, Rack: new("north")}},
			}
			want, err := AppendRequest([]byte("before"), request, 9, "controller")
			require.NoError(t, err)
			start, rest, err := SplitRequest([]byte("before"), broadcast.To(request), 9, "controller")
			require.NoError(t, err)
			require.Equal(t, want, slices.Concat(start, rest))
			if shared == nil {
				shared = &rest[0]
			}
			require.Same(t, shared, &rest[0])
		}
	}
}
