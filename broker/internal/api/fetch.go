package api

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/broker/internal/quota"
	"klamm/broker/internal/replica"
	"klamm/internal/wire"
	"klamm/kafka"
)

// Fetch reads partitions, for consumers and followers alike. v4 brings the
// current batch format, v7 sessions, v12 the check for a diverged log, and v13
// topic ids.
var fetchAPI = api{
	key: kmsg.Fetch, max: 17,
	shape: wire.MustShape(`i32@0-14 i32 i32 i32@3+ i8@4+ i32@7+ i32@7+
		[ str@0-12 uuid@13+ [ i32 i32@9+ i64 i32@12+ i64@5+ i32 ] ]
		[ str@0-12 uuid@13+ i32s ]@7+ str@11+`),
	serve: fetch,
}

// fetchReply is a fetch that waits for enough records.
type fetchReply struct {
	call
	fetch         *replica.Fetch
	readCommitted bool
	notBefore     time.Time
}

func fetch(c call, body []byte) (network.Reply, error) {
	request := &c.fetchRequest
	*request = kmsg.FetchRequest{Topics: request.Topics[:0]}
	if err := c.header.ReadRequest(body, request); err != nil {
		return nil, err
	}
	mayRead := c.mayRead
	if c.fromFollower = replica.FetchingReplica(request) >= 0; c.fromFollower {
		// A follower's word moves the high watermark, so it must be a broker's.
		if mayRead = noTopic; c.needOnCluster(kmsg.ACLOperationClusterAction) == nil {
			mayRead = anyTopic
		}
	}
	request.MaxBytes = c.meter.FetchBytes(request.MaxBytes)
	started, err := c.Replicas.StartFetch(c.arrived, request, c.waiter, mayRead)
	if err != nil {
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.ErrorCode = code(err)
		return readyReply{c, response}, nil
	}
	// A pause belongs to a connection, so a new one must not escape the old one's.
	var notBefore time.Time
	if first := c.fetchReply.session == nil; first && c.charge(c.arrived, quota.Fetch, 0) {
		notBefore = c.PausedUntil()
	}
	c.fetchReply = fetchReply{call: c, fetch: started, readCommitted: request.IsolationLevel == replica.IsolationReadCommitted, notBefore: notBefore}
	return &c.session.fetchReply, nil
}

func anyTopic(string) bool { return true }
func noTopic(string) bool  { return false }

// Poll implements network.Reply.
func (r *fetchReply) Poll(now time.Time, out *network.Output) (again time.Time, err error) {
	if now.Before(r.notBefore) {
		return r.notBefore, nil
	}
	if again = r.fetch.Poll(now); !again.IsZero() {
		return again, nil
	}
	r.fetch.Finish(now, func(sessionID int32, results []replica.FetchResult) {
		encoder := fetchEncoder{call: r.call, out: out, readCommitted: r.readCommitted}
		err = encoder.response(now, sessionID, results)
	})
	r.served(now)
	r.fetch = nil
	return time.Time{}, err
}

// Abandon implements network.Reply.
func (r *fetchReply) Abandon() { r.fetch.Abandon() }

// fetchErrorFor replaces a code that a client of that version would not retry.
func fetchErrorFor(version int16, failure kafka.ErrorCode) kafka.ErrorCode {
	if failure == kafka.StorageError && version < 6 {
		return kafka.NotLeaderOrFollower
	}
	return failure
}
