package node

import "time"

// vigil has the broker notice its own trouble: a stall, a disk that hangs, a
// silent ZooKeeper. It has a loop to itself and waits for no partition, log or
// ZooKeeper call, since those are what may be stuck.
type vigil struct{ *Node }

// Wake implements Stepper. Only time brings work.
func (vigil) Wake() <-chan struct{} { return nil }

// Step implements Stepper.
func (v vigil) Step(now time.Time) (again time.Time) {
	hungDir, again := v.Replicas.CheckSelf(now)
	v.Member.StayAwayFor(hungDir)
	v.Replicas.SetCutOff(v.Member.CutOff(now))
	return again
}
