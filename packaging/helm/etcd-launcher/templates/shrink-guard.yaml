{{- if and .Values.shrink.guard (not .Values.plain) }}
{{- $name := include "etcd.name" . }}
{{- $policy := printf "%s.%s.shrink" $name .Release.Namespace }}
# `helm template` cannot see the cluster, so the API server does the refusing. Zero stops all, and is allowed.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $policy }}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [statefulsets, statefulsets/scale]
        resourceNames: [{{ $name }}]
  variables:
    - name: wanted
      expression: object.spec.?replicas.orValue(0)
  validations:
    - expression: >-
        variables.wanted == 0 || variables.wanted >= oldObject.spec.?replicas.orValue(0) ||
        object.metadata.?annotations[?'etcd-launcher/shrink-to'].orValue('') == string(variables.wanted)
      message: {{ include "etcd.shrinkAdvice" . }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $policy }}
spec:
  policyName: {{ $policy }}
  validationActions: [Deny]
{{- end }}
