{{- range $name, $hook := dict "check" "test" "migrate" "pre-upgrade,post-install" "uninstall" "pre-delete" }}
---
{apiVersion: v1, kind: Pod, metadata: {name: {{ $name }}, annotations: {helm.sh/hook: "{{ $hook }}"}}}
{{- end }}
