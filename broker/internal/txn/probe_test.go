package txn

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

func TestOnlyACoordinatorThatCanVerifyIsAsked(t *testing.T) {
	inner := &courier[string, *question]{service: questionService{}}
	p, now := &probing{Caller: inner}, time.Unix(1000, 0)
	var verdicts []error
	ask := func() kmsg.Request {
		claim := Claim{ID: "id", Partitions: []kafka.TopicPartition{{Topic: "t"}}}
		verdicts, inner.waiting = nil, append(inner.waiting, &question{claim, func(_ time.Time, given []error) { verdicts = given }})
		request, _ := p.Next(now)
		return request
	}
	serving := func(version int16) kmsg.Request {
		p.Done(now, &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(kmsg.AddPartitionsToTxn), MaxVersion: version}}}, nil)
		request, _ := p.Next(now)
		return request
	}

	require.IsType(t, &kmsg.ApiVersionsRequest{}, ask())
	p.Done(now, nil, io.EOF)
	require.Equal(t, kafka.CoordinatorNotAvailable, kafka.CodeOf(verdicts[0]), "silence is no sign of an old broker")

	require.IsType(t, &kmsg.ApiVersionsRequest{}, ask())
	require.Nil(t, serving(3))
	require.Equal(t, []error{nil}, verdicts)
	require.Nil(t, ask(), "the answer is remembered")
	require.Equal(t, []error{nil}, verdicts)

	now = now.Add(probeLifetime)
	require.IsType(t, &kmsg.ApiVersionsRequest{}, ask())
	require.IsType(t, &kmsg.AddPartitionsToTxnRequest{}, serving(4))
	require.Nil(t, verdicts)
}
