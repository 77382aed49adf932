# Prometheus alert rules for Klamm. They take each job to be one cluster.
# docs/monitoring.md explains the metrics, and `klamm status` names the
# partitions and brokers behind an alert.
groups:
  - name: klamm
    rules:
      - alert: KlammBrokerDown
        expr: up == 0 and on (job, instance) count_over_time(klamm_broker_id[1d])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read the end of its log, and start it."

      - alert: KlammOfflinePartitions
        expr: max by (job) (klamm_offline_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions have no leader. Run klamm status, and start the brokers that it names."

      - alert: KlammUnderMinISR
        expr: sum by (job) (klamm_under_min_isr_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions refuse writes with acks=all. Run klamm status."

      - alert: KlammUnderReplicated
        expr: sum by (job) (klamm_under_replicated_partitions) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions lack a replica. Run klamm status."

      # While some live broker is not scraped, such as a Java one, it may be the controller.
      - alert: KlammControllerCount
        expr: >
          sum by (job) (klamm_active_controller) > 1
          or (sum by (job) (klamm_active_controller) == 0
            and count by (job) (klamm_active_controller) >= max by (job) (klamm_cluster_brokers))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} brokers act as the controller. Check ZooKeeper, and the brokers' connections to it."

      - alert: KlammUncleanElection
        expr: sum by (job) (increase(klamm_unclean_leader_elections_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "A replica that was not in sync became leader, so records may be lost. The controller's log names the partition."

      - alert: KlammISRFlapping
        expr: changes(klamm_isr_shrinks_total[30m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "Followers of {{ $labels.instance }} keep falling behind. Check their disks and network."

      - alert: KlammZooKeeperDisconnected
        expr: klamm_zookeeper_connected == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach ZooKeeper."

      - alert: KlammZooKeeperSessionExpired
        expr: increase(klamm_zookeeper_session_expirations_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} was silent for a whole session timeout. Look for a pause or a network fault."

      - alert: KlammLogDirOffline
        expr: klamm_log_dir_offline == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} has failed. Repair the disk, and restart the broker."

      - alert: KlammDiskNearlyFull
        expr: klamm_log_dir_free_bytes / klamm_log_dir_capacity_bytes < 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} is over 90% full. Lower retention, or move partitions."

      - alert: KlammDamagedLogs
        expr: klamm_damaged_logs > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has damaged logs that no other replica has replaced. Run klamm check on it."

      - alert: KlammCleanerFailing
        expr: increase(klamm_cleaner_failures_total[30m]) > 1
        labels: {severity: warning}
        annotations:
          summary: "Compaction keeps failing on {{ $labels.instance }}. Its log has the cause."

      - alert: KlammCompactionHeld
        expr: klamm_cleaner_held_bytes > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps tombstones for a replica that is out of sync. Bring it back, or reassign its partitions."

      - alert: KlammTieringStalled
        expr: klamm_tier_failing_partitions + klamm_tier_paused > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Segments are not reaching the object store from {{ $labels.instance }}, so its disks grow. Its log has the cause."

      - alert: KlammTransactionStuck
        expr: klamm_oldest_open_transaction_seconds > 1200
        labels: {severity: warning}
        annotations:
          summary: "A transaction on {{ $labels.instance }} has been open for over 20 minutes, and holds read_committed consumers back."

      - alert: KlammConsumerLag
        expr: max by (job, group, topic) (klamm_consumer_lag_seconds) > 900
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is over 15 minutes behind on {{ $labels.topic }}."
