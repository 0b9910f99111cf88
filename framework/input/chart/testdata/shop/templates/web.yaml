{{- /* The labels show what the engine knows of the world. */ -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-web
  namespace: {{ .Release.Namespace }}
  labels:
    kubernetes: {{ .Capabilities.KubeVersion.Version }}
    found: "{{ len (lookup "v1" "Secret" "" "") }}"
    address: "{{ getHostByName "localhost" }}"
spec:
  # From values.
  securityContext:
    {{- required "give security" .Values.security | toYaml | nindent 4 }}
  volumes:
  {{- if .Values.logs }}
  - name: logs
    emptyDir: {}
  {{- end }}
  - name: config
    configMap: {name: a}
  - name: data
    emptyDir: {}
