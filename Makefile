# Each target but test-gpu sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
WORKDIR ?= runs/$(if $(DATA),own-photos,demo)
INSTALL = $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt
# XLA's older code generator compiles a third quicker. A jaxlib that no longer has it aborts on the flag.
OLD_EMITTERS = $(if $(shell ls -d $(VENV)/lib/*/site-packages/jaxlib-0.10.* 2>/dev/null),--xla_cpu_use_fusion_emitters=false)

# The shell reads these itself, so that a path may hold spaces and quotes.
export DATA WORKDIR VGG16
# pip leaves byte-compiling to the first import. If that could not be kept, every command would take seconds longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-gpu lint bench results

demo: $(VENV)/.runtime
	$(VENV)/bin/vcjax demo $${DATA:+"$$DATA"} --workdir "$$WORKDIR" $(FLAGS)

# The tests' time goes to compiling, which is five times as quick without XLA's optimisations.
test: export XLA_FLAGS = $(OLD_EMITTERS) --xla_backend_optimization_level=0
test: export OPENBLAS_NUM_THREADS = 1
test: $(VENV)/.dev
	$(VENV)/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(FLAGS)

# This one runs in PYTHON as it is, with its own jax, and installs and downloads nothing. See docs/scaling.md.
test-gpu: export PYTHONPATH := $(CURDIR)$(if $(PYTHONPATH),:$(PYTHONPATH))
test-gpu: export HF_HUB_OFFLINE = 1
test-gpu:
	@$(PYTHON) -c 'import jax, sys; jax.default_backend() != "cpu" or sys.exit(f"jax {jax.__version__} sees no accelerator.")'
	XLA_FLAGS="$$XLA_FLAGS --xla_gpu_deterministic_ops=true" $(PYTHON) -m pytest tests/gpu $(FLAGS)
	$(PYTHON) experiments/benchmarks/clustering.py
	if $(PYTHON) -c 'import torch, transformers' 2>/dev/null; then $(PYTHON) experiments/benchmarks/backbones.py --random; \
	else echo "The backbones were not timed: that needs torch and transformers."; fi

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# VGG16 names a local file of weights. The photos are car-bench's.
bench: $(VENV)/.bench
	$(VENV)/bin/python experiments/benchmarks/backbones.py $${VGG16:+--vgg16-weights "$$VGG16"}
	$(VENV)/bin/python experiments/benchmarks/clustering.py $${VGG16:+--vgg16-weights "$$VGG16"} \
		--photos bench:car-bench/train
	$(VENV)/bin/python experiments/benchmarks/detection.py
	$(VENV)/bin/python experiments/benchmarks/release.py

# About two CPU hours for each seed. It resumes. FLAGS may name rows, or --seeds 0 1 2.
results: $(VENV)/.runtime
	$(VENV)/bin/python experiments/benchmarks/results.py $(FLAGS)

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
