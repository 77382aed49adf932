//go:build full

package holes

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/record/recordtest"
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
	r.CreateTopic(r.t, topic, nil, []int32{0})
	conn := byhand.Dial(r.t, r.Brokers[0])
	id := conn.OK(&kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1}).(*kmsg.InitProducerIDResponse).ProducerID
	for _, sequence := range []int32{1, 0, 1} {
		conn.Do(produceRequest(-1, recordtest.Batch{
			Records: []recordtest.Record{{Value: []string{"first", "second"}[sequence]}}, Producer: &recordtest.Producer{ID: id, Sequence: sequence},
		}))
	}
	return fmt.Sprint("stored: ", r.values())
}
