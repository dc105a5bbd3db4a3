# Prometheus alert rules for Shrike. They expect the scrape job to be called `shrike`.
groups:
  - name: shrike
    rules:
      - alert: ShrikeDown
        expr: up{job="shrike"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: ShrikeStuck
        expr: shrike_responsive == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.part }} of {{ $labels.instance }} is held up, as by a long script."

      - alert: ShrikeLinkDown
        expr: shrike_dpdk_link_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The DPDK port of {{ $labels.instance }} has no link."

      - alert: ShrikeNicDroppingPackets
        expr: rate(shrike_dpdk_rx_missed_total[5m]) + rate(shrike_dpdk_rx_no_mbuf_total[5m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The lcores of {{ $labels.instance }} do not keep up with the NIC."

      - alert: ShrikeAddressConflict
        expr: increase(shrike_dpdk_drops_total{reason="address_conflict"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Another host claims the dpdk-address of {{ $labels.instance }}."

      - alert: ShrikeRetransmitting
        expr: rate(shrike_tcp_retransmits_total[5m]) > 1 + 0.01 * rate(shrike_tcp_segments_out_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sends over 1% of its segments again."

      - alert: ShrikeLcoreSaturated
        expr: rate(shrike_lcore_busy_seconds_total[5m]) > 0.95
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Lcore {{ $labels.lcore }} of {{ $labels.instance }} is never idle."

      # A cache that evicts is meant to be full.
      - alert: ShrikeMemoryNearlyFull
        expr: >
          shrike_memory_used_bytes / (shrike_memory_max_bytes > 0) > 0.9
          and ignoring (policy) shrike_maxmemory_policy{policy="noeviction"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near maxmemory, where it refuses writes."

      - alert: ShrikeRejectingConnections
        expr: increase(shrike_rejected_connections_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns clients away, for maxclients or protected mode."

      - alert: ShrikeCannotSave
        expr: >
          max without (status) (
            shrike_rdb_last_bgsave_status{status!="ok"} or shrike_aof_last_write_status{status!="ok"}
            or shrike_aof_last_bgrewrite_status{status!="ok"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its RDB file or AOF."

      - alert: ShrikeReplicaLinkDown
        expr: shrike_master_link_status{status!="up"}
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The replica {{ $labels.instance }} has lost its primary."

      - alert: ShrikeReplicaLagging
        expr: shrike_replica_lag_seconds > 10 or shrike_replica_lag_bytes > 64e6
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The replica {{ $labels.ip }}:{{ $labels.port }} trails {{ $labels.instance }}."

      - alert: ShrikePrimaryNotServing
        expr: shrike_in_sync_state{state=~"held|stalled"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot confirm that it is the primary."

      - alert: ShrikeOneCopyLeft
        expr: shrike_in_sync_nodes < 2 and ignoring (state) shrike_in_sync_state{state="serving"}
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no replica in sync, so it cannot fail over."

      - alert: ShrikeGroupHasNoPrimary
        expr: shrike_sentinel_group_status{status="odown"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The primary of {{ $labels.group }} is down and has not been replaced."

      - alert: ShrikeClusterDown
        expr: shrike_cluster_state{state!="ok"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} finds the cluster down."
