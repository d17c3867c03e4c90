BENCH ?= -rows deployments
CHURN ?= 1h
FUZZ ?= 20s
# With CROSS=false a release is for Linux on amd64 alone.
export CROSS ?= true
export VERSION ?= $(shell git describe --tags --match 'v[0-9]*' 2>/dev/null || git log -1 --format=v0.0.0-g%h)
export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct)

# With cgo, a library that can load plugins keeps the linker from dropping dead code.
export CGO_ENABLED = 0

.PHONY: build test lint api audit race system parity fuzz bench soak chaos release

build:
	go build -o bin/trimtab ./cmd/trimtab

test:
	go test ./...

lint:
	test -z "$$(gofmt -l . | tee /dev/stderr)"
	go vet -tags parity,chaos,system ./...
	golangci-lint run
	go mod tidy -diff
	cd examples/nginx-operator && go vet ./... && golangci-lint run
	cd tools && go vet ./... && golangci-lint run && go mod tidy -diff

api:
	go -C tools build -o ../bin/tools/ golang.org/x/exp/cmd/apidiff
	PATH="$(CURDIR)/bin/tools:$$PATH" .ci/api

# govulncheck needs the network.
audit:
	go -C tools build -o ../bin/tools/ tool
	test -z "$$(bin/tools/deadcode -test -tags parity,chaos,system -filter 'trimtab/(controllers|internal|kit/internal|test)' ./... | tee /dev/stderr)"
	bin/tools/govulncheck ./...

race:
	CGO_ENABLED=1 go test -race ./kit/...

# These need root and the programs that .ci/run installs, or are too slow for every change.
system:
	go test -tags system -p 1 -timeout 30m ./test/system/...
	go -C examples/nginx-operator test ./...

parity:
	go test -tags parity -timeout 70m ./test/parity

fuzz:
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go test "./$${file%/*}" -run NONE -fuzz "^$$name\$$" -fuzztime $(FUZZ) || exit; \
	done

bench:
	go run ./test/bench $(BENCH)

# Seven scenarios, so 100,100 schedules.
soak:
	go test -timeout 0 ./test/sim -schedules 14300

# Each on a cluster of its own: the scheduler does not get over a restore of etcd.
chaos:
	for test in Chaos/standbys Chaos/shards Churn; do \
		go test -tags chaos -timeout 0 -v ./test/e2e/ha -run $$test -churn $(CHURN) || exit; \
	done
	for replicas in standbys shards; do \
		TRIMTAB_E2E_REPLICAS=$$replicas go test -count 1 -p 1 ./test/e2e/batch ./test/e2e/network ./test/e2e/node ./test/e2e/storage \
			-run 'Held|Namesake|FrozenLease|FullOutage|StaleClaim' || exit; \
	done

release: build
	go -C tools build -o ../bin/tools/ ./image
	mkdir -p bin/completions
	for shell in bash zsh fish; do bin/trimtab completion $$shell > bin/completions/trimtab.$$shell || exit; done
	goreleaser release --snapshot --clean --parallelism 1 --timeout 2h
