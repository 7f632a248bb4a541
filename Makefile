PYTHON ?= python3
PYTHON312 ?= python3.12
export AGENT ?= oracle
TASKS ?= smoke
BIN := .venv/bin
# Into the environment $(1). `make UV=uv` sets up faster, but ignores pip's settings.
install = $(if $(UV),$(UV) pip install --python $(1)/bin/python,$(1)/bin/pip install) --quiet
# The programs that read our exports. We depend on none, so each gets an environment of its own.
export CONSUMERS ?= $(CURDIR)/.consumers
CONSUMER_PINS := openpipe-art==0.5.18 openpipe-art==0.5.23 harbor==0.26.0 verifiers==0.4.0

.PHONY: eval test test-everything lint bench bench-genbench bench-load bench-server
.PHONY: agentbench-oracle crystals-oracle games-oracle os-oracle verify-bank verify-research verify-science
.PHONY: check-harbor train-proof

eval: .venv/installed
	@set -f; $(BIN)/harness eval $(TASKS) --agent "$$AGENT" $(if $(MODEL),--model $(MODEL)) $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

# With Ray, TRL, W&B, ART, verifiers and Harbor too. A test that would skip fails instead.
test-everything: .venv/installed-extras .venv/installed-consumers
	HARNESS_TEST_EVERYTHING=1 $(MAKE) test

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict harness envs agents
	@# On the wheel's layout: in the checkout's, the linter cannot see harness.envs.
	rm -rf build/layout && mkdir -p build/layout && cp -r harness build/layout
	cp -r envs agents images build/layout/harness
	cd build/layout && ../../$(BIN)/lint-imports --no-cache ../../pyproject.toml

bench: .venv/installed
	$(BIN)/python benchmarks/bench.py $(ARGS)

bench-genbench: .venv/installed
	$(BIN)/python benchmarks/genbench.py $(ARGS)

bench-load: .venv/installed
	$(BIN)/python benchmarks/load.py $(ARGS)

bench-server: .venv/installed-dev
	for name in server remote pages; do $(BIN)/python benchmarks/$$name.py || exit; done

verify-science: .venv/installed
	$(BIN)/harness verify samplemath spectra md catalyst afm ml --sandbox docker $(ARGS)

crystals-oracle: .venv/installed
	$(BIN)/harness eval crystals --agent oracle --sandbox docker $(ARGS)

verify-bank: .venv/installed
	$(BIN)/harness verify questions questions:test --sandbox docker $(ARGS)

verify-research: .venv/installed
	$(BIN)/harness verify research --seeds 0-1 --sandbox docker $(ARGS)

check-harbor: .venv/installed-consumers
	$(BIN)/python benchmarks/harbor_check.py $(ARGS)

train-proof: .venv/installed-extras
	$(BIN)/python examples/sft_then_grpo/run.py --out runs/sft-then-grpo $(ARGS)

agentbench-oracle: .venv/installed
	$(BIN)/harness eval db kg ltp --agent oracle --sandbox docker $(ARGS)

games-oracle: .venv/installed
	$(BIN)/harness eval card_game avalon alfworld webshop:demo mind2web:demo --agent oracle \
		--sandbox docker $(ARGS)

os-oracle: .venv/installed
	$(BIN)/harness eval os:dev os:test --agent oracle --sandbox docker $(ARGS)

# Set-up speaks on standard error, so that `make eval ARGS=--json` prints JSON alone.
.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"mat-harness needs Python 3.11 or later: try make PYTHON=python3.11")'
	@echo "Setting up .venv. This takes a few minutes, once." >&2
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv >&2
	@$(call install,.venv) --compile --editable . >&2
	@touch $@

.venv/installed-dev: .venv/installed
	@$(call install,.venv) --compile --editable '.[dev]' >&2
	@touch $@

.venv/installed-extras: .venv/installed-dev
	@# With pip, which honours a local folder of wheels and so can take a build without CUDA.
	@$(BIN)/pip install --quiet --no-compile torch==2.13.0 >&2
	@$(call install,.venv) --no-compile --editable '.[ray,trl,wandb]' >&2
	@touch $@

# All but Harbor's also get this package, with just what its adapters import.
.venv/installed-consumers: .venv/installed Makefile
	@set -e; for pin in $(CONSUMER_PINS); do \
		venv="$(CONSUMERS)/$$(echo $$pin | sed s/==/-/)"; \
		"$$venv/bin/python" -c '' 2>/dev/null || $(PYTHON312) -m venv --clear "$$venv"; \
		$(call install,"$$venv") --no-compile $$pin; \
		case $$pin in harbor*) continue;; esac; \
		$(call install,"$$venv") --no-compile docker gymnasium lazy-loader litellm platformdirs pyyaml; \
		$(call install,"$$venv") --no-compile --no-deps --editable .; \
	done >&2
	@touch $@
