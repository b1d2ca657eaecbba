{{- $name := include "rljob.name" . }}
{{- $kueue := (include "rljob.jobs" . | fromJson).kueue }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rljob.labels" . | nindent 4 }}
{{- range $namespace := .Values.namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "rljob.metadata" (list $ $name $namespace) }}
rules:
  # Deleting is for ttlSecondsAfterFinished.
  - apiGroups: [rljob.dev]
    resources: [rljobs, rlsearches, rlservers]
    verbs: [get, list, watch, delete]
  # A search's trials are RLJobs.
  - apiGroups: [rljob.dev]
    resources: [rljobs]
    verbs: [create, patch]
  # An owner reference that blocks its owner's deletion needs the right to update finalizers.
  - apiGroups: [rljob.dev]
    resources:
      - rljobs/status
      - rljobs/finalizers
      - rlsearches/status
      - rlsearches/finalizers
      - rlservers/status
      - rlservers/finalizers
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  # It annotates each actor's pod with the values of `index` for its environments.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create]
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get, create, patch]
  {{- if $kueue }}
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads/status]
    verbs: [patch]
  {{- end }}
---
{{ include "rljob.binding" (list $ $kind $name $namespace) }}
{{- end }}
{{- if $kueue }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "rljob.metadata" (list . (print $name "-kueue") "") }}
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [resourceflavors, workloadpriorityclasses]
    verbs: [get]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get]
---
{{ include "rljob.binding" (list . "ClusterRole" (print $name "-kueue") "") }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "rljob.metadata" (list . (print $name "-lease") .Release.Namespace) }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
---
{{ include "rljob.binding" (list . "Role" (print $name "-lease") .Release.Namespace) }}
{{- /* With --reuse-values, an earlier release's values lack it. */}}
{{- if ne (toString .Values.nodeLeases) "false" }}
{{- $nodes := print .Release.Namespace "-" $name "-nodes" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "rljob.metadata" (list . $nodes "kube-node-lease") }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
---
{{ include "rljob.binding" (list . "Role" $nodes "kube-node-lease") }}
{{- end }}
