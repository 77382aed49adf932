package tier

// Stats says how tiering fares on this broker.
type Stats struct {
	UploadedBytes, DownloadedBytes uint64
	Errors, ReadErrors             uint64
	// RemoteBytes and BacklogBytes are those of the partitions that it leads.
	RemoteBytes, BacklogBytes int64
	FailingPartitions         int
	CacheBytes                int64
	Paused                    bool
}

// Stats does not wait for a step.
func (m *Manager) Stats() Stats {
	stats := *m.totals.Load()
	stats.UploadedBytes, stats.DownloadedBytes = m.bucket.up.bytes.Load(), m.bucket.down.bytes.Load()
	stats.Errors, stats.ReadErrors, stats.CacheBytes = m.errors.Load(), m.cache.errors.Load(), m.cache.size()
	return stats
}
