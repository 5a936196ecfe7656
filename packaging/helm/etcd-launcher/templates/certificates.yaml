{{- $name := include "etcd.name" . }}
{{- $service := printf "%s.svc" .Release.Namespace }}
{{- range $side := list "client" "peer" }}
{{- $tls := get $.Values.tls $side }}
{{- if and $tls.enabled (not $tls.secretName) }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "etcd.metadata" (dict "root" $ "suffix" (printf "-%s" $side)) | nindent 2 }}
spec:
  secretName: {{ include "etcd.tlsSecret" (dict "root" $ "side" $side) }}
  issuerRef:
    {{- toYaml $.Values.tls.certManager.issuerRef | nindent 4 }}
  commonName: {{ $name }}-{{ $side }}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  # etcd dials with the certificate that it serves with.
  usages: [digital signature, server auth, client auth]
  dnsNames:
    - "*.{{ $name }}.{{ $service }}"
    # A peer looks up the name of the address that calls it, and gets this form.
    - "*.{{ $name }}.{{ $service }}.{{ $.Values.clusterDomain }}"
    {{- if eq $side "client" }}
    - {{ $name }}-client
    - {{ $name }}-client.{{ $.Release.Namespace }}
    - {{ $name }}-client.{{ $service }}
    - {{ $name }}-client.{{ $service }}.{{ $.Values.clusterDomain }}
    - localhost
    {{- range $tls.dnsNames }}
    - {{ . | quote }}
    {{- end }}
  ipAddresses: [127.0.0.1]
    {{- end }}
{{- end }}
{{- end }}
