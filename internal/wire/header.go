// Package wire frames Kafka's requests and responses. The message bodies are
// kmsg's; this package adds the headers, a guard that runs before decoding, and
// the corrections that kmsg needs to match Kafka 3.9.
//
// A frame is a 32-bit length, then a header, then a body. Functions that read
// take the bytes after the length; functions that write add the length.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// LengthSize is the size of the length that starts every frame.
const LengthSize = 4

// RequestHeader is what precedes the body of a request.
type RequestHeader struct {
	Key           kmsg.Key
	Version       int16
	CorrelationID int32
	// Flexible versions use varint lengths and end each struct in tagged
	// fields (KIP-482).
	Flexible bool
}

// ErrShortHeader reports a frame that ends inside its header.
var ErrShortHeader = errors.New("the frame ends inside its header")

// ReadRequestStart reads the fields that every header version begins with. The
// caller then knows the API, sets Flexible, and calls ReadClientID on the rest.
func ReadRequestStart(frame []byte) (header RequestHeader, rest []byte, err error) {
	r := kbin.Reader{Src: frame}
	header = RequestHeader{Key: kmsg.Key(r.Int16()), Version: r.Int16(), CorrelationID: r.Int32()}
	if !r.Ok() {
		return RequestHeader{}, nil, ErrShortHeader
	}
	return header, r.Src, nil
}

// ReadClientID reads the end of a request header. Both results alias rest.
func (h RequestHeader) ReadClientID(rest []byte) (clientID, body []byte, err error) {
	if h.Key == kmsg.ControlledShutdown && h.Version == 0 {
		return nil, rest, nil // The one request that predates client ids.
	}
	r := kbin.Reader{Src: rest}
	// Flexible headers keep the 16-bit length, so that any broker can read it.
	if length := r.Int16(); length > 0 {
		clientID = r.Span(int(length))
	}
	if h.Flexible {
		skipTags(&r)
	}
	if !r.Ok() {
		return nil, nil, ErrShortHeader
	}
	return clientID, r.Src, nil
}

// skipTags steps over a section of tagged fields. Unlike kmsg.SkipTags, it does
// not move r to the heap.
func skipTags(r *kbin.Reader) (count, size int) {
	for left := r.Uvarint(); left > 0 && r.Ok(); left-- {
		r.Uvarint()
		size += len(r.Span(int(r.Uvarint())))
		count++
	}
	return count, size
}

// responseHasTags is false for ApiVersions at any version: a client reads that
// response before it knows which versions the broker speaks.
func responseHasTags(key kmsg.Key, flexible bool) bool {
	return flexible && key != kmsg.ApiVersions
}

// BeginResponse appends room for the length, and the response's header.
func (h RequestHeader) BeginResponse(dst []byte) []byte {
	dst = kbin.AppendInt32(dst, 0)
	dst = kbin.AppendInt32(dst, h.CorrelationID)
	if responseHasTags(h.Key, h.Flexible) {
		dst = append(dst, 0)
	}
	return dst
}

// SetLength completes the frame that starts at frame[0] and has size bytes,
// counting the length itself.
func SetLength(frame []byte, size int) {
	binary.BigEndian.PutUint32(frame, uint32(size-LengthSize))
}

// AppendResponse appends the whole frame that answers the request.
func (h RequestHeader) AppendResponse(dst []byte, response kmsg.Response) ([]byte, error) {
	frame := response.AppendTo(h.BeginResponse(dst))
	if frame == nil {
		return dst, fmt.Errorf("a string in the %s response is too long to encode", h.Key.Name())
	}
	SetLength(frame[len(dst):], len(frame)-len(dst))
	return frame, nil
}

// AppendRequest appends the whole frame of a request, at the version that it
// has been given.
func AppendRequest(dst []byte, request kmsg.Request, correlationID int32, clientID string) ([]byte, error) {
	key := kmsg.Key(request.Key())
	frame := kbin.AppendInt32(dst, 0)
	frame = kbin.AppendInt16(frame, request.Key())
	frame = kbin.AppendInt16(frame, request.GetVersion())
	frame = kbin.AppendInt32(frame, correlationID)
	if key != kmsg.ControlledShutdown || request.GetVersion() > 0 {
		frame = kbin.AppendString(frame, clientID)
	}
	if request.IsFlexible() {
		frame = append(frame, 0)
	}
	bodyAt := len(frame)
	if frame = request.AppendTo(frame); frame == nil {
		return dst, fmt.Errorf("a string in the %s request is too long to encode", key.Name())
	}
	toKafkaOrder(key, request.GetVersion(), frame[bodyAt:])
	SetLength(frame[len(dst):], len(frame)-len(dst))
	return frame, nil
}

// ReadResponse decodes the answer to a request. Its byte fields alias frame.
func ReadResponse(frame []byte, request kmsg.Request, correlationID int32) (kmsg.Response, error) {
	key := kmsg.Key(request.Key())
	r := kbin.Reader{Src: frame}
	answers := r.Int32()
	if responseHasTags(key, request.IsFlexible()) {
		skipTags(&r)
	}
	if !r.Ok() {
		return nil, ErrShortHeader
	}
	if answers != correlationID {
		return nil, fmt.Errorf("the response answers request %d, not %d", answers, correlationID)
	}
	response := request.ResponseKind()
	if err := response.ReadFrom(r.Src); err != nil {
		return nil, fmt.Errorf("reading the %s response: %w", key.Name(), err)
	}
	return response, nil
}
