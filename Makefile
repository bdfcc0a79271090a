VERSION ?= 0.2.0
REGISTRY ?= ghcr.io/refit-operator
IMG ?= $(REGISTRY)/refit:$(VERSION)
BUNDLE_IMG ?= $(REGISTRY)/refit-bundle:$(VERSION)
CATALOG_IMG ?= $(REGISTRY)/refit-catalog:latest
ARCHITECTURES ?= amd64 arm64
CHANNELS ?= stable,fast
KUBECTL ?= kubectl
CHARTS ?= $(wildcard ../shared/charts)

override CHARTS := $(abspath $(CHARTS))
export CHARTS

LDFLAGS := -X github.com/refit-operator/refit/internal/version.Version=$(VERSION)
TOOL := go run ./test/internal/cluster/tool
RELEASE := go run ./hack/release
# These tests run alone, as a starved node loses requests, and in their directory, where go test shows why they skip.
NODE_TEST := go test -C test/node -count=1 -timeout=1h -ldflags='-s -w'

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^##@/ { printf "\n%s\n", substr($$0, 5) } /^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

##@ Try

.PHONY: demo
demo: ## Install and upgrade a chart on a local test cluster
	go run ./test/demo

.PHONY: demo-up
demo-up: ## Run the demo and leave its cluster up
	go run ./test/demo -keep

.PHONY: deploy
deploy: ## Install the operator, image IMG, on the current cluster
	$(RELEASE) manifests -image $(IMG) | $(KUBECTL) apply --server-side -f -

.PHONY: undeploy
undeploy: ## Remove the operator, but not its namespace, CRD or releases
	$(KUBECTL) delete --ignore-not-found -k manifests/operator
	$(KUBECTL) delete --ignore-not-found -k manifests/rbac

##@ Develop

.PHONY: build
build: ## Write bin/refit, of version VERSION
	go build -ldflags '$(LDFLAGS)' -o bin/refit ./cmd/refit

.PHONY: generate
generate: ## Write the deep copies, the CRD and docs/api.md from api/
	$(TOOL) controller-gen object crd paths=./api/... output:crd:dir=manifests/crd
	go run ./hack/apidocs manifests/crd/refit.dev_chartreleases.yaml docs/api.md

.PHONY: test
test: ## Run all tests; CHARTS is a directory of third-party charts, RACE a package for the race detector
	$(if $(CHARTS),,@echo 'CHARTS is not set, so the tests of third-party charts are skipped.')
	go test -count=1 -timeout=30m -ldflags='-s -w' $$(go list ./... | grep -v -e /test/node$$ $(if $(RACE),-e '/$(RACE)$$'))
	$(NODE_TEST)
	$(if $(RACE),go test -count=1 -timeout=30m -ldflags='-s -w' -race ./$(RACE))

# A package needs a cluster if it is the test cluster, or its tests import that or the harness.
.PHONY: test-unit
test-unit: ## Run the tests that need no cluster
	go test -ldflags='-s -w' $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{.TestImports}} {{.XTestImports}}{{end}}' ./... \
	  | awk '!/test\/internal\/cluster|\[.*test\/internal\/harness/ { print $$1 }')

.PHONY: test-charts
test-charts: ## Install, upgrade and uninstall every chart in CHARTS
	$(if $(CHARTS),,$(error Set CHARTS to a directory of charts))
	REFIT_ALL_CHARTS=1 go test -count=1 -timeout=2h ./test/charts

.PHONY: test-node
test-node: ## Run every case on the real node, and print the requests sent and lost
	REFIT_LONG=1 REFIT_REAL_NODE=require $(NODE_TEST) -v

.PHONY: test-olm
test-olm: ## Install and upgrade through the real OLM; OLM_BIN is a directory with its binaries olm, catalog and cpb
	OLM_BIN='$(abspath $(OLM_BIN))' go test -count=1 -timeout=1h -ldflags='-s -w' -v ./test/olm

.PHONY: soak
soak: ## Run the fault test long; REFIT_SEED repeats a run's edits
	REFIT_LONG=1 go test -count=1 -v -timeout=2h ./test/soak

.PHONY: bench
bench: ## Measure Refit, helm-operator and a bare client; BENCH holds flags, such as -run=objects
	go run ./test/bench $(BENCH)

.PHONY: lint
lint: ## Run go vet and golangci-lint
	go vet ./...
	$(TOOL) golangci-lint run ./...

##@ Release (see docs/releasing.md)

.PHONY: dist
dist: ## Write archives for PLATFORMS (default: all), install.yaml and checksums to dist/
	rm -rf dist
	go run ./hack/dist -version $(VERSION) -image $(IMG) -platforms '$(PLATFORMS)'

.PHONY: bundle
bundle: ## Write bundle/ and bundle.Dockerfile from manifests/
	$(RELEASE) bundle -version $(VERSION) -image $(IMG) -channels $(CHANNELS) -- $(TOOL) operator-sdk

.PHONY: catalog
catalog: ## Add bundle/ to the CHANNELS of catalog/; REPLACE=1 redoes an unpublished version
	$(RELEASE) catalog -image $(BUNDLE_IMG) -channels $(CHANNELS) $(if $(REPLACE),-replace)
	$(TOOL) opm validate catalog

.PHONY: image
image: ## Build the operator for ARCHITECTURES and push it to IMG, or write it to IMG=oci:DIR
	for arch in $(ARCHITECTURES); do \
	  CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build -trimpath -ldflags '-s -w $(LDFLAGS)' -o bin/linux-$$arch/refit ./cmd/refit; \
	done
	$(RELEASE) operator-image -version $(VERSION) -image $(IMG) $(foreach arch,$(ARCHITECTURES),$(arch)=bin/linux-$(arch)/refit)

.PHONY: bundle-image
bundle-image: ## Push bundle/ to BUNDLE_IMG
	$(RELEASE) bundle-image -image $(BUNDLE_IMG)

.PHONY: catalog-image
catalog-image: ## Push catalog/ to CATALOG_IMG, on top of OPM_IMG if that is set
	$(RELEASE) catalog-image -image $(CATALOG_IMG) $(if $(OPM_IMG),-base $(OPM_IMG)) $(ARCHITECTURES)
