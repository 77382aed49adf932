package topics

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/client"
)

func TestPartitionBeingMoved(t *testing.T) {
	p := partition{
		MetadataResponseTopicPartition: kmsg.MetadataResponseTopicPartition{Leader: 1, Replicas: []int32{3, 2, 1}, ISR: []int32{1, 2}},
		topic:                          "t",
		online:                         true,
		move:                           &client.Move{Replicas: []int32{3, 2, 1}, Adding: []int32{3}, Removing: []int32{1}},
	}
	require.Equal(t, 2, p.replicationFactor())
	require.Equal(t, "\tTopic: t\tPartition: 0\tLeader: 1\tReplicas: 3,2,1\tIsr: 1,2"+
		"\tAdding Replicas: 3\tRemoving Replicas: 1\tElr: N/A\tLastKnownElr: N/A", p.String())
}
