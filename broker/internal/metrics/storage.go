package metrics

import (
	"klamm/broker/internal/replica"
	"klamm/logstore"
)

var (
	hostedPartitions = gauge("klamm_partitions", "Replicas that this broker hosts.")
	ledPartitions    = gauge("klamm_leader_partitions", "Partitions that this broker leads.")
	underReplicated  = gauge("klamm_under_replicated_partitions", "Partitions led here with a replica outside the ISR.")
	underMinISR      = gauge("klamm_under_min_isr_partitions", "Partitions led here whose ISR is below min.insync.replicas.")
	atMinISR         = gauge("klamm_at_min_isr_partitions", "Partitions led here whose ISR is just min.insync.replicas.")
	reassigning      = gauge("klamm_reassigning_partitions", "Partitions led here to which replicas are being added.")
	followerLag      = gauge("klamm_follower_max_lag_records", "The most records that a follower of this broker lacks.")
	isrShrinks       = counter("klamm_isr_shrinks_total", "Times that this broker, as leader, dropped followers from an ISR.")
	isrExpands       = counter("klamm_isr_expands_total", "Times that this broker, as leader, took a follower into an ISR.")
	stalled          = counter("klamm_stalled_seconds_total", "Time in which this broker stood still, and which did not count as its followers' lag.")

	recordsIn      = counter("klamm_topic_records_in_total", "Records appended as the leader.", "topic")
	bytesIn        = counter("klamm_topic_bytes_in_total", "Bytes appended as the leader.", "topic")
	bytesOut       = counter("klamm_topic_bytes_out_total", "Bytes of records sent to consumers.", "topic")
	topicSize      = gauge("klamm_topic_size_bytes", "Bytes in this broker's replicas.", "topic")
	replicationIn  = counter("klamm_replication_bytes_in_total", "Bytes of records copied from leaders.")
	replicationOut = counter("klamm_replication_bytes_out_total", "Bytes of records sent to followers.")

	dirOffline  = gauge("klamm_log_dir_offline", "1 if the log directory has failed.", "dir")
	dirCapacity = gauge("klamm_log_dir_capacity_bytes", "The size of the log directory's disk.", "dir")
	dirFree     = gauge("klamm_log_dir_free_bytes", "The space that is left on it.", "dir")
	damagedLogs = gauge("klamm_damaged_logs", "Replicas in which stored records were found damaged.")

	cleanerPasses   = counter("klamm_cleaner_passes_total", "Compactions of a log that were finished.")
	cleanerFailures = counter("klamm_cleaner_failures_total", "Compactions that failed.")
	cleanerBytes    = counter("klamm_cleaner_bytes_total", "Bytes that the cleaner has worked through.")
	cleanerHeld     = gauge("klamm_cleaner_held_bytes", "Bytes in batches whose tombstones or markers are kept for a replica that is out of sync.")
	cleanerDirt     = gauge("klamm_cleaner_max_dirty_ratio", "The highest share of uncompacted bytes among the logs that are due.")
)

// storage reports on replicas, topics and disks.
type storage struct {
	Sources
	traffic trafficByTopic // Each collection builds on the last, and behindDisk runs one at a time.
}

func (st *storage) collect(s scrape) {
	dirs := st.Logs.Describe()
	disks(s, dirs)

	stats := st.Replicas.Stats()
	replication(s, stats)
	st.traffic.update(stats.Partitions)
	sizes := map[string]int64{}
	for _, dir := range dirs {
		for _, log := range dir.Replicas {
			sizes[st.traffic.labelOf(log.Partition.Topic)] += log.Size
		}
	}
	for topic, total := range st.traffic.topics {
		put(s, recordsIn, total.RecordsIn, topic)
		put(s, bytesIn, total.BytesIn, topic)
		put(s, bytesOut, total.BytesOut, topic)
		put(s, topicSize, sizes[topic], topic)
	}
	put(s, replicationIn, st.traffic.all.ReplicationIn)
	put(s, replicationOut, st.traffic.all.ReplicationOut)
}

func replication(s scrape, stats replica.Stats) {
	var led, under, belowMin, atMin, moving, damaged int
	var lag int64
	for _, p := range stats.Partitions {
		damaged += oneIf(p.Damaged)
		if p.Leads {
			led++
			under += oneIf(p.UnderReplicated)
			belowMin += oneIf(p.InSync < p.MinISR)
			atMin += oneIf(p.InSync == p.MinISR)
			moving += oneIf(len(p.Adding) > 0)
			lag = max(lag, p.FollowerLag)
		}
	}
	put(s, hostedPartitions, len(stats.Partitions))
	put(s, ledPartitions, led)
	put(s, underReplicated, under)
	put(s, underMinISR, belowMin)
	put(s, atMinISR, atMin)
	put(s, reassigning, moving)
	put(s, damagedLogs, damaged)
	put(s, followerLag, lag)
	put(s, isrShrinks, stats.ISRShrinks)
	put(s, isrExpands, stats.ISRExpands)
	put(s, stalled, stats.Stalled.Seconds())
}

func disks(s scrape, dirs []logstore.DirUsage) {
	for _, dir := range dirs {
		put(s, dirOffline, oneIf(dir.Err != nil), dir.Path)
		if dir.TotalBytes >= 0 {
			put(s, dirCapacity, dir.TotalBytes, dir.Path)
			put(s, dirFree, dir.UsableBytes, dir.Path)
		}
	}
}

func (from Sources) cleaner(s scrape) {
	stats := from.Logs.CleanerStats()
	put(s, cleanerPasses, stats.Passes)
	put(s, cleanerFailures, stats.Failures)
	put(s, cleanerBytes, stats.Bytes)
	put(s, cleanerHeld, stats.HeldBytes)
	put(s, cleanerDirt, stats.DirtyRatio)
}
