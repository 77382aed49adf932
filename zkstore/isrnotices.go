package zkstore

import (
	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

var isrChanges = noticeBoard{isrChangesPath, "isr_change_"}

// ISRChanges returns the partitions whose state a leader wrote by itself, as
// Java brokers do below inter.broker.protocol.version 2.7.
func (s *Store) ISRChanges() (Notices[kafka.TopicPartition], error) {
	return readNotices(s, isrChanges, NoSequence, parsePartitionList)
}

// WatchISRChanges reports ISR notices that come or go.
func (s *Store) WatchISRChanges(changed func()) (cancel func(), err error) {
	return s.watch(isrChangesPath, tree.WatchChildren, changed)
}

// DeleteISRChanges deletes the ISR notices up to and including one.
func (f *Fence) DeleteISRChanges(through Sequence) error { return f.deleteNotices(isrChanges, through) }
