package wire

import "github.com/twmb/franz-go/pkg/kmsg"

// StopReplica v4 has, after the controller's id, a one-byte KRaft flag and then
// the controller's epoch. kmsg has these two the other way round.
const (
	swappedFrom = 4
	swappedTo   = 9
)

func swappedFields(key kmsg.Key, version int16, body []byte) []byte {
	if key != kmsg.StopReplica || version < 4 || len(body) < swappedTo {
		return nil
	}
	return body[swappedFrom:swappedTo]
}

// toKafkaOrder corrects, in place, a body that kmsg encoded.
func toKafkaOrder(key kmsg.Key, version int16, body []byte) {
	if fields := swappedFields(key, version, body); fields != nil {
		flag := fields[4]
		copy(fields[1:], fields)
		fields[0] = flag
	}
}

// toKmsgOrder prepares, in place, a body from Kafka for kmsg to decode.
func toKmsgOrder(key kmsg.Key, version int16, body []byte) {
	if fields := swappedFields(key, version, body); fields != nil {
		flag := fields[0]
		copy(fields, fields[1:])
		fields[4] = flag
	}
}

// ReadRequest decodes a body into request, which must be of the header's kind.
// It may reorder body, and the request's byte fields alias it.
func (h RequestHeader) ReadRequest(body []byte, request kmsg.Request) error {
	request.SetVersion(h.Version)
	toKmsgOrder(h.Key, h.Version, body)
	if err := request.ReadFrom(body); err != nil {
		return err
	}
	// Before v4 the field is absent and means true; kmsg leaves it false.
	if metadata, ok := request.(*kmsg.MetadataRequest); ok && h.Version < 4 {
		metadata.AllowAutoTopicCreation = true
	}
	return nil
}
