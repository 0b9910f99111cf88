name: podproof
description: Check a repository's manifests, or run podproof on kind. Writes the job summary, and keeps the results as an artifact. Needs a Linux runner, with Docker or Podman for a run.

inputs:
  mode:
    description: run for the suites on kind, or explain to check manifests without a cluster.
    default: run
  files:
    description: With explain, the files, folders, charts and kustomizations to check, one to a line.
    default: .
  fail-on:
    description: With explain, the step fails on a finding that is this bad or worse, error or warning. If empty, no finding fails it.
    default: error
  k8s:
    description: Minor versions of Kubernetes, such as "1.31,1.37". Quote them. The default is the newest.
    default: ""
  args:
    description: Further flags of `podproof run` or `podproof explain`. Quotes group words, and nothing is expanded.
    default: ""
  baseline:
    description: A results.json, or a folder of runs. The step fails if an observation differs from it.
    default: ""
  timing-threshold:
    description: With a baseline, also fail if a timing is this many times slower.
    default: ""
  artifact:
    description: The artifact's name, which must be unique in the workflow run. The default is podproof-K8S, or podproof-explain.
    default: ""

outputs:
  results:
    description: The folder that holds the results and reports.
    value: ${{ steps.run.outputs.results }}
  sarif:
    description: With explain, the file that holds the findings as SARIF.
    value: ${{ steps.run.outputs.sarif }}

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
        # Its key is made from files in the workspace, where another repository has none of podproof's.
        cache: false

    - name: Build podproof
      shell: bash
      run: make -C "$GITHUB_ACTION_PATH" build

    - name: Load the kernel's NFS client
      if: inputs.mode == 'run'
      shell: bash
      run: sudo -n modprobe nfsv4 || echo "::warning::Could not load nfsv4, so the NFS cases may be not-run."

    - name: Run podproof
      id: run
      shell: bash
      # Inputs travel in the environment, so that no shell reads them as code.
      env:
        MODE: ${{ inputs.mode }}
        FILES: ${{ inputs.files }}
        FAIL_ON: ${{ inputs.fail-on }}
        K8S: ${{ inputs.k8s }}
        ARGS: ${{ inputs.args }}
        BASELINE: ${{ inputs.baseline }}
        TIMING_THRESHOLD: ${{ inputs.timing-threshold }}
      run: exec bash "$GITHUB_ACTION_PATH/.github/action/run.sh"

    - name: Keep the results
      if: always() && steps.run.outputs.results != ''
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact || format('podproof-{0}', inputs.mode == 'explain' && 'explain' || inputs.k8s || 'newest') }}
        path: ${{ steps.run.outputs.results }}
