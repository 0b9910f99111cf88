apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-cache
