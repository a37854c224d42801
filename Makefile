# Every target does its own set-up, and needs no root, unless its help says otherwise.

GOARCH ?= $(shell go env GOHOSTARCH)
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/muster

# GOARCH chooses the charm's architecture. Tools and tests run on this machine.
GO := env -u GOARCH go
# Everything is built as the charm is, so that each package is compiled once.
# -race needs CGO_ENABLED=1.
export CGO_ENABLED ?= 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# Many tests wait for a server or the clock, so a package runs more at once than
# there are cores. Packages do not, as more would only slow the API servers'
# starts. `make lint` runs vet.
JOBS ?= $(shell expr $$(nproc) + 2)
GOTEST = GOGC=1000 GOMEMLIMIT=2GiB $(GO) test -vet=off -parallel $(JOBS)
TESTFLAGS ?=
# Packages start in the order given. A long one must not be left for last, and those
# that mostly wait go beside the scenarios, which can fill the cores.
LONGEST := ./tests/e2e ./tests/scenario ./tests/demo ./lib/webhook ./tests/cluster ./tests/bench ./tests/model

LINT_VERSION := 2.12.2
LINT := $(CACHE)/lint/bin/golangci-lint
TOFU_VERSION := 1.11.5
TOFU := $(or $(shell command -v tofu),$(CACHE)/tofu/bin/tofu)

# Each checksum is that of the release's tarball, as Kubespray also pins it. For
# another version, take it from the .sha256 file beside the tarball.
CNI_VERSION := v1.8.0
CNI_SHA256_amd64 := ab3bda535f9d90766cccc90d3dddb5482003dd744d7f22bcf98186bf8eea8be6
CNI_SHA256_arm64 := 57ce466fc3b79db1f19b8f4c63e07a1112306efa53c94fe810a2150dd9e07ddb
CNI_SHA256 = $(CNI_SHA256_$(GOARCH))
CNI_URL = https://github.com/containernetworking/plugins/releases/download/$(CNI_VERSION)/cni-plugins-linux-$(GOARCH)-$(CNI_VERSION).tgz
CNI := dist/cni-plugins.tar.gz

# The release that test-juju refreshes from.
RELEASED := 15d5215
REALJUJU := dist/realjuju

.PHONY: charm archive cni-plugins test test-juju test-pacemaker quick demo soak bench docs lint lint-terraform clean help

charm: ## Pack the charm and the muster command into dist/ (GOARCH=arm64 for Arm)
	$(GO) run ./charm/pack -arch $(GOARCH)

archive: charm ## Pack the muster command for a machine without Go
	tar -czf dist/muster_linux_$(GOARCH).tar.gz LICENSE README.md -C dist muster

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
	$(GOTEST) -count=1 -timeout 80m $(TESTFLAGS) $(LONGEST) ./...

test-pacemaker: ## Check virtual addresses with crm and crm_simulate, which take root to install
	PATH="$$PATH:/usr/sbin" $(GOTEST) -count=1 -tags pacemaker $(TESTFLAGS) ./tests/pacemaker

# The lab has no route outward, so all is built before it starts.
test-juju: charm $(REALJUJU)/$(RELEASED).charm ## Run under the current Juju controller, or as root under one made from JUJU_BIN and MONGO_BIN
	$(GO) build -o $(REALJUJU)/ ./tests/realjuju/peer ./tests/realjuju/lab
	$(GO) test -vet=off -tags realjuju -v -count=1 -timeout 0 $(if $(JUJU_BIN)$(MONGO_BIN),-exec "'$(CURDIR)/$(REALJUJU)/lab'") $(TESTFLAGS) ./tests/realjuju

$(REALJUJU)/$(RELEASED).charm:
	@git cat-file -e $(RELEASED) || { echo "cannot build the released charm: fetch the history, which holds commit $(RELEASED)" >&2; exit 1; }
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && git archive $(RELEASED) | tar -x -C "$$work" && \
		$(GO) run -C "$$work" ./charm/pack -arch $(GOARCH) -version $(RELEASED) && mkdir -p $(@D) && cp "$$work"/dist/*.charm $@

# To cache a result, go test logs each file that the tests open, and then reads
# that log into memory and looks each file up. That slows tests that run many
# hooks by more than a third, and takes 20 GB after a soak. -count=1 turns it off.
quick: ## Run the short tests, with cached results for what a change cannot affect
	$(GOTEST) -short $(TESTFLAGS) $$($(GO) list ./... | grep -Ev '/(tests/(scenario|model|e2e|bench|demo|install|bundle)|packer)$$')
	$(GOTEST) -short -count=1 $(TESTFLAGS) ./tests/scenario ./tests/model
	@echo "Left to make test: Full and Packed clusters, the long scenarios, most random sequences, the packer, and tests/{e2e,bench,demo,install,bundle}."

demo: ## Run a small cluster on this machine, without Juju (DEMOFLAGS=-keep leaves it running)
	@echo "Building the demo..."
	@work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT HUP INT TERM && \
		GOTMPDIR="$$work" $(GO) build -buildvcs=false -o dist/demo ./tests/demo
	@exec dist/demo $(DEMOFLAGS)

soak: ## Check the promises over 10,000 random sequences of events
	MUSTER_SOAK=10000 $(GOTEST) -count=1 -timeout 0 ./tests/model

bench: ## Measure hooks and the webhook against their targets
	$(GO) run ./tests/bench/report

docs: ## Generate the reference of actions and options
	$(GO) run ./charm/docs

lint: $(LINT) ## Run gofmt, go vet and golangci-lint
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt -w on:" $$unformatted >&2; exit 1; }
	$(GO) vet -tags realjuju ./...
	env -u GOARCH "$(LINT)" run --allow-parallel-runners ./...

$(LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix "$(CACHE)/lint" --override-channels --channel conda-forge golangci-lint=$(LINT_VERSION); \
	else \
		GOBIN="$(@D)" $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); \
	fi

# `tofu validate` would need the provider, from the network.
lint-terraform: $(TOFU) ## Check that OpenTofu loads the Terraform module, and its format
	"$(TOFU)" -chdir=terraform providers
	"$(TOFU)" -chdir=terraform fmt -check -diff

$(TOFU):
	@command -v micromamba >/dev/null || { echo "cannot install OpenTofu: put tofu or micromamba on PATH" >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(CACHE)/tofu" --override-channels --channel conda-forge opentofu=$(TOFU_VERSION)

clean: ## Delete dist/
	rm -rf dist

help: ## List these targets
	@awk -F':.*## ' '/^[a-z-]+:.*## /{printf "%-15s %s\n", $$1, $$2}' Makefile
