package settings

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

const (
	opSet      = kmsg.IncrementalAlterConfigOpSet
	opDelete   = kmsg.IncrementalAlterConfigOpDelete
	opAppend   = kmsg.IncrementalAlterConfigOpAppend
	opSubtract = kmsg.IncrementalAlterConfigOpSubtract
)

func TestIncrementalChanges(t *testing.T) {
	const throttled = "leader.replication.throttled.replicas"
	stored := map[string]string{"retention.ms": "1", throttled: "0:1,0:2,1:1"}
	next, err := ChangeTopic(stored, []Change{
		{opDelete, "retention.ms", nil}, {opSet, "segment.ms", new("5")},
		{opAppend, "cleanup.policy", new("compact,delete")}, {opSubtract, throttled, new("0:2, 9:9")},
	})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"segment.ms": "5", "cleanup.policy": "delete,compact", throttled: "0:1,1:1"}, next)
	require.Len(t, stored, 2)

	for _, refusal := range []struct {
		changes []Change
		want    kafka.ErrorCode
	}{
		{[]Change{{opAppend, "log.roll.ms", new("1")}}, kafka.InvalidConfig},
		{[]Change{{opSet, "log.roll.ms", nil}}, kafka.InvalidRequest},
		{[]Change{{9, "log.roll.ms", new("1")}}, kafka.InvalidRequest},
		{[]Change{{opSet, "log.roll.ms", new("1")}, {opDelete, "log.roll.ms", nil}}, kafka.InvalidRequest},
	} {
		_, err := ChangeBroker(nil, refusal.changes)
		require.ErrorIs(t, err, refusal.want)
	}
}
