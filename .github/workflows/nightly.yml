name: Nightly ladder

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  ladder:
    name: Ladder on ${{ matrix.backends }}
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        include:
          - backends: local,csi-directory
            args: --ladder-repeats 5 --label-filter 'slow || !slow'
          - backends: csi-nfs
            args: --ladder-nfs-budget 4h
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          artifact: ladder-${{ matrix.backends }}
          args: >-
            --suite scale --files 1000,10000,100000,1000000 --ladder-backends ${{ matrix.backends }}
            --ladder-modes always,first-mount,replicas,root-matching,policy-none,no-fsgroup ${{ matrix.args }}
