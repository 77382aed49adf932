package logstore

import "time"

// Stall is for how long the oldest calls have been waiting for a log directory.
type Stall struct {
	Dir    string
	Access time.Duration // Opening, reading or writing, for which requests may be waiting.
	Sync   time.Duration // Syncing, which may be slow on a sound disk.
}

// Stalls lists the directories with a call that was also in flight when Stalls
// was last called, which was elapsed ago. It takes no lock, so it answers while a
// disk hangs. Only one goroutine may call it at a time.
func (s *Store) Stalls(elapsed time.Duration) (stalls []Stall) {
	for _, dir := range s.dirs {
		if stall := dir.disk.Watch(elapsed); stall.Access+stall.Sync > 0 {
			stalls = append(stalls, Stall{Dir: dir.path, Access: stall.Access, Sync: stall.Sync})
		}
	}
	return stalls
}
