# Every member. It is kept out of the pods' template, so that growing restarts none.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "etcd.metadata" (dict "root" . "suffix" "-join") | nindent 2 }}
data:
  endpoints: {{ include "etcd.memberUrls" . }}
