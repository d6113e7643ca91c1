# `value` and the environment carry a path to the shell untouched, whatever $ or quotes it holds.
override DATA := $(value DATA)
override OUTCOME := $(value OUTCOME)
override DRIVERS := $(value DRIVERS)
override WEIGHT := $(value WEIGHT)
override STACK := $(value STACK)
override CONFIG := $(value CONFIG)
override CODEBOOK := $(value CODEBOOK)
override EACH := $(value EACH)
override OUT := $(value OUT)
export PYTHON DATA OUTCOME DRIVERS WEIGHT STACK CONFIG CODEBOOK EACH OUT
MAKEOVERRIDES :=

ifeq ($(shell test -n "$$CONDA_PREFIX" && test -x "$$CONDA_PREFIX/bin/kda" && echo active),active)
BIN := "$$CONDA_PREFIX"/bin
READY := check-conda
DEV_READY := check-conda
else
BIN := .venv/bin
READY := .venv/.ready
DEV_READY := .venv/.dev-ready
endif

STUDY = $${CONFIG:+"--config=$$CONFIG"} $${OUTCOME:+"--outcome=$$OUTCOME"} $${DRIVERS:+"--drivers=$$DRIVERS"} \
	$${WEIGHT:+"--weight=$$WEIGHT"} $${STACK:+"--stack=$$STACK"} $${CODEBOOK:+"--codebook=$$CODEBOOK"} $${DATA:+-- "$$DATA"}

.PHONY: report lab test lint bench validate setup check-conda

report: $(READY)
	@exec $(BIN)/python -m kda_helpers report $${OUT:+"--out=$$OUT"} $${EACH:+"--each=$$EACH"} $(STUDY)

lab: $(READY)
	@exec $(BIN)/python -m kda_helpers lab $(STUDY)

test: $(DEV_READY)
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: $(DEV_READY)
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports --no-cache

# ls-spa asks for an old pandas that it does not need, so it goes in without its requirements.
bench: $(DEV_READY)
	$(BIN)/python -m pip install --only-binary :all: --no-deps ls-spa==2.0.0
	$(BIN)/python -m compileall -q kda_helpers
	$(BIN)/python -m benchmarks.speed $(ONLY)

validate: $(DEV_READY)
	$(BIN)/python -m benchmarks.validate

setup: $(DEV_READY)

# A report does not wait for the development tools.
.venv/.ready: pyproject.toml constraints.txt .python-version
	@scripts/setup
	@touch $@

.venv/.dev-ready: pyproject.toml constraints.txt .python-version
	@scripts/setup dev
	@touch $@ .venv/.ready

check-conda:
	@$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Python 3.14 or later is needed. Run: conda env update -f environment.yml" or 0)'
