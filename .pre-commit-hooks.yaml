- id: podproof-explain
  name: podproof explain
  description: Check manifests, charts and kustomizations for trouble with volumes and DNS.
  language: golang
  entry: podproof explain
  args: [-f, ., --fail-on, error]
  # A workload's claims and classes lie in other files, so the whole tree is read once.
  pass_filenames: false
  files: \.(ya?ml|json|tpl)$
