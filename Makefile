# The linter must be built by the Go release that it checks, so one on the PATH is not used.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)
LINT_VERSION := v2.16.0
LINT := $(CACHE)/cairn-lint/$(LINT_VERSION)/golangci-lint
SHARED := ../shared/acceptance

.PHONY: cairn test lint acceptance test-clients test-chart test-postgres test-mysql test-trino test-clickhouse test-databricks test-snowflake test-bigquery test-race soak fuzz bench bench-postgres bench-http dist

cairn:
	go build -o cairn ./cmd/cairn

test:
	go test ./...

lint: $(LINT)
	test -z "$$(gofmt -l $$(git ls-files '*.go') | tee /dev/stderr)"
	go vet ./...
	$(LINT) run ./...

$(LINT):
	GOBIN=$(dir $(LINT)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

acceptance: cairn
	scripts/acceptance ./cairn $(SHARED)

test-clients:
	test/clients/run

# CAIRN_SOAK may also be the soak's length, such as 5m.
soak:
	CAIRN_SOAK=$${CAIRN_SOAK:-1} go test -count=1 -timeout 60m -v ./test/faults
	CAIRN_LEAK_CALLS=$${CAIRN_LEAK_CALLS:-100000} go test -count=1 -timeout 3h -v -run 'HiddenData|NothingShown' ./test/access
	CAIRN_ORACLE_REQUESTS=$${CAIRN_ORACLE_REQUESTS:-100000} CAIRN_LAW_REQUESTS=$${CAIRN_LAW_REQUESTS:-100000} \
	  go test -count=1 -timeout 4h ./test/oracle

# The packages that share state between goroutines, and then the fault tests on a binary built with the detector.
test-race:
	go test -race $(addprefix ./internal/,server worker tool auth audit memo watch telemetry warehouse/local)
	go build -race -o .cache/cairn-race ./cmd/cairn
	CAIRN_BINARY=$(CURDIR)/.cache/cairn-race go test -count=1 ./test/faults

test-chart:
	test/chart/run

dist:
	scripts/dist

test-postgres test-mysql test-trino test-clickhouse test-databricks test-snowflake test-bigquery:
	scripts/$@

# Each parser for FUZZTIME.
FUZZTIME := 10m
fuzz:
	scripts/fuzz $(FUZZTIME)

# ARGS chooses sections and sizes: make bench ARGS='-orders 1000000 requests search'. ARGS=-h lists them.
PEERS := $(CACHE)/cairn-bench
bench: cairn $(if $(ARGS),,bench-http bench-postgres)
	bench/peers/install $(PEERS)
	go run ./bench -peers $(PEERS) $(ARGS)

bench-postgres:
	scripts/test-postgres go test ./internal/warehouse/servertest -run '^$$' -bench Server -benchtime 11x
	scripts/test-postgres go test ./internal/warehouse/servertest -run '^$$' -bench Copy -benchtime 3x

bench-http:
	go test ./bench -run '^$$' -bench HTTPLoad -benchtime 60s -timeout 30m
	go test ./bench -run '^$$' -bench HTTPTokenAndAudit -benchtime 5s
