package api

import (
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/kafka"
)

// decoding turns a handler of one type of request into an api's serve function.
func decoding[Request kmsg.Request](handle func(call, Request) (network.Reply, error)) func(call, []byte) (network.Reply, error) {
	return func(c call, body []byte) (network.Reply, error) {
		request := c.header.Key.Request()
		if err := c.header.ReadRequest(body, request); err != nil {
			return nil, err
		}
		return handle(c, request.(Request))
	}
}

// answering is decoding for a handler that has its response when it returns.
// The handler fills in a response that has Kafka's defaults.
func answering[Request kmsg.Request, Response kmsg.Response](handle func(call, Request, Response)) func(call, []byte) (network.Reply, error) {
	return decoding(func(c call, request Request) (network.Reply, error) {
		response := request.ResponseKind()
		handle(c, request, response.(Response))
		return readyReply{c, response}, nil
	})
}

// readyReply is a reply that waits for nothing.
type readyReply struct {
	call
	response kmsg.Response
}

func (r readyReply) Poll(now time.Time, out *network.Output) (time.Time, error) {
	return time.Time{}, r.respond(now, out, r.response)
}

func (readyReply) Abandon() {}

func (c call) respond(now time.Time, out *network.Output, response kmsg.Response) (err error) {
	if throttled, ok := response.(kmsg.SetThrottleResponse); ok {
		throttled.SetThrottle(c.throttleMillis(now))
	}
	out.Bytes, err = c.header.AppendResponse(out.Bytes, response)
	c.served(now)
	return err
}

// code gives the wire's error code for err.
func code(err error) int16 { return int16(kafka.CodeOf(err)) }

// maxMessageLength keeps a message that quotes the client's input encodable.
const maxMessageLength = 2000

// message gives the text to go with an error code: none if the code says it all.
func message(err error) *string {
	if _, bare := err.(kafka.ErrorCode); bare || err == nil { //nolint:errorlint // A wrapped code has more to say.
		return nil
	}
	text := err.Error()
	if len(text) > maxMessageLength {
		text = strings.ToValidUTF8(text[:maxMessageLength], "") + "..."
	}
	return &text
}

func topicPartition(topic string, partition int32) kafka.TopicPartition {
	return kafka.TopicPartition{Topic: topic, Partition: kafka.PartitionID(partition)}
}

// repeated returns the keys that more than one item has.
func repeated[Item any, Key comparable](items []Item, keyOf func(Item) Key) map[Key]bool {
	twice := make(map[Key]bool, len(items))
	for _, item := range items {
		_, seen := twice[keyOf(item)]
		twice[keyOf(item)] = seen
	}
	return twice
}
