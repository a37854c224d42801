# Every target does its own set-up, and none needs root.

GOARCH ?= $(shell go env GOHOSTARCH)
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/muster

# GOARCH chooses the charm's architecture. Tools and tests run on this machine.
GO := env -u GOARCH go
# To cache a result, go test logs each file that the tests open, and then reads
# that log into memory: 20 GB of it after a soak. -count=1 turns the cache off.
GOTEST := $(GO) test -count=1
TESTFLAGS ?=

LINT_VERSION := 2.12.2
LINT := $(CACHE)/lint/bin/golangci-lint

# Each checksum is that of the release's tarball, as Kubespray also pins it. For
# another version, take it from the .sha256 file beside the tarball.
CNI_VERSION := v1.8.0
CNI_SHA256_amd64 := ab3bda535f9d90766cccc90d3dddb5482003dd744d7f22bcf98186bf8eea8be6
CNI_SHA256_arm64 := 57ce466fc3b79db1f19b8f4c63e07a1112306efa53c94fe810a2150dd9e07ddb
CNI_SHA256 = $(CNI_SHA256_$(GOARCH))
CNI_URL = https://github.com/containernetworking/plugins/releases/download/$(CNI_VERSION)/cni-plugins-linux-$(GOARCH)-$(CNI_VERSION).tgz
CNI := dist/cni-plugins.tar.gz

.PHONY: charm cni-plugins test demo soak bench docs lint clean help

charm: ## Pack the charm and the muster command into dist/ (GOARCH=arm64 for Arm)
	$(GO) run ./charm/pack -arch $(GOARCH)

cni-plugins: ## Fetch the cni-plugins resource into dist/, and check its checksum
	@test -n "$(CNI_SHA256)" || { echo "cannot check the CNI plugins for $(GOARCH): pass CNI_SHA256=<the release's checksum>" >&2; exit 1; }
	@mkdir -p dist
	@matches() { test -f "$$1" && test "$$( (sha256sum || shasum -a 256) <"$$1" 2>/dev/null | cut -d' ' -f1)" = $(CNI_SHA256); }; \
	trap 'rm -f $(CNI).partial' EXIT; \
	if ! matches $(CNI); then \
		curl --fail --location --silent --show-error --output $(CNI).partial $(CNI_URL) || \
			{ echo "cannot fetch $(CNI_URL): copy it to $(CNI) by other means, then run this again" >&2; exit 1; }; \
		matches $(CNI).partial || { echo "cannot use $(CNI_URL): its SHA-256 is not $(CNI_SHA256)" >&2; exit 1; }; \
		mv $(CNI).partial $(CNI); \
	fi
	@echo "$(CNI) holds the CNI plugins $(CNI_VERSION) for $(GOARCH)"

test: ## Run every test, installing Kubernetes and etcd in the user's cache if need be
	$(GOTEST) -timeout 60m $(TESTFLAGS) ./...

# The demo is built as the charm is, so that a first run compiles their packages once.
demo: ## Run a small cluster on this machine, without Juju (DEMOFLAGS=-keep leaves it running)
	@echo "Building the demo..."
	@work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT HUP INT TERM && \
		GOTMPDIR="$$work" CGO_ENABLED=0 $(GO) build -trimpath -buildvcs=false -o dist/demo ./tests/demo
	@exec dist/demo $(DEMOFLAGS)

soak: ## Check the promises over 10,000 random sequences of events
	MUSTER_SOAK=10000 $(GOTEST) ./tests/model -timeout 0

bench: ## Measure hooks and the webhook against their targets
	$(GO) run ./tests/bench/report

docs: ## Generate the reference of actions and options
	$(GO) run ./charm/docs

lint: $(LINT) ## Run gofmt, go vet and golangci-lint
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt -w on:" $$unformatted >&2; exit 1; }
	$(GO) vet ./...
	env -u GOARCH "$(LINT)" run --allow-parallel-runners ./...

$(LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix "$(CACHE)/lint" --override-channels --channel conda-forge golangci-lint=$(LINT_VERSION); \
	else \
		GOBIN="$(@D)" $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); \
	fi

clean: ## Delete dist/
	rm -rf dist

help: ## List these targets
	@awk -F':.*## ' '/^[a-z-]+:.*## /{printf "%-12s %s\n", $$1, $$2}' Makefile
