package metrics

import "klamm/broker/internal/tier"

var (
	tierUploaded   = counter("klamm_tier_uploaded_bytes_total", "Bytes of records sent to the object store.")
	tierDownloaded = counter("klamm_tier_downloaded_bytes_total", "Bytes of records asked of it.")
	tierErrors     = counter("klamm_tier_errors_total", "Uploads, restores, deletions and reads of manifests that failed.")
	tierReadErrors = counter("klamm_tier_read_errors_total", "Downloads for consumers that failed.")
	tierFailing    = gauge("klamm_tier_failing_partitions", "Replicas here whose last use of the store failed.")
	tierRemote     = gauge("klamm_tier_remote_bytes", "Bytes in the store of the partitions led here.")
	tierBacklog    = gauge("klamm_tier_backlog_bytes", "Bytes of the partitions led here that are ready to upload.")
	tierCache      = gauge("klamm_tier_cache_bytes", "Memory that downloads for consumers take.")
	tierPaused     = gauge("klamm_tier_paused", "1 while a broker without tiered storage holds up uploads.")
)

func (from Sources) tiering(s scrape) {
	var stats tier.Stats
	if from.Tier != nil {
		stats = from.Tier.Stats()
	}
	put(s, tierUploaded, stats.UploadedBytes)
	put(s, tierDownloaded, stats.DownloadedBytes)
	put(s, tierErrors, stats.Errors)
	put(s, tierReadErrors, stats.ReadErrors)
	put(s, tierFailing, stats.FailingPartitions)
	put(s, tierRemote, stats.RemoteBytes)
	put(s, tierBacklog, stats.BacklogBytes)
	put(s, tierCache, stats.CacheBytes)
	put(s, tierPaused, oneIf(stats.Paused))
}
