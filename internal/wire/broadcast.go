package wire

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Broadcast is the encoding that UpdateMetadata requests share if they differ
// only in their broker epoch. A large cluster's takes megabytes, and goes to
// hundreds of brokers at once.
type Broadcast struct {
	encode sync.Once
	rest   []byte // What follows the broker epoch. Nil if it cannot be encoded.
}

// broadcastRequest is still a whole request to whoever does not know of broadcasts.
type broadcastRequest struct {
	*kmsg.UpdateMetadataRequest
	broadcast *Broadcast
}

// To returns one broker's request, for [SplitRequest].
func (b *Broadcast) To(request *kmsg.UpdateMetadataRequest) kmsg.Request {
	return broadcastRequest{request, b}
}

// SplitRequest is [AppendRequest], except that the frame may go on in rest,
// which others share and nobody may change.
func SplitRequest(dst []byte, request kmsg.Request, correlationID int32, clientID string) (start, rest []byte, err error) {
	if r, ok := request.(broadcastRequest); ok {
		// The controller's id, from v8 a flag, and the controller and broker epochs.
		own := 4 + 4 + 8
		if r.Version >= 8 {
			own++
		}
		r.broadcast.encode.Do(func() {
			if body := r.AppendTo(nil); body != nil {
				r.broadcast.rest = body[own:]
			}
		})
		if rest = r.broadcast.rest; rest != nil {
			hollow := *r.UpdateMetadataRequest
			hollow.TopicStates, hollow.LiveBrokers = nil, nil
			if start, err = AppendRequest(dst, &hollow, correlationID, clientID); err != nil {
				return dst, nil, err
			}
			start = start[:len(start)-len(hollow.AppendTo(nil))+own]
			SetLength(start[len(dst):], len(start)-len(dst)+len(rest))
			return start, rest, nil
		}
	}
	start, err = AppendRequest(dst, request, correlationID, clientID)
	return start, nil, err
}
