// Package tally lets a part keep figures about itself without knowing who reads
// them. Recording takes no lock and allocates nothing.
package tally

import (
	"sync/atomic"
	"time"
)

// Bounds are the upper ends of the buckets of Durations. One more has the rest.
var Bounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second, time.Minute,
}

// Durations is a histogram. The zero value is ready for use.
type Durations struct {
	// Nanoseconds would overflow within weeks where many fetches wait at once.
	microseconds atomic.Uint64
	buckets      [len(Bounds) + 1]atomic.Uint64
}

// Observe records a duration. One below zero, from a clock that was set back, counts as zero.
func (d *Durations) Observe(took time.Duration) {
	bucket := 0
	for bucket < len(Bounds) && took > Bounds[bucket] {
		bucket++
	}
	d.buckets[bucket].Add(1)
	d.microseconds.Add(uint64(max(took, 0).Microseconds()))
}

// Reading is what some Durations held when they were read.
type Reading struct {
	Count   uint64
	Seconds float64
	Buckets [len(Bounds) + 1]uint64
}

// Read returns the sum of some histograms.
func Read(all ...*Durations) (r Reading) {
	for _, d := range all {
		r.Seconds += float64(d.microseconds.Load()) / 1e6
		for i := range d.buckets {
			count := d.buckets[i].Load()
			r.Buckets[i] += count
			r.Count += count
		}
	}
	return r
}
