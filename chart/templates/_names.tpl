{{- define "savepoint.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "savepoint.operatorUser" -}}
system:serviceaccount:{{ .Release.Namespace }}:savepoint-operator
{{- end }}

{{- define "savepoint.subjects" -}}
subjects:
  - {kind: ServiceAccount, name: savepoint-operator, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{- define "savepoint.namespaceSelector" -}}
{matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson .Values.namespaces }}}]}
{{- end }}
