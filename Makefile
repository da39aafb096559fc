PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-gpu lint bench picture

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[dev,official,huggingface]"
	touch $@

demo: install
	$(BIN)/sedmeta demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-gpu: install
	$(BIN)/pytest -m gpu

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m tests.benchmarks $(ROWS)

# The README's picture, in fewer colours.
picture: install
	demo=$$(mktemp -d) && $(BIN)/sedmeta demo --out $$demo \
	&& $(BIN)/sedmeta detect $$demo/mmt $$demo/scene.wav --out $$demo/scene.csv --plot $$demo \
	&& $(BIN)/python -c "from PIL import Image; Image.open('$$demo/scene.wav.png').convert('RGB').quantize(48).save('docs/detect.png', optimize=True)" \
	&& rm -r $$demo
