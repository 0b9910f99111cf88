name: Lint and unit tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - run: make lint
      - run: go test ./...
        env:
          CGO_ENABLED: "0"
          PODPROOF_BROWSER: "1"
          PODPROOF_CHROMIUM: google-chrome
