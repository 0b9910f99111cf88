name: Kubernetes versions

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  run:
    name: Kubernetes ${{ matrix.k8s }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        k8s: ["1.29", "1.30", "1.31", "1.32", "1.33", "1.34", "1.35", "1.36", "1.37"]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          k8s: ${{ matrix.k8s }}
          args: --strict --files 1000,10000 --ladder-nfs-budget 10m

  matrix:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - uses: actions/download-artifact@v7
        with:
          pattern: podproof-*
          path: artifacts
      - name: Merge the runs
        run: |
          make build
          mkdir matrix
          bin/podproof report artifacts --format markdown >>"$GITHUB_STEP_SUMMARY"
          bin/podproof report artifacts --format html >matrix/report.html
          bin/podproof report artifacts --format junit >matrix/junit.xml
          bin/podproof report artifacts --format csv >matrix/matrix.csv
      - uses: actions/upload-artifact@v6
        with:
          name: matrix
          path: matrix
          overwrite: true
