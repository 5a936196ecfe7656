{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "etcd.metadata" (dict "root" . "suffix" "" "labels" .Values.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "etcd.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: launcher
      relabelings:
        # The rules expect this name.
        - {targetLabel: job, replacement: etcd-launcher}
    - port: metrics
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "etcd.metadata" (dict "root" . "suffix" "" "labels" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
