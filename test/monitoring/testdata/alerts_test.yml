# Unit tests of monitoring/alerts.yml, for `promtool test rules`. Each case asks
# for the whole set of firing alerts, so it also shows that no other fires.
rule_files: [../../../monitoring/alerts.yml]
tests:
  - name: a healthy cluster, a short restart, and a Java controller
    interval: 1m
    input_series:
      - {series: 'up{job="k",instance="a"}', values: 1x27 0 1 1}
      - {series: 'up{job="other",instance="x"}', values: 0x30}
      - {series: 'klamm_broker_id{job="k",instance="a"}', values: 0x30}
      - {series: 'klamm_active_controller{job="k",instance="a"}', values: 0x30}
      - {series: 'klamm_cluster_brokers{job="k",instance="a"}', values: 3x30}
      - {series: 'klamm_under_replicated_partitions{job="k",instance="a"}', values: 0x25 40x4}
      - {series: 'klamm_under_min_isr_partitions{job="k",instance="a"}', values: 0x30}
      - {series: 'klamm_offline_partitions{job="k",instance="a"}', values: 0x30}
      - {series: 'klamm_unclean_leader_elections_total{job="k",instance="a"}', values: 1x30}
      - {series: 'klamm_isr_shrinks_total{job="k",instance="a"}', values: 0x25 40x4}
      - {series: 'klamm_zookeeper_connected{job="k",instance="a"}', values: 1x29 0}
      - {series: 'klamm_zookeeper_session_expirations_total{job="k",instance="a"}', values: 2x30}
      - {series: 'klamm_log_dir_offline{job="k",instance="a"}', values: 0x30}
      - {series: 'klamm_log_dir_free_bytes{job="k",instance="a"}', values: 11x30}
      - {series: 'klamm_log_dir_capacity_bytes{job="k",instance="a"}', values: 100x30}
      - {series: 'klamm_damaged_logs{job="k",instance="a"}', values: 0x27 1x2}
      - {series: 'klamm_cleaner_failures_total{job="k",instance="a"}', values: 3x30}
      - {series: 'klamm_oldest_open_transaction_seconds{job="k",instance="a"}', values: 0+30x30}
      - {series: 'klamm_consumer_lag_seconds{job="k",instance="a",group="g",topic="t"}', values: 5x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: []}

  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: 'up{job="k",instance="b"}', values: 1x5 0x24}
      - {series: 'klamm_broker_id{job="k",instance="b"}', values: 1x5 stale}
      - {series: 'klamm_active_controller{job="k",instance="a"}', values: 0x30}
      - {series: 'klamm_cluster_brokers{job="k",instance="a"}', values: 1x30}
      - {series: 'klamm_under_replicated_partitions{job="k",instance="a"}', values: 4x30}
      - {series: 'klamm_under_min_isr_partitions{job="k",instance="a"}', values: 3x30}
      - {series: 'klamm_offline_partitions{job="k",instance="a"}', values: 2x30}
      - {series: 'klamm_unclean_leader_elections_total{job="k",instance="a"}', values: 0x25 1x4}
      - {series: 'klamm_isr_shrinks_total{job="k",instance="a"}', values: 0+1x30}
      - {series: 'klamm_zookeeper_connected{job="k",instance="a"}', values: 0x30}
      - {series: 'klamm_zookeeper_session_expirations_total{job="k",instance="a"}', values: 0x25 1x4}
      - {series: 'klamm_log_dir_offline{job="k",instance="a"}', values: 1x30}
      - {series: 'klamm_log_dir_free_bytes{job="k",instance="a"}', values: 9x30}
      - {series: 'klamm_log_dir_capacity_bytes{job="k",instance="a"}', values: 100x30}
      - {series: 'klamm_damaged_logs{job="k",instance="a"}', values: 1x30}
      - {series: 'klamm_cleaner_failures_total{job="k",instance="a"}', values: 0+1x30}
      - {series: 'klamm_oldest_open_transaction_seconds{job="k",instance="a"}', values: 0+60x30}
      - {series: 'klamm_consumer_lag_seconds{job="k",instance="a",group="g",topic="t"}', values: 0+60x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="KlammBrokerDown"}', value: 1}
          - {labels: '{alertname="KlammOfflinePartitions"}', value: 1}
          - {labels: '{alertname="KlammUnderMinISR"}', value: 1}
          - {labels: '{alertname="KlammUnderReplicated"}', value: 1}
          - {labels: '{alertname="KlammControllerCount"}', value: 1}
          - {labels: '{alertname="KlammUncleanElection"}', value: 1}
          - {labels: '{alertname="KlammISRFlapping"}', value: 1}
          - {labels: '{alertname="KlammZooKeeperDisconnected"}', value: 1}
          - {labels: '{alertname="KlammZooKeeperSessionExpired"}', value: 1}
          - {labels: '{alertname="KlammLogDirOffline"}', value: 1}
          - {labels: '{alertname="KlammDiskNearlyFull"}', value: 1}
          - {labels: '{alertname="KlammDamagedLogs"}', value: 1}
          - {labels: '{alertname="KlammCleanerFailing"}', value: 1}
          - {labels: '{alertname="KlammTransactionStuck"}', value: 1}
          - {labels: '{alertname="KlammConsumerLag"}', value: 1}

  - name: two controllers
    interval: 1m
    input_series:
      - {series: 'klamm_active_controller{job="k",instance="a"}', values: 1x5}
      - {series: 'klamm_active_controller{job="k",instance="b"}', values: 1x5}
    alert_rule_test:
      - alertname: KlammControllerCount
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: k, severity: critical}
            exp_annotations:
              summary: "2 brokers act as the controller. Check ZooKeeper, and the brokers' connections to it."
