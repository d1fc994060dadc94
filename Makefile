# Each target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
WORKDIR ?= runs/$(if $(DATA),own-photos,demo)
INSTALL = $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt

# The shell reads these itself, so that a path may hold spaces and quotes.
export DATA WORKDIR VGG16
# pip leaves byte-compiling to the first import. If that could not be kept, every command would take seconds longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-gpu lint bench

# Half of the demo's time goes to compiling, which XLA's older code generator does a third quicker.
demo: export XLA_FLAGS = --xla_cpu_use_fusion_emitters=false
demo: $(VENV)/.runtime
	$(VENV)/bin/vcjax demo $${DATA:+"$$DATA"} --workdir "$$WORKDIR" $(FLAGS)

# The tests' time goes to compiling, which is five times as quick without XLA's optimisations.
test: export XLA_FLAGS = --xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=0
test: export OPENBLAS_NUM_THREADS = 1
test: $(VENV)/.dev
	$(VENV)/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(FLAGS)

# Run it after `pip install -e '.[cuda]'` or '.[tpu]'. It downloads nothing.
test-gpu: $(VENV)/.dev
	$(VENV)/bin/pytest tests/gpu $(FLAGS)

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# VGG16 names a local file of weights. The photos are car-bench's.
bench: $(VENV)/.bench
	$(VENV)/bin/python experiments/benchmarks/backbones.py $${VGG16:+--vgg16-weights "$$VGG16"}
	$(VENV)/bin/python experiments/benchmarks/clustering.py $${VGG16:+--vgg16-weights "$$VGG16"} \
		--photos ../shared/data/car-bench/train
	$(VENV)/bin/python experiments/benchmarks/detection.py

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(VENV)/bin/python
	@echo "Installing vcjax in $(VENV)."
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(VENV)/bin/python
	@echo "Installing vcjax[$*] in $(VENV)."
	$(INSTALL) --editable '.[$*]'
	touch $@ $(VENV)/.runtime
