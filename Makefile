PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
PEERS := dcmtk orthanc orthanc-dicomweb dicom3tools elastix plastimatch chromium poppler-utils systemd \
	docker-compose openssl
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test lint bench reference peers

demo: $(READY)
	$(BIN)/rhonode demo

# One thread each, because the tests run side by side.
test: $(READY) peers
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY) peers
	$(BIN)/python -m tests.benchmarks.run $(ONLY)

reference: $(READY)
	$(BIN)/python -m tests.docs.reference docs/reference.md

# Without apt, the tests that need a missing program are skipped, and say so.
peers:
	@if command -v apt-get >/dev/null && ! dpkg -s $(PEERS) >/dev/null 2>&1; then \
		$(SUDO) apt-get update -qq && \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(PEERS); \
	fi

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
