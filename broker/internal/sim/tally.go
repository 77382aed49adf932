package sim

import "fmt"

// Happening is a kind of fault or of work.
type Happening string

// Tally counts what happened, to show that the runs meet what they are meant to.
type Tally map[Happening]int

// Happenings lists every kind.
var Happenings []Happening

func happening(name Happening) Happening {
	Happenings = append(Happenings, name)
	return name
}

// The faults.
var (
	killed         = happening("kill")
	stopped        = happening("clean stop")
	powerCut       = happening("power cut")
	blackout       = happening("power cut of all brokers")
	wiped          = happening("wiped disk")
	lastMemberLost = happening("loss on the last member of an ISR")
	crashedInWrite = happening("crash between two disk operations")
	crashedInStart = happening("crash during a start")
	diskFilled     = happening("full disk")
	diskFailed     = happening("disk error")
	paused         = happening("pause")
	cutOneWay      = happening("one-way cut")
	cutBothWays    = happening("two-way cut")
	cutOff         = happening("cut from ZooKeeper")
	delayed        = happening("long delay")
	reset          = happening("reset connections")
	expired        = happening("expired session")
	replyLost      = happening("lost ZooKeeper reply")
	requestLost    = happening("lost ZooKeeper request")
	deposed        = happening("deleted /controller")
	ambushed       = happening("controller replaced between two writes")
	storeDown      = happening("outage of the object store")
	uploadFailed   = happening("failed upload")
	uploadLate     = happening("failed upload that arrives later")
	uploadRepeated = happening("repeated upload")
)

// The work, and what the faults lead to.
var (
	acknowledged    = happening("acknowledged record")
	consumed        = happening("consumed record")
	consumedRemote  = happening("record read from the object store")
	committed       = happening("committed transaction")
	aborted         = happening("aborted transaction")
	offsetCommitted = happening("committed offset")
	moved           = happening("completed reassignment")
	moveCancelled   = happening("cancelled reassignment")
	deleted         = happening("topic deletion")
	recreated       = happening("topic created again")
	leaderChanged   = happening("change of leader")
	truncated       = happening("truncated log")
	tailLost        = happening("log shortened by a power cut")
	writeRefused    = happening("write refused by a full or failed disk")
	compacted       = happening("compacted log")
)

// note counts a happening, and puts it in the trace.
func (w *world) note(what Happening, format string, args ...any) {
	if w.tally[what]++; w.tracing() {
		w.log("* %s: %s", what, fmt.Sprintf(format, args...))
	}
}
