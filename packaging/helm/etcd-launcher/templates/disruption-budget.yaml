{{- if and .Values.disruptionBudget (gt (int .Values.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "etcd.metadata" (dict "root" . "suffix" "") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "etcd.selector" . | nindent 6 }}
{{- end }}
