PYTHON ?= python3

.PHONY: run test lint

run: .venv/installed
	.venv/bin/gaic-lab study run

test: .venv/installed
	.venv/bin/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -q -c constraints.txt -e '.[cluster,dev]'
	touch $@
