# ARGS passes flags to `podproof run`: make run ARGS="--suite dns"
ARGS ?=

GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

# The helper runs in pods, so it must be static. One setting for everything keeps one build cache.
export CGO_ENABLED := 0
GOARCH ?= $(shell go env GOARCH)

.PHONY: build setup run test test-nfs test-faults test-flakes test-install dist lint selftest bench check-go

build: check-go
	go build -o bin/podproof ./cmd/podproof
	GOOS=linux go build -o bin/podproof-helper-linux-$(GOARCH) ./cmd/podproof-helper

# The set-up asks the command which images it will use, so it follows the build.
setup: build
	@hack/bootstrap.sh $(ARGS)

run: setup
	bin/podproof run $(ARGS)

test: build
	@hack/bootstrap.sh --emulated-node=off
	go test ./...
	bin/podproof run --emulated-node=off --kind-config dual-stack --label-filter '!nfs' --files 1000,10000
	bin/podproof run --strict --suite platform
	PODPROOF_LIVE=1 go test -count=1 -timeout 30m -run Live ./cmd/podproof
	PODPROOF_LIVE=1 go test -count=1 -timeout 30m -run Live ./internal/runner
	PODPROOF_LIVE=1 go test -count=1 -timeout 30m -run Live ./suites -ginkgo.label-filter='claims && !nfs && !timed' -ginkgo.focus=fsgroup/

test-nfs: build
	@hack/bootstrap.sh
	bin/podproof run --strict --label-filter nfs --files 1000 --ladder-nfs-budget 10m

# These three need the lab. The first counts what is left on the machine, so no other run may be active.
test-faults: setup
	PODPROOF_LIVE=1 go test -count=1 -timeout 2h -v -run Fault ./test
	PODPROOF_LIVE=1 PODPROOF_SELFTEST=1 go test -count=1 -timeout 30m -run LiveFault ./internal/runner

test-flakes: setup
	PODPROOF_LIVE=1 go test -count=1 -timeout 4h -v -run Steady ./test

test-install: setup
	PODPROOF_LIVE=1 go test -count=1 -timeout 1h -v -run Install ./test

dist: check-go
	hack/dist.sh

lint: $(GOLANGCI_LINT)
	go vet ./...
	$(GOLANGCI_LINT) run ./...

selftest: setup
	PODPROOF_LIVE=1 PODPROOF_SELFTEST=1 go test -count=1 -timeout 1h -run 'LiveVendor(Faults|More)' ./internal/runner
	go run ./hack/selftest

bench: setup
	go run ./hack/bench $(ARGS)

check-go:
	@hack/bootstrap.sh --go-only

$(GOLANGCI_LINT): | check-go
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
