PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test lint docs bench

demo: .venv/core
	$(BIN)/python examples/demo_table.py build/generated_pump_tests.csv
	$(BIN)/pellucid explain build/generated_pump_tests.csv --target head --report build/report.html

test: lint docs
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -rs --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/python -m zensical build --strict --clean

bench: .venv/installed
	$(BIN)/python benchmarks/run.py $(TOPICS)

.venv/installed: .venv/core
	$(INSTALL) --editable ".[dev]"
	touch $@

# The CPU build of PyTorch spares gigabytes of CUDA. pip may know of one, and uv knows where to look.
# If neither has it, the next line takes the default build. A build that is already there is kept.
.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv. The first time takes a few minutes."
	@-$(BIN)/pip show --quiet torch 2>/dev/null \
		|| $(INSTALL) "$$(grep ^torch constraints.txt)+cpu" 2>/dev/null \
		|| { $(INSTALL) uv && $(BIN)/uv pip install --python .venv --torch-backend cpu --constraint constraints.txt torch; }
	$(INSTALL) --editable .
	touch $@
