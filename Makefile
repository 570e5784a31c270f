# go-nvml calls functions that nvml.h marks as deprecated.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations
export CGO_ENABLED = 1

# Folders are listed too, so that deleting a file counts as a change.
SOURCES := go.mod go.sum $(shell find cmd extension internal receiver ! -name '*_test.go' ! -path '*/testdata/*' ! -path 'internal/testsupport/*')
TOOLS := .build/tools

PACKAGES ?= ./...
UNITS = $(filter-out %/e2e %/perf,$(shell go list ./...))
# Those that start a goroutine, in the code or in a test.
CONCURRENT = $(shell go list $(sort $(dir $(shell grep -rlE --include='*.go' '^\s*go \w|\.(Go|AfterFunc)\b' ./cmd ./extension ./internal ./receiver))))

DIST ?= dist
ARCHES ?= amd64 arm64
TOOLCHAIN ?= .build/toolchain

.PHONY: build run wheel cross dist test test-alone test-unit test-dist accuracy bench generate names clean

build: bin/otelcol-gpuwhy bin/gpuwhy

bin/gpuwhy: $(SOURCES)
	go build -trimpath -ldflags='-s -w' -o $@ ./cmd/gpuwhy
	@touch $@

bin/otelcol-gpuwhy: $(SOURCES) builder-config.yaml $(TOOLS)/builder
	$(TOOLS)/builder --config builder-config.yaml
	@mkdir -p bin
	cp .build/collector/otelcol-gpuwhy $@.new && mv $@.new $@

$(TOOLS)/builder $(TOOLS)/mdatagen: tools/go.mod tools/go.sum
	go build -C tools -o ../$@ go.opentelemetry.io/collector/cmd/$(@F)
	@touch $@

# A machine with no driver is no trouble. A driver that fails is, so the collector tells of it and goes on trying.
run: build
	@serving="Serving http://$${LISTEN_ADDRESS:-localhost}:$${PORT:-9401}/metrics"; \
	if ! why=$$(bin/gpuwhy report --duration 1s --history off 2>&1); then \
		case $$why in *'cannot load the NVML library'*) set -- --set receivers.nvidia_gpu.nvml.enabled=false;; esac; \
		if [ -z "$$REPLAY$$SQLITE$$COMMAND$$DCGM$$SERVERS$$TRITON" ]; then \
			serving="No GPU to watch, so this replays synthetic data, not this machine's. $$serving"; \
			export REPLAY=testdata/synthetic.csv; \
		fi; \
	fi; \
	echo "$$serving"; \
	exec bin/otelcol-gpuwhy --config otelcol-config.yaml --set service.telemetry.logs.level=warn "$$@"

# Most tests of the binaries wait on the clock, not on a core. With more at once, the fleet's gateway starves on two cores.
test: build
	go test -trimpath -parallel 8 -timeout 25m -skip '^TestAlone' $(TESTFLAGS) $(PACKAGES)

# These judge real jobs by their use of the cores, so another busy program fails them.
test-alone: build
	go test -trimpath -count 1 -run '^TestAlone' $(TESTFLAGS) ./e2e

# The race detector makes reading ten times as slow, so it is spared the tests of real files and tools.
test-unit:
	@go test -trimpath $(TESTFLAGS) $(filter-out $(CONCURRENT),$(UNITS))
	@go test -trimpath -run 'Real|Corpus' $(TESTFLAGS) $(CONCURRENT)
	@go test -trimpath -race -timeout 25m -skip 'Real|Corpus' $(TESTFLAGS) $(CONCURRENT)

wheel: bin/gpuwhy
	python3 -m pip wheel --no-deps --wheel-dir $(DIST) .

# Both binaries for ARCH, compiled with ARCH_CC, in .build/linux-ARCH. The image and the release are made of these.
cross: $(TOOLS)/builder
	env GOARCH=$(ARCH) CC='$(ARCH_CC)' dist.output_path=.build/linux-$(ARCH) $(TOOLS)/builder --config builder-config.yaml
	env GOARCH=$(ARCH) CC='$(ARCH_CC)' go build -trimpath -ldflags='-s -w' -o .build/linux-$(ARCH)/gpuwhy ./cmd/gpuwhy

dist:
	release/package '$(TOOLCHAIN)' '$(DIST)' $(ARCHES)

test-dist: build dist
	GPUWHY_CI=1 GPUWHY_DIST='$(abspath $(DIST))' GPUWHY_TOOLCHAIN='$(abspath $(TOOLCHAIN))' \
		go test -trimpath -count 1 -run '^TestRelease' $(TESTFLAGS) ./e2e

accuracy:
	@go run -trimpath ./internal/testsupport/accuracy/score

bench: build
	go test -trimpath -run '^$$' -bench . -benchtime 3x -p 1 -timeout 45m ./...

generate: $(TOOLS)/mdatagen
	cd receiver/nvidiagpureceiver && ../../$(TOOLS)/mdatagen metadata.yaml
	go run ./internal/testsupport/simulate/demo > testdata/synthetic.csv
	go run ./internal/generate/verdicts | go run -C tools ./dashboards ../deploy/dashboards
	go run ./internal/generate/helm deploy

# Adds new names to testdata/names, and never removes one.
names: build
	go test -trimpath -count 1 -run '^TestGolden' ./e2e ./receiver/nvidiagpureceiver -add-names

clean:
	rm -rf bin .build dist
