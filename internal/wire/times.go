package wire

import "klamm/kafka"

// The times that stand for a place in the log, in a ListOffsets request.
const (
	LatestOffset       kafka.Timestamp = -1
	EarliestOffset     kafka.Timestamp = -2
	LargestTimestamp   kafka.Timestamp = -3
	EarliestLocal      kafka.Timestamp = -4
	LatestTieredOffset kafka.Timestamp = -5
)
