# For `promtool test rules`. Each alert waits its time, then fires for the bad member alone.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'etcd_launcher_live{instance="good"}', values: 1x40}
      - {series: 'etcd_launcher_live{instance="bad"}', values: 0x40}
    alert_rule_test:
      - {alertname: EtcdMemberStuck, eval_time: 1m, exp_alerts: []}
      - alertname: EtcdMemberStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: etcd is stuck, and nothing has restarted it.
  - interval: 1m
    input_series:
      - {series: 'etcd_launcher_phase{phase="waiting-for-quorum", instance="good"}', values: 0x40}
      - {series: 'etcd_launcher_phase{phase="waiting-for-quorum", instance="bad"}', values: 1x40}
    alert_rule_test:
      - {alertname: EtcdNoQuorum, eval_time: 2m, exp_alerts: []}
      - alertname: EtcdNoQuorum
        eval_time: 4m
        exp_alerts:
          - exp_labels: {phase: waiting-for-quorum, instance: bad, severity: critical}
            exp_annotations:
              summary: The member has no leader. Bring its peers back; a restart will not help.
  - interval: 1m
    input_series:
      - {series: 'etcd_launcher_check{route="readyz", check="data_corruption", instance="good"}', values: 1x40}
      - {series: 'etcd_launcher_check{route="readyz", check="data_corruption", instance="bad"}', values: 0x40}
    alert_rule_test:
      - {alertname: EtcdDataCorrupt, eval_time: 0m, exp_alerts: []}
      - alertname: EtcdDataCorrupt
        eval_time: 2m
        exp_alerts:
          - exp_labels: {route: readyz, check: data_corruption, instance: bad, severity: critical}
            exp_annotations:
              summary: The cluster has a CORRUPT alarm.
  - interval: 1m
    input_series:
      - {series: 'etcd_launcher_ready{instance="good"}', values: 1x40}
      - {series: 'etcd_launcher_ready{instance="bad"}', values: 0x40}
    alert_rule_test:
      - {alertname: EtcdMemberNotReady, eval_time: 14m, exp_alerts: []}
      - alertname: EtcdMemberNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The member is not fit for traffic. Its /status says why.
  - interval: 1m
    input_series:
      - {series: 'etcd_launcher_learner{instance="good"}', values: 0x40}
      - {series: 'etcd_launcher_learner{instance="bad"}', values: 1x40}
    alert_rule_test:
      - {alertname: EtcdLearnerNotPromoted, eval_time: 29m, exp_alerts: []}
      - alertname: EtcdLearnerNotPromoted
        eval_time: 31m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The member is still a learner.
  - interval: 1m
    input_series:
      - {series: 'etcd_launcher_warnings{instance="good"}', values: 0x40}
      - {series: 'etcd_launcher_warnings{instance="bad"}', values: 2x40}
    alert_rule_test:
      - {alertname: EtcdLauncherWarning, eval_time: 14m, exp_alerts: []}
      - alertname: EtcdLauncherWarning
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The launcher cannot observe or do something. See the warnings in /status.
  - interval: 1m
    input_series:
      - {series: 'etcd_launcher_dropped_log_lines_total{instance="good"}', values: 0x40}
      - {series: 'etcd_launcher_dropped_log_lines_total{instance="bad"}', values: 0+5x40}
    alert_rule_test:
      - {alertname: EtcdLogLinesDropped, eval_time: 4m, exp_alerts: []}
      - alertname: EtcdLogLinesDropped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Log lines are being lost, because nothing reads the launcher's output.
  - interval: 1m
    input_series:
      - {series: 'up{job="etcd-launcher", instance="good"}', values: 1x40}
      - {series: 'up{job="etcd-launcher", instance="bad"}', values: 0x40}
    alert_rule_test:
      - {alertname: EtcdLauncherDown, eval_time: 4m, exp_alerts: []}
      - alertname: EtcdLauncherDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: etcd-launcher, instance: bad, severity: critical}
            exp_annotations:
              summary: The launcher does not answer, so no other alert can fire for this member.
