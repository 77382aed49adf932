package wire

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	raw, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	require.NoError(t, err)
	return raw
}

// The bytes are fixed, because kmsg talking to kmsg hides the wrong order.
func TestStopReplicaV4HasKafkasFieldOrder(t *testing.T) {
	kafkaBytes := unhex(t, `
		0000001f  0005 0004 00000009 0001 63 00
		00000002 00 00000007 0000000000000063 01 00`)

	request := kmsg.NewPtrStopReplicaRequest()
	request.Version, request.ControllerID, request.ControllerEpoch, request.BrokerEpoch = 4, 2, 7, 99
	frame, err := AppendRequest(nil, request, 9, "c")
	require.NoError(t, err)
	require.Equal(t, kafkaBytes, frame)

	header, rest, err := ReadRequestStart(kafkaBytes[LengthSize:])
	require.NoError(t, err)
	header.Flexible = true
	clientID, body, err := header.ReadClientID(rest)
	require.NoError(t, err)
	require.Equal(t, "c", string(clientID))
	decoded := kmsg.NewPtrStopReplicaRequest()
	require.NoError(t, header.ReadRequest(body, decoded))
	require.False(t, decoded.IsKRaftController)
	require.EqualValues(t, 7, decoded.ControllerEpoch)
}

func TestHeaderExceptions(t *testing.T) {
	shutdown := kmsg.NewPtrControlledShutdownRequest()
	shutdown.BrokerID = 3
	frame, err := AppendRequest(nil, shutdown, 1, "unsent")
	require.NoError(t, err)
	require.Equal(t, unhex(t, "0000000c 0007 0000 00000001 00000003"), frame, "v0 has no client id")

	apiVersions := RequestHeader{Key: kmsg.ApiVersions, Version: 3, CorrelationID: 5, Flexible: true}
	require.Equal(t, unhex(t, "00000000 00000005"), apiVersions.BeginResponse(nil))
	metadata := RequestHeader{Key: kmsg.Metadata, Version: 9, CorrelationID: 5, Flexible: true}
	require.Equal(t, unhex(t, "00000000 00000005 00"), metadata.BeginResponse(nil))
}

func TestOldMetadataRequestsAllowAutoCreation(t *testing.T) {
	request := kmsg.NewPtrMetadataRequest()
	require.NoError(t, RequestHeader{Key: kmsg.Metadata, Version: 3}.ReadRequest(unhex(t, "00000000"), request))
	require.True(t, request.AllowAutoTopicCreation)
}

func TestAResponseThatCannotBeEncodedLeavesTheOutputAlone(t *testing.T) {
	response := kmsg.NewPtrMetadataResponse()
	response.Brokers = []kmsg.MetadataResponseBroker{{Host: strings.Repeat("h", 40_000)}}
	out, err := RequestHeader{Key: kmsg.Metadata}.AppendResponse([]byte("earlier"), response)
	require.ErrorContains(t, err, "too long")
	require.Equal(t, "earlier", string(out))
}

func TestAResponseToAnotherRequestIsRefused(t *testing.T) {
	_, err := ReadResponse(unhex(t, "00000002 0000"), kmsg.NewPtrUpdateMetadataRequest(), 1)
	require.ErrorContains(t, err, "answers request 2, not 1")
}

func TestShapeCheck(t *testing.T) {
	shape := MustShape("i16 i32@2+ [ str i32s ]")
	megabyte := make([]byte, 1<<20)
	manyTags := kbin.AppendUvarint(unhex(t, "0001 01"), 200_000)
	manyNumbers := append(unhex(t, "0001 00000001 0000 00100000"), make([]byte, 4*maxItems)...)
	for name, test := range map[string]struct {
		header   RequestHeader
		body     []byte
		trailing int
		err      error
	}{
		"whole":            {body: unhex(t, "0001 00000001 0001 61 00000001 00000007")},
		"later version":    {header: RequestHeader{Version: 2}, body: unhex(t, "0001 00000009 00000000")},
		"nulls":            {body: unhex(t, "0001 00000001 ffff ffffffff")},
		"flexible":         {header: RequestHeader{Flexible: true}, body: unhex(t, "0001 02 02 61 01 00  01 05 01 ff")},
		"trailing bytes":   {body: unhex(t, "0001 00000000 000000"), trailing: 3},
		"cut short":        {body: unhex(t, "0001 00000001 0005 61"), err: ErrMalformed},
		"inflated count":   {body: unhex(t, "0001 7fffffff 0000 00000000"), err: ErrMalformed},
		"inflated numbers": {body: unhex(t, "0001 00000001 0000 7fffffff"), err: ErrMalformed},
		"dense entries":    {body: append(unhex(t, "0001 000fffff"), megabyte...), err: ErrTooManyEntries},
		"many numbers":     {body: manyNumbers, err: ErrTooManyEntries},
		"a large cluster":  {header: RequestHeader{Key: kmsg.UpdateMetadata}, body: manyNumbers},
		"dense tags":       {header: RequestHeader{Flexible: true}, body: append(manyTags, megabyte...), err: ErrTooManyEntries},
	} {
		t.Run(name, func(t *testing.T) {
			trailing, err := shape.Check(test.header, test.body)
			require.Equal(t, test.err, err)
			require.Len(t, trailing, test.trailing)
		})
	}
}
