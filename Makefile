PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv --system-certs
# The vendors' runners each get an environment of their own, as they would in a user's project.
ADK := .envs/adk-2.17.1
RUNNERS := $(ADK) .envs/adk-1.20.0 .envs/uipath .envs/agents-cli
MORE_RUNNERS := .envs/adk-1.40.0
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: setup setup-all test test-all quick windows dist lint schemas demo docs bench vscode lint-vscode screenshots

.venv/ready: pyproject.toml requirements/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements/constraints.txt uv
	$(UV) pip install --quiet --compile-bytecode --python $(BIN)/python \
		--constraint requirements/constraints.txt --editable '.[dev]'
	touch $@

.envs/%/ready: requirements/%.txt | .venv/ready
	$(UV) venv --quiet --allow-existing --python $(BIN)/python .envs/$*
	$(UV) pip install --quiet --compile-bytecode --python .envs/$*/bin/python --requirement $<
	touch $@

setup: .venv/ready $(RUNNERS:%=%/ready)

setup-all: setup $(MORE_RUNNERS:%=%/ready)

test: setup
	$(PYTEST) -m 'not older_release'

test-all: setup-all
	$(PYTEST)

quick: .venv/ready
	$(PYTEST) --quiet -m 'not (runner or editor or slow)'

windows: .venv/ready
	bash .ci/wine tests/windows

demo: $(ADK)/ready
	PATH="$(CURDIR)/$(BIN):$$PATH" bash examples/demo.sh "$(CURDIR)/$(ADK)/bin/python"

.tools/peer/ready:
	npm install --silent --ignore-scripts --prefix .tools/peer vscode-langservers-extracted@4.10.0
	touch $@

bench: $(ADK)/ready .tools/peer/ready
	$(BIN)/python -m compileall -q server
	$(BIN)/python -m tests.benchmarks.editing
	$(BIN)/python -m tests.benchmarks.workspace
	$(BIN)/python -m tests.benchmarks.agents
	$(BIN)/python -m tests.benchmarks.panel
	$(BIN)/python -m tests.benchmarks.rerun
	$(BIN)/python -m tests.benchmarks.shell
	$(BIN)/python -m tests.benchmarks.reuse
	$(BIN)/python -m tests.benchmarks.rescoring
	$(BIN)/python -m tests.benchmarks.mutants
	$(BIN)/python -m tests.benchmarks.endurance
	$(BIN)/python -m tests.benchmarks.gate

docs: .venv/ready
	$(BIN)/evalset-lsp rule --all > docs/rules.md

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: $(ADK)/ready .envs/uipath/ready .envs/agents-cli/ready
	PYTHONPATH=server $(ADK)/bin/python -m schemas.generate.adk schemas/adk
	PYTHONPATH=server .envs/uipath/bin/python -m schemas.generate.uipath schemas/uipath
	PYTHONPATH=server .envs/agents-cli/bin/python -m schemas.generate.agents_cli schemas/agents-cli

VSCODE := editors/vscode

$(VSCODE)/node_modules/ready: $(VSCODE)/package-lock.json
	cd $(VSCODE) && npm ci --silent --ignore-scripts
	touch $@

# Writes editors/vscode/evalset-lsp.vsix, with the server's wheel inside.
vscode: .venv/ready $(VSCODE)/node_modules/ready
	rm -rf $(VSCODE)/dist
	$(UV) build --quiet --wheel --no-create-gitignore --python $(BIN)/python --out-dir $(VSCODE)/dist
	cp LICENSE $(VSCODE)
	cd $(VSCODE) && npm run --silent package

# All that a release consists of.
dist: vscode
	rm -rf dist && mkdir dist
	cp $(VSCODE)/dist/*.whl dist
	cp $(VSCODE)/evalset-lsp.vsix "dist/evalset-lsp-$$(node --print "require('./$(VSCODE)/package').version").vsix"

lint-vscode: $(VSCODE)/node_modules/ready
	cd $(VSCODE) && npm run --silent lint

screenshots: $(ADK)/ready vscode
	$(BIN)/python -m tests.editors.screenshots docs/images
