//go:build full

package holes

import (
	"fmt"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/record/recordtest"
	"klamm/internal/wire/wiretest"
	"klamm/kafka"
	"klamm/test/internal/byhand"
)

const commit, abort = true, false

func (r *rig) committed() string {
	return fmt.Sprint("committed: ", r.values(kgo.FetchIsolationLevel(kgo.ReadCommitted())))
}

// A batch of an aborted transaction arrives during the next (KIP-890).
func lateBatch(r *rig) string {
	r.open(1, nil)
	old, producer := r.transact(nil, 0)
	old.OK(producer.Add(0))
	newer := byhand.Dial(r.t, r.Brokers[0])
	newer.Finish(producer, abort)
	newer.OK(producer.Add(0))
	newer.OK(producer.Write(0, 0, "wanted"))
	old.HangsUpAt(producer.Write(0, 1, "late"))
	newer.Finish(producer, commit)
	return r.committed()
}

// A commit that the client has repeated on a new connection arrives in the middle
// of the next transaction, which the client then aborts (KAFKA-17754).
func lateCommit(r *rig) string {
	r.open(1, nil)
	old, producer := r.transact(nil, 0)
	old.OK(producer.Add(0))
	old.OK(producer.Write(0, 0, "first"))
	newer := byhand.Dial(r.t, r.Brokers[0])
	newer.Finish(producer, commit)
	newer.OK(producer.Add(0))
	newer.OK(producer.Write(0, 1, "half"))
	old.HangsUpAt(producer.End(commit))
	newer.OK(producer.Add(0))
	newer.Finish(producer, abort)
	return r.committed()
}

// A new partition turns a producer's first batch away, so that the second arrives
// before it. The producer then sends both again (KAFKA-15591).
func firstBatchLost(r *rig) string {
	r.open(1, nil)
	send := r.idempotentProducer()
	_ = send(1, "second")
	_ = send(0, "first")
	_ = send(1, "second")
	return fmt.Sprint("stored: ", r.values())
}

// Two batches are stored, and their answers lost when the leader restarts. A
// client whose retry is refused starts a new epoch, and so stores them twice.
func retryAfterRestart(r *rig) string {
	r.open(1, nil)
	send := r.idempotentProducer()
	require.Equal(r.t, kafka.NoError, send(0, "first"))
	require.Equal(r.t, kafka.NoError, send(1, "second"))
	r.stop(0)
	r.start(0)
	r.AwaitInSync(r.t, topic)
	code := send(0, "first")
	require.Contains(r.t, []kafka.ErrorCode{kafka.NoError, kafka.OutOfOrderSequenceNumber}, code)
	require.Equal(r.t, []string{"first", "second"}, r.values())
	return either(code == kafka.NoError, "the retry is recognised", "the retry is refused")
}

// idempotentProducer creates the topic on broker 0, and sends it batches of one record.
func (r *rig) idempotentProducer() (send func(sequence int32, value string) kafka.ErrorCode) {
	r.CreateTopic(r.t, topic, nil, []int32{0})
	granted := byhand.Dial(r.t, r.Brokers[0]).OK(&kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1})
	return func(sequence int32, value string) kafka.ErrorCode {
		return wiretest.Outcome(byhand.Dial(r.t, r.Brokers[0]).Do(produceRequest(-1, recordtest.Batch{
			Records:  []recordtest.Record{{Value: value}},
			Producer: &recordtest.Producer{ID: granted.(*kmsg.InitProducerIDResponse).ProducerID, Sequence: sequence},
		})))
	}
}
