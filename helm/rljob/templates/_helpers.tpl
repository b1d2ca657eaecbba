{{- define "rljob.name" -}}
{{ .Release.Name }}-operator
{{- end }}

{{- define "rljob.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rljob.labels" -}}
{{ include "rljob.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{/* Takes (list $ image). A number from a values file is a float, which would print as 1.2e+06. */}}
{{- define "rljob.image" -}}
{{- $tag := (last .).tag -}}
{{- if kindIs "float64" $tag }}{{ $tag = int64 $tag }}{{ end -}}
{{ (last .).repository }}:{{ ternary "" (toString $tag) (kindIs "invalid" $tag) | default (first .).Chart.AppVersion }}
{{- end }}

{{/* `jobs` as the operator takes it. With --reuse-values, an earlier release's values lack it. */}}
{{- define "rljob.jobs" -}}
{{- $jobs := dict -}}
{{- range $name, $value := .Values.jobs }}
{{- if and $value (ne (toString $value) "auto") }}{{ $_ := set $jobs $name $value }}{{ end }}
{{- end -}}
{{- if and (not $jobs.userId) (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
{{- $_ := set $jobs "userId" "platform" }}
{{- end -}}
{{- if eq (toString (dig "kueue" "auto" (.Values.jobs | default dict))) "auto" }}
{{- $_ := set $jobs "kueue" (empty .Values.namespaces) }}
{{- end -}}
{{ toJson $jobs }}
{{- end }}

{{/* Takes (list $ name namespace). An empty namespace is for a cluster-wide object. */}}
{{- define "rljob.metadata" -}}
metadata:
  name: {{ index . 1 }}
  {{- with index . 2 }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "rljob.labels" (first .) | nindent 4 }}
{{- end }}

{{/* Gives the operator a role. Takes (list $ kind name namespace). */}}
{{- define "rljob.binding" -}}
{{- $root := first . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ index . 1 }}Binding
{{ include "rljob.metadata" (list $root (index . 2) (index . 3)) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 1 }}
  name: {{ index . 2 }}
subjects:
  - kind: ServiceAccount
    name: {{ include "rljob.name" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}

{{/* Takes (list $ suffix labels). The user's monitoring.labels win over the others. */}}
{{- define "rljob.monitoringMetadata" -}}
{{- $root := first . -}}
{{- $own := include "rljob.labels" $root | fromYaml -}}
metadata:
  name: {{ $root.Release.Name }}-{{ index . 1 }}
  namespace: {{ quote $root.Release.Namespace }}
  labels:
    {{- merge (dict) $root.Values.monitoring.labels (last .) $own | toYaml | nindent 4 }}
{{- end }}
