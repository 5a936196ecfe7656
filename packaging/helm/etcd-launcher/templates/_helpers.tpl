{{/* A StatefulSet's revision label holds the name and 11 more characters. */}}
{{- define "etcd.name" -}}
{{- $name := ternary .Release.Name (printf "%s-etcd" .Release.Name) (contains "etcd" .Release.Name) -}}
{{- if gt (len $name) 52 }}{{ fail (printf "the name %s is over 52 characters" $name) }}{{ end -}}
{{- $name -}}
{{- end -}}

{{- define "etcd.selector" -}}
app.kubernetes.io/name: etcd
{{- if not .Values.plain }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}
{{- end -}}

{{/* Takes the context, the object's name after the release's, and any more labels. */}}
{{- define "etcd.metadata" -}}
name: {{ include "etcd.name" .root }}{{ .suffix }}
{{- if not .root.Values.plain }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "etcd.selector" .root | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
  {{- with .labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}
{{- end -}}

{{- define "etcd.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}

{{- define "etcd.clientScheme" -}}
{{ ternary "https" "http" .Values.tls.client.enabled }}
{{- end -}}

{{- define "etcd.clientUrl" -}}
{{ include "etcd.clientScheme" . }}://{{ include "etcd.name" . }}-client.{{ .Release.Namespace }}.svc:2379
{{- end -}}

{{- define "etcd.memberUrls" -}}
{{- $name := include "etcd.name" . -}}
{{- $domain := ternary $name (printf "%s.%s.svc" $name .Release.Namespace) .Values.plain -}}
{{- range $ordinal := until (int .Values.replicas) -}}
{{ if $ordinal }},{{ end }}{{ include "etcd.clientScheme" $ }}://{{ $name }}-{{ $ordinal }}.{{ $domain }}:2379
{{- end -}}
{{- end -}}

{{/* Takes the context, and "client" or "peer". */}}
{{- define "etcd.tlsSecret" -}}
{{- $given := (get .root.Values.tls .side).secretName -}}
{{- if not (or $given .root.Values.tls.certManager.issuerRef.name) -}}
{{- fail (printf "tls.%s needs a secretName, or tls.certManager.issuerRef.name" .side) -}}
{{- end -}}
{{ $given | default (printf "%s-%s-tls" (include "etcd.name" .root) .side) }}
{{- end -}}

{{- define "etcd.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end -}}

{{- define "etcd.etcdctlVariables" -}}
- {name: ETCDCTL_CACERT, value: /tls/client/ca.crt}
- {name: ETCDCTL_CERT, value: /tls/client/tls.crt}
- {name: ETCDCTL_KEY, value: /tls/client/tls.key}
{{- end -}}

{{- define "etcd.shrinkAdvice" -}}
a lower replicas would stop voters that the cluster still counts. Remove each with etcdctl member remove, and then set shrink.to as well
{{- end -}}
