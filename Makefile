PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Makes a folder, $tmp, in which the checkout has the package's name.
AS_PACKAGE := tmp=$$(mktemp -d) && trap 'rm -r "$$tmp"' EXIT && ln -s "$(CURDIR)" "$$tmp/innerspeech"

.PHONY: accelerator reproduce test test-slow install lint examples docs

reproduce: .venv/.core
	$(BIN)/innerspeech reproduce $(ARGS)

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m "not slow" $(ARGS)

test-slow: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m slow $(ARGS)

install: .venv/.dev
	$(PIP) --editable ".[all$$(nvidia-smi --list-gpus > /dev/null 2>&1 && echo ,cuda)]"

# Runs the checkout as it is, without a network: in .venv if there is one, and otherwise with $(PYTHON).
accelerator:
	$(AS_PACKAGE) && PYTHONPATH="$$tmp$${PYTHONPATH:+:$$PYTHONPATH}" \
	$(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m innerspeech.benchmarks.accelerator $(ARGS)

examples: .venv/.dev
	for example in examples/*.py; do echo "$$example" && $(BIN)/python "$$example" || exit; done
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter-execute examples/explain_a_word.ipynb

docs: .venv/.core
	$(BIN)/innerspeech report results --update README.md docs/*.md

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(AS_PACKAGE) && cd "$$tmp" && \
	"$(CURDIR)/$(BIN)/mypy" --config-file innerspeech/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" \
		$(addprefix innerspeech/,agents benchmarks data envs experiments legacy losses) && \
	"$(CURDIR)/$(BIN)/lint-imports" --config innerspeech/pyproject.toml --no-cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "innerspeech needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml setup.py constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/.dev: pyproject.toml setup.py constraints.txt | $(BIN)/python
	$(PIP) --editable ".[dev]"
	touch .venv/.core $@
