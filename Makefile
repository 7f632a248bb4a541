PYTHON ?= python3
AGENT ?= oracle
TASKS ?= smoke
BIN := .venv/bin

.PHONY: eval test lint bench os-oracle

eval: .venv/installed
	@set -f; $(BIN)/harness eval $(TASKS) --agent $(AGENT) $(if $(MODEL),--model $(MODEL)) $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict harness envs agents
	@# On the wheel's layout: in the checkout's, the linter cannot see harness.envs.
	rm -rf build/layout && mkdir -p build/layout && cp -r harness build/layout
	cp -r envs agents build/layout/harness
	cd build/layout && ../../$(BIN)/lint-imports --no-cache ../../pyproject.toml

bench: .venv/installed
	$(BIN)/python benchmarks/bench.py $(ARGS)

os-oracle: .venv/installed
	$(BIN)/harness eval os:dev os:test --agent oracle --sandbox docker $(ARGS)

# Set-up speaks on standard error, so that `make eval ARGS=--json` prints JSON alone.
.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"mat-harness needs Python 3.11 or later: try make PYTHON=python3.11")'
	@echo "Setting up .venv. This takes a few minutes, once." >&2
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv >&2
	@$(BIN)/pip install --quiet --editable . >&2
	@touch $@

.venv/installed-dev: .venv/installed
	@$(BIN)/pip install --quiet --editable '.[dev]' >&2
	@touch $@
