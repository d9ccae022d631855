# One target per task, used locally and in CI. Each installs its dependencies under .venv/ and .tools/.
PYTHON ?= python3
PIP_ARGUMENTS := -m pip --disable-pip-version-check --quiet
VENV_BIN := $(CURDIR)/.venv/bin
CONTRACT_BIN := $(CURDIR)/.tools/contract/bin
PINNED_REQUIREMENTS := $(addprefix -r requirements/,runtime.txt google.txt build.txt dev.txt)
# Servers for the contract tests. Each has a separate environment, because they do not support Python 3.15.
SERVERS := mlflow-3.3 mlflow-3.8 phoenix phoenix-23
SERVER_PYTHON_VERSION := 3.12
SERVER_PYTHON ?= .tools/server-python/bin/python
export PATH := $(PATH):$(CURDIR)/.tools/actionlint/bin:$(CURDIR)/.tools/tofu/bin

.PHONY: demo test test-slow test-contract lint lint-workflows bench bench-wide installed first-release peers fuzz pictures reference pins

demo: .venv/runtime  ## Run the end-to-end demo on a copy of examples/demo
	@directory=$$(mktemp -d) && trap 'rm -rf "$$directory"' EXIT && cp -R examples/demo/. "$$directory" && \
	cd "$$directory" && PATH="$(VENV_BIN):$$PATH" sh demo.sh

test: .venv/dev  ## Run the fast tests, which need only Python
	$(if $(COVERAGE),"$(VENV_BIN)/coverage" run) "$(VENV_BIN)/pytest" -q -n auto --dist worksteal -m "not slow"

test-slow: .venv/dev  ## Test signals, locks, slow or failing services, CI pipelines and random histories
	$(if $(COVERAGE),"$(VENV_BIN)/coverage" run) "$(VENV_BIN)/pytest" -q -n auto --dist worksteal -m slow

test-contract: .tools/contract/ready .tools/node/ready .tools/wheels/ready  ## Test against official SDKs, real servers and a browser
	$(if $(COVERAGE),"$(CONTRACT_BIN)/coverage" run) "$(CONTRACT_BIN)/pytest" -q -n 2 --dist loadgroup --real-servers tests/conformance tests/contract/test_*.py

.PHONY: coverage coverage-report

coverage:  ## Measure branch coverage, excluding the back ends that only the contract tests cover
	rm -rf .tools/coverage
	$(MAKE) test test-slow COVERAGE=1
	$(MAKE) coverage-report OMIT='reconciler/backends/mlflow/*,reconciler/backends/phoenix/*'

coverage-report: .venv/dev  ## Report on the runs with COVERAGE=1, and fail below `fail_under` in pyproject.toml
	"$(VENV_BIN)/coverage" report $(if $(OMIT),--omit='$(OMIT)')

lint: .venv/dev
	"$(VENV_BIN)/ruff" check .
	"$(VENV_BIN)/ruff" format --check .
	"$(VENV_BIN)/mypy"
	"$(VENV_BIN)/lint-imports"

lint-workflows: .tools/contract/ready
	command -v actionlint || micromamba create -q -y -p .tools/actionlint -c conda-forge actionlint shellcheck
	actionlint .github/workflows/*.yml examples/github/*.yml
	"$(CONTRACT_BIN)/zizmor" --offline --strict-collection action.yml .github/dependabot.yml .github/workflows/*.yml examples/github/*.yml

bench: .venv/dev installed first-release  ## Benchmark the speed goals
	"$(VENV_BIN)/python" -m benchmarks.goals
	"$(VENV_BIN)/python" -m benchmarks.phases

bench-wide: installed .tools/contract/ready .tools/wheels/ready .tools/phoenix/ready  ## Benchmark every command and back end
	"$(CONTRACT_BIN)/python" -m benchmarks.all_commands
	"$(CONTRACT_BIN)/python" -m benchmarks.low_capacity
	"$(CONTRACT_BIN)/python" -m benchmarks.otlp_files
	"$(CONTRACT_BIN)/python" -m benchmarks.mlflow_scan
	"$(CONTRACT_BIN)/python" -m benchmarks.analytics
	"$(CONTRACT_BIN)/python" -m benchmarks.phoenix_goals
	"$(CONTRACT_BIN)/python" -m benchmarks.large_repository
	"$(CONTRACT_BIN)/python" -m benchmarks.history
	"$(CONTRACT_BIN)/python" -m benchmarks.team_work
	"$(CONTRACT_BIN)/python" -m benchmarks.interval_coverage

installed:  ## Install the fbr that the benchmarks measure
	$(PYTHON) -m venv .tools/installed
	.tools/installed/bin/python $(PIP_ARGUMENTS) install -r requirements/runtime.txt .

FIRST_RELEASE_COMMIT := c8a98ba

first-release: .tools/first-release/ready  ## Install release 0.1.0 from git's history, with its own pins, for `make bench`

.tools/first-release/ready:
	$(PYTHON) -m venv --clear $(@D)
	mkdir $(@D)/source && git archive $(FIRST_RELEASE_COMMIT) | tar -x -C $(@D)/source
	$(@D)/bin/python $(PIP_ARGUMENTS) install -r $(@D)/source/requirements/runtime.txt $(@D)/source
	@touch $@

peers:  ## Install OpenTofu and its REST provider, for `make bench`
	micromamba create -q -y -p .tools/tofu -c conda-forge opentofu terraform-provider-restapi

fuzz: .venv/dev  ## Fuzz the files for ten minutes, then run 1,000 random histories
	TEST_FUZZ_SECONDS=600 "$(VENV_BIN)/pytest" -q -s tests/workspace/test_fuzz.py
	TEST_HISTORIES=1000 "$(VENV_BIN)/pytest" -q -n auto tests/engine/test_random_histories.py

pictures: .tools/contract/ready  ## Generate the README's screenshots and the example comment from real output
	"$(CONTRACT_BIN)/python" -m docs.pictures

reference: .venv/dev  ## Generate docs/command-reference.md from the help texts
	"$(VENV_BIN)/python" -m docs.command_reference

pins:  ## Pin the newest versions; needs uv
	cd requirements && uv="uv pip compile -q --universal --no-header --no-annotate" && \
	compile="$$uv --python-version $$(cat ../.python-version)" && \
	$$compile ../pyproject.toml --all-extras build.in dev.in contract.in > all.tmp && \
	$$compile -c all.tmp ../pyproject.toml > runtime.txt && \
	echo 'google-auth[requests]' | $$compile -c all.tmp - > google.txt && \
	for name in build dev contract; do $$compile -c all.tmp $$name.in > $$name.txt; done; rm all.tmp && \
	for name in $(SERVERS); do $$uv --python-version $(SERVER_PYTHON_VERSION) \
	$$([ ! -f $$name.overrides ] || echo --overrides $$name.overrides) $$name.in > $$name.txt; done

.venv/runtime: pyproject.toml requirements/runtime.txt
	$(PYTHON) -m venv .venv
	"$(VENV_BIN)/python" $(PIP_ARGUMENTS) install -r requirements/runtime.txt -e .
	@touch $@

.venv/dev: .venv/runtime $(wildcard requirements/*.txt)
	"$(VENV_BIN)/python" $(PIP_ARGUMENTS) install $(PINNED_REQUIREMENTS)
	@touch $@

.tools/contract/ready: pyproject.toml $(wildcard requirements/*.txt)
	$(PYTHON) -m venv .tools/contract
	"$(CONTRACT_BIN)/python" $(PIP_ARGUMENTS) install $(PINNED_REQUIREMENTS) -r requirements/contract.txt -e .
	@touch $@

.tools/node/ready: tests/contract/package.json
	mkdir -p .tools/node && cp $< .tools/node
	cd .tools/node && npm install --ignore-scripts --no-audit --no-fund --no-package-lock --silent
	@touch $@

test-contract: $(foreach name,$(SERVERS),.tools/$(name)/ready)

$(foreach name,$(SERVERS),.tools/$(name)/ready): .tools/%/ready: requirements/%.txt | $(SERVER_PYTHON)
	"$(SERVER_PYTHON)" -m venv --clear $(@D)
	"$(@D)/bin/python" $(PIP_ARGUMENTS) install --no-compile --no-deps -r $<
	@touch $@

.tools/server-python/bin/python:
	micromamba create -q -y -p "$(CURDIR)/.tools/server-python" -c conda-forge python=$(SERVER_PYTHON_VERSION)

# Tests install fbr from these, so that they need no network access.
.tools/wheels/ready: .tools/contract/ready
	"$(CONTRACT_BIN)/python" $(PIP_ARGUMENTS) download -d .tools/wheels $(addprefix -r requirements/,runtime.txt google.txt build.txt)
	@touch $@

.PHONY: packages

packages:  ## Build the wheel, the sdist and the release notes in dist/. TAG, if set, must match the version
	rm -rf dist
	$(PYTHON) -m venv --clear .tools/packages
	.tools/packages/bin/python $(PIP_ARGUMENTS) install -r requirements/build.txt -r requirements/runtime.txt
	.tools/packages/bin/hatchling build
	.tools/packages/bin/python $(PIP_ARGUMENTS) install --no-deps dist/*.whl
	version=$$(.tools/packages/bin/fbr --version | cut -d' ' -f2) && [ "$${TAG:-v$$version}" = "v$$version" ] && \
	awk -v heading="## $$version" '/^## /{in_section = $$0 == heading; next} in_section' CHANGELOG.md > dist/notes.md
	test -s dist/notes.md

.PHONY: recordings recordings-pins

RECORDER_ENVIRONMENTS := driver crewai langchain langgraph llamaindex openai openai-agents pydantic-ai
UV := .tools/recorders/uv/bin/uv
# A network namespace that has only the loopback interface. Requires Linux and iproute2.
LOOPBACK_ONLY := unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' sh

recordings: $(foreach name,$(RECORDER_ENVIRONMENTS) vercel-ai,.tools/recorders/$(name)/ready)  ## Record tests/data/recordings again, or only NAMES
	$(LOOPBACK_ONLY) .tools/recorders/driver/bin/python -B -m tests.recorders $(NAMES)

recordings-pins: $(UV)  ## Pin the newest versions of the recorded Python frameworks
	for name in uv $(RECORDER_ENVIRONMENTS); do \
	$(UV) pip compile -q --upgrade --no-header --no-annotate --only-binary :all: --python $(PYTHON) \
	requirements/recorders/$$name.in -o requirements/recorders/$$name.txt || exit; done

$(UV):
	$(PYTHON) -m venv .tools/recorders/uv
	.tools/recorders/uv/bin/python $(PIP) install -r requirements/recorders/uv.txt

$(foreach name,$(RECORDER_ENVIRONMENTS),.tools/recorders/$(name)/ready): .tools/recorders/%/ready: requirements/recorders/%.txt | $(UV)
	$(UV) venv -q --clear --python $(PYTHON) $(@D)
	$(UV) pip sync -q --python $(@D) $<
	@touch $@

.tools/recorders/vercel-ai/ready: requirements/recorders/package.json
	mkdir -p $(@D) && cp $< $(@D)
	cd $(@D) && npm install --ignore-scripts --no-audit --no-fund --no-package-lock --silent
	@touch $@
