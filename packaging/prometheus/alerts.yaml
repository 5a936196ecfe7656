# Alerts on port 9095's /metrics. EtcdLauncherDown expects the scrape job to be named etcd-launcher.
groups:
  - name: etcd-launcher
    rules:
      - alert: EtcdMemberStuck
        expr: etcd_launcher_live == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: etcd is stuck, and nothing has restarted it.
      - alert: EtcdNoQuorum
        expr: etcd_launcher_phase{phase="waiting-for-quorum"} == 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The member has no leader. Bring its peers back; a restart will not help.
      - alert: EtcdDataCorrupt
        expr: etcd_launcher_check{route="readyz", check="data_corruption"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The cluster has a CORRUPT alarm.
      - alert: EtcdMemberNotReady
        expr: etcd_launcher_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The member is not fit for traffic. Its /status says why.
      - alert: EtcdLearnerNotPromoted
        expr: etcd_launcher_learner == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The member is still a learner.
      - alert: EtcdLauncherWarning
        expr: etcd_launcher_warnings > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The launcher cannot observe or do something. See the warnings in /status.
      - alert: EtcdLogLinesDropped
        expr: increase(etcd_launcher_dropped_log_lines_total[10m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Log lines are being lost, because nothing reads the launcher's output.
      - alert: EtcdLauncherDown
        expr: up{job="etcd-launcher"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The launcher does not answer, so no other alert can fire for this member.
