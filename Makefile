PYTHON ?= python3
PIP ?= .venv/bin/pip

.PHONY: run test lint gpu

run: .venv/installed
	.venv/bin/gaic-lab study run

test: .venv/installed
	.venv/bin/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# Checks the GPU path, then times it: make gpu PAIRS=test.tsv
gpu: .venv/installed
	.venv/bin/gaic-lab doctor --device cuda
	.venv/bin/pytest -q tests/training/test_devices.py -k cuda
	.venv/bin/python -m benchmarks.steps $(PAIRS) finetune-base fgm-base mlm-base finetune-nezha-base --device cuda

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) install -q -c constraints.txt -e '.[cluster,dev]'
	touch $@
