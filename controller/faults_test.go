package controller

import (
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
	"klamm/zkstore"
)

// A job is something that an operator does to a cluster of four brokers with
// t-0 on 1,2 and t-1 on 2,3. Broker 1 is the controller.
var jobs = map[string]struct {
	do   func(w *world)
	want map[kafka.TopicPartition]replicas
}{
	"move": {
		func(w *world) { require.Zero(w.t, w.reassign(tp("t", 0), 3, 4)) },
		map[kafka.TopicPartition]replicas{tp("t", 0): {3, 4}, tp("t", 1): {2, 3}},
	},
	"move by znode": {
		func(w *world) {
			w.write("/admin/reassign_partitions",
				`{"partitions":[{"topic":"t","partition":0,"replicas":[4,1,3]},{"topic":"t","partition":1,"replicas":[4]}]}`)
		},
		map[kafka.TopicPartition]replicas{tp("t", 0): {4, 1, 3}, tp("t", 1): {4}},
	},
	"replace and cancel": {
		func(w *world) {
			w.slow = true
			w.write("/admin/reassign_partitions", `{"partitions":[{"topic":"t","partition":1,"replicas":[1,3]}]}`)
			w.run()
			require.Zero(w.t, w.reassign(tp("t", 1), 2, 4))
			// A cancel that is repeated finds nothing left to cancel.
			require.Contains(w.t, []kafka.ErrorCode{kafka.NoError, kafka.NoReassignmentInProgress}, w.reassign(tp("t", 1)))
			w.slow = false
		},
		map[kafka.TopicPartition]replicas{tp("t", 0): {1, 2}, tp("t", 1): {2, 3}},
	},
	"move off a dead broker": {
		func(w *world) {
			w.kill(3)
			require.Zero(w.t, w.reassign(tp("t", 1), 2, 4))
		},
		map[kafka.TopicPartition]replicas{tp("t", 0): {1, 2}, tp("t", 1): {2, 4}},
	},
	"grow": {
		func(w *world) { require.NoError(w.t, w.admin().AddPartitions("t", 3, []replicas{{1, 4}})) },
		map[kafka.TopicPartition]replicas{tp("t", 0): {1, 2}, tp("t", 1): {2, 3}, tp("t", 2): {1, 4}},
	},
	"delete during a move, with a broker down": {
		func(w *world) {
			w.slow = true
			require.Zero(w.t, w.reassign(tp("t", 0), 3, 4))
			w.kill(2)
			require.NoError(w.t, w.admin().DeleteTopic("t"))
			w.slow = false
		},
		map[kafka.TopicPartition]replicas{},
	},
}

var faults = map[string]func(w *world, controller *fakeBroker){
	"killed":       func(w *world, c *fakeBroker) { w.kill(c.id) },
	"deposed":      func(w *world, _ *fakeBroker) { require.NoError(w.t, w.operator.VacateController()) },
	"reply lost":   func(w *world, c *fakeBroker) { w.tree.LoseReply(c.store) },
	"request lost": func(w *world, c *fakeBroker) { w.tree.LoseRequest(c.store) },
	"outcome never known": func(w *world, c *fakeBroker) {
		for range 25 {
			w.tree.LoseRequest(c.store)
		}
		w.tree.LoseReply(c.store)
	},
}

// TestFaultAtEveryStep strikes the controller after each change of a znode and
// before each request in turn, and expects every job to end as if it had not.
func TestFaultAtEveryStep(t *testing.T) {
	for jobName, job := range jobs {
		for faultName, fault := range faults {
			t.Run(jobName+"/"+faultName, func(t *testing.T) {
				t.Parallel()
				for step, struck := 1, true; struck; step++ {
					w := newWorld(t, 4)
					w.create("t", replicas{1, 2}, replicas{2, 3})
					w.run()
					struck = false
					w.atStep(step, func() {
						struck = true
						fault(w, w.controller())
					})
					job.do(w)
					w.run()
					for range 6 {
						w.heal()
					}
					w.requireAtRest(job.want)
					require.True(t, struck || step > 5, "the job has only %d steps", step)
				}
			})
		}
	}
}

// No fault makes the controller forget that the last member of an ISR is in doubt.
func TestFaultAtEveryStepOfAnInquiry(t *testing.T) {
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			for step, struck := 1, true; struck; step++ {
				w := newWorld(t, 4)
				w.create("t", replicas{1, 2, 3})
				w.run()
				w.slow = true
				for _, id := range []kafka.BrokerID{2, 3, 1} {
					w.kill(id)
					w.run()
				}
				require.NoError(t, w.operator.DeclareLoss(1))
				struck = false
				w.atStep(step, func() {
					struck = true
					fault(w, w.controller())
				})
				w.start(1)
				w.run()
				require.Equal(t, kafka.NoBroker, w.state(tp("t", 0)).Leader)
				for range 30 { // Each try at deleting the notice uses up one lost request.
					w.heal()
				}
				require.EqualValues(t, 3, w.state(tp("t", 0)).Leader, "step %d", step)
				require.Empty(t, w.children("/klamm/losses"), "step %d", step)
				require.True(t, struck || step > 5, "there are only %d steps", step)
			}
		})
	}
}

// atStep calls strike once, at the given step from now. The embedded tree runs
// watches inside the write, so the fault comes before the writer's next move.
func (w *world) atStep(step int, strike func()) {
	w.onStep = func() {
		if step--; step == 0 {
			strike()
		}
	}
	for _, path := range []string{
		"/brokers/topics/t", "/brokers/topics/t/partitions", "/config/topics/t", "/klamm/reassignments/t",
		"/brokers/topics/t/partitions/0/state", "/brokers/topics/t/partitions/1/state", "/brokers/topics/t/partitions/2/state",
		"/brokers/topics/t/partitions/2", "/admin/reassign_partitions", "/admin/delete_topics/t",
	} {
		_, err := w.operator.Raw().Watch(path, w.onStep)
		require.NoError(w.t, err)
	}
}

func TestOneHistoryGivesOneTrace(t *testing.T) {
	history := func() []string {
		w := newWorld(t, 4)
		for _, name := range []string{"t", "u", "v", "w"} {
			_, _, err := w.admin().CreateTopic(NewTopic{Name: name, Partitions: 8, ReplicationFactor: 2})
			require.NoError(t, err)
		}
		w.run()
		w.kill(1)
		jobs["move by znode"].do(w)
		require.NoError(t, w.admin().DeleteTopic("u"))
		require.NoError(t, w.operator.Raw().DeleteAll("/brokers/topics/v"))
		w.run()
		w.heal()
		return w.trace
	}
	require.Equal(t, history(), history())
}

// A successor takes a state's members on trust if they registered before it was
// written. So no state may be written by a controller that has missed a loss.
func TestAControllerThatMissedALossCannotWrite(t *testing.T) {
	w := newWorld(t, 4)
	w.create("t", replicas{2, 3, 4})
	w.run()
	w.slow = true
	w.kill(3)
	require.NoError(t, w.operator.DeclareLoss(3))
	w.start(3)
	old := w.brokers[1].machine
	old.marks.take(brokerZnodes) // The news has yet to reach it.

	old.Handle(w.now, shutdownOf(w.brokers[2]))
	w.kill(1)
	w.run()
	require.EqualValues(t, 4, w.state(tp("t", 0)).Leader)
	require.Equal(t, replicas{4}, w.state(tp("t", 0)).ISR)
}

func TestElectionsGoOnAfterKlammsZnodesAreDeleted(t *testing.T) {
	w := newWorld(t, 3)
	w.create("t", replicas{2, 3})
	w.run()
	require.NoError(t, w.operator.Raw().DeleteAll("/klamm"))
	w.brokers[1].machine.Handle(w.now, shutdownOf(w.brokers[2]))
	require.EqualValues(t, 3, w.state(tp("t", 0)).Leader)
}

func TestDeposedControllerCannotWrite(t *testing.T) {
	w := newWorld(t, 2)
	w.create("t", replicas{1, 2})
	w.run()
	old := w.brokers[1].machine
	require.NoError(t, w.operator.Raw().Delete("/controller", zkstore.AnyVersion))
	w.brokers[2].machine.Step(w.now)
	old.marks.take(controllerZnode) // The news has yet to reach it.

	response := old.Handle(w.now, shutdownOf(w.brokers[1]))
	require.Equal(t, notController(shutdownOf(w.brokers[1])), response)
	require.False(t, old.Active())
	require.Empty(t, old.Outbox())
	require.EqualValues(t, 1, w.state(tp("t", 0)).Leader)
}
