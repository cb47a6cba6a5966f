# See docs/development.md. No target uses cgo, so that most of the dependencies,
# which take minutes, are compiled once.
export CGO_ENABLED := 0
SHELL := bash
.SHELLFLAGS := -euo pipefail -c

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMAGE ?= localhost/tidemark:dev
PACKAGES ?= ./...
TIDEMARK_TOOLS ?= $(HOME)/.cache/tidemark
export TIDEMARK_TOOLS
CA_ROOTS ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))

OS ?= $(shell go env GOOS)
ARCH ?= $(shell go env GOARCH)
BINARY ?= bin/tidemark
# The tags leave out parts of gRPC that nothing calls. One of them runs templates, for which the linker keeps every exported method.
BUILD = go build -tags disable_grpc_modules,grpcnotrace -ldflags "-s -w -X main.version=$(VERSION)" $(BUILDFLAGS)
DIST = dist
RELEASE = tidemark_$(VERSION)_$(OS)_$(ARCH)
SERVER_PACKAGES = $(sort $(dir $(shell grep -rlE --include='*_test.go' '^//go:build (.* )?servers\b' .)))
# Untracked files count by name only: one may be the log of this very run.
CHECKSUMS = git ls-files -o --exclude-standard; git ls-files -z | xargs -0 sh -c 'for f; do [ ! -f "$$f" ] || cksum "$$f"; done' -

.PHONY: build generate check-generated lint vet test test-servers test-e2e bench image release

build:
	$(BUILD) -o "$(BINARY)" ./cmd/tidemark

generate:
	go generate ./...

# Compares with the working tree and not with HEAD, so it also works before a commit.
check-generated:
	@before=$$($(CHECKSUMS)); \
	$(MAKE) --no-print-directory generate; \
	diff <(echo "$$before") <($(CHECKSUMS)) || { echo "These generated files were out of date; commit them." >&2; exit 1; }

# The cache names files by their paths, so one that checkouts share reports on the wrong, or a deleted, copy.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/dist/lint-cache
lint:
	hack/install.sh lint
	"$(TIDEMARK_TOOLS)/lint/bin/golangci-lint" run $(PACKAGES)

vet:
	go vet $(PACKAGES)
	go vet -tags servers,e2e $(PACKAGES)

test:
	go test $(PACKAGES)

# One package at a time, because each starts its own servers. Never cached, because Go cannot see the servers.
test-servers:
	hack/install.sh kafka postgres redis s3 kcat delta prometheus cluster
	go test -tags servers -p 1 -count 1 -timeout 30m $(SERVER_PACKAGES)

test-e2e: build
	hack/install.sh kafka postgres redis s3 kcat cluster
	$(MAKE) --no-print-directory image IMAGE=localhost/tidemark:e2e
	hack/e2e.sh

# See bench/README.md. SCENARIOS may also name day and features, which are programs of their own.
SCENARIOS ?= kafka steady files scale limit chart
PROGRAMS = day features
bench:
	hack/install.sh kafka peers $(if $(filter features,$(SCENARIOS)),postgres redis s3 kcat)
	$(if $(filter-out $(PROGRAMS),$(SCENARIOS)),go run ./bench $(filter-out $(PROGRAMS),$(SCENARIOS)) $(BENCHFLAGS))
	$(foreach program,$(filter $(PROGRAMS),$(SCENARIOS)),go run ./bench/$(program);)

ifeq ($(shell go env GOHOSTOS GOHOSTARCH),linux $(ARCH))
IMAGE_BINARY = bin/tidemark
else
IMAGE_BINARY = bin/linux_$(ARCH)/tidemark
endif

image:
	GOOS=linux GOARCH=$(ARCH) $(BUILD) -o $(IMAGE_BINARY) ./cmd/tidemark
	go run ./hack/image -tag "$(IMAGE)" -binary $(IMAGE_BINARY) -ca-roots "$(CA_ROOTS)" -output dist/image.tar

release:
	rm -rf "$(DIST)/$(RELEASE)"
	mkdir -p "$(DIST)/$(RELEASE)/config"
	GOOS=$(OS) GOARCH=$(ARCH) $(BUILD) -o "$(DIST)/$(RELEASE)/tidemark" ./cmd/tidemark
	cp -RL README.md $(wildcard LICENSE) docs charts "$(DIST)/$(RELEASE)"
	cp -RL config/samples "$(DIST)/$(RELEASE)/config"
	tar -C "$(DIST)" -czf "$(DIST)/$(RELEASE).tar.gz" $(RELEASE)
	rm -r "$(DIST)/$(RELEASE)"
