# make run    start one member on loopback
# make test   run every test; SUITE_ARGS=phases narrows the suite to names that contain "phases"
# make lint   check formatting, clippy and shellcheck
#
# ETCD=/path/to/etcd makes `run` and `test` use that etcd.

# No variable here starts with ETCD_: make exports overrides, and etcd takes those as settings.
VERSIONS := 3.4.23 3.5.16 3.5.30
TARGET := $(or $(CARGO_TARGET_DIR),target)
FETCHED := $(VERSIONS:%=$(TARGET)/etcd/%/etcd)
GIVEN := $(if $(ETCD),$(or $(shell command -v '$(ETCD)'),$(error ETCD=$(ETCD) is not a program)))
TO_RUN := $(or $(GIVEN),$(shell command -v etcd),$(lastword $(FETCHED)))
TO_TEST := $(or $(GIVEN),$(FETCHED))
LISTEN := 127.0.0.1:9095
# The tests mostly wait, so more of them run at once than there are cores.
TEST_THREADS := 6

.PHONY: build run test lint

build:
	cargo build --workspace

run: build $(TO_RUN)
	@echo 'Starting etcd on http://127.0.0.1:2379. Ctrl-C stops it. Try:'
	@echo '  curl http://$(LISTEN)/livez'
	@echo '  curl "http://$(LISTEN)/readyz?verbose"'
	@echo '  curl http://$(LISTEN)/status'
	@echo '  curl http://$(LISTEN)/metrics'
	@echo '  $(TARGET)/debug/etcd-launcher status --listen $(LISTEN)'
	exec $(TARGET)/debug/etcd-launcher --listen $(LISTEN) -- $(TO_RUN) --data-dir $(TARGET)/run.etcd \
		--listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
		--listen-peer-urls http://127.0.0.1:2380 --log-level warn

test: build $(TO_TEST)
	cargo test --workspace
	@failed=; for etcd in $(abspath $(TO_TEST)); do \
		echo "The suite on $$etcd"; \
		TEST_ETCD=$$etcd cargo test --workspace --test suite -- \
			--test-threads $(TEST_THREADS) $(SUITE_ARGS) || failed="$$failed $$etcd"; \
	done; \
	[ -z "$$failed" ] || { echo "The suite failed on$$failed" >&2; exit 1; }

# --all-targets leaves out the suite, which runs only by name.
lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --test suite -- -D warnings
	grep -rlE --exclude-dir=target --exclude-dir=.git --exclude='*.md' '^#!.*\b(ba)?sh\b' . | xargs shellcheck

$(TARGET)/etcd/%/etcd:
	scripts/get-etcd $* $(@D)
