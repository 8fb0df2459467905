PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: run test reproduce bench docs

run: $(READY)
	$(BIN)/bnsl run configs/alarm.yaml

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	for platform in linux darwin win32; do $(BIN)/mypy --platform $$platform --cache-dir .mypy_cache/$$platform || exit 1; done
	$(BIN)/lint-imports
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -n 2

# `make reproduce SEED=7` tries another seed.
reproduce: $(READY)
	status=0; for table in viii x xi; do \
		$(BIN)/bnsl run configs/thesis/table-$$table.yaml $(if $(SEED),--seed $(SEED)) > /dev/null \
		&& $(BIN)/bnsl report results/thesis-table-$$table --check || status=1; \
	done; exit $$status

# `make bench TABLES=mine.csv` also times a table of your own.
bench: $(READY)
	PYTHON=$(PYTHON) benchmarks/peers/install.sh
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/latency.py $(TABLES)

docs: $(READY)
	$(BIN)/python docs/generate_api.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
