package logstore

import "time"

// throttle paces background copying. Work comes in steps, and each is followed
// by the pause that its bytes call for.
type throttle struct{ resume time.Time }

// stepBytes returns how much one step may do: a tenth of a second's worth.
func stepBytes(bytesPerSecond float64) int {
	const least, most = 4 << 10, 8 << 20
	if bytesPerSecond <= 0 {
		return most
	}
	return int(max(least, min(most, bytesPerSecond/10)))
}

// spend notes a step that began at now, and returns when the next may begin.
func (t *throttle) spend(now time.Time, bytes int, bytesPerSecond float64) time.Time {
	t.resume = now
	if bytesPerSecond > 0 {
		t.resume = now.Add(time.Duration(min(float64(bytes)/bytesPerSecond, idleWait.Seconds()) * float64(time.Second)))
	}
	return t.resume
}
