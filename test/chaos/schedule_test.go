package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestScheduleFollowsItsSeedAndSparesAllButOneDisk(t *testing.T) {
	now := roles{firstBroker, firstZooKeeper}
	one, same, other, gentle := newSchedule(1, true), newSchedule(1, true), newSchedule(2, true), newSchedule(1, false)
	wipes := func(round []fault) (count int) {
		for _, f := range round {
			count += len(f.wiped)
		}
		return count
	}
	most := 0
	for range 200 {
		round := one.next(now)
		require.Equal(t, round, same.next(now))
		require.NotEqual(t, round, other.next(now))
		require.Zero(t, wipes(gentle.next(now)))
		most = max(most, wipes(round))
	}
	require.Equal(t, 1, most)
}
