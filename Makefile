PYTHON ?= python3
IN_ENV = . .venv/bin/activate &&
# ROS brings pytest plug-ins of its own, which break on newer releases of pytest.
PYTEST = PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest

.PHONY: setup demo test test-ros gpu lint

setup: .venv/ready

.venv/ready: setup.py setup.cfg scripts/setup_env.py $(wildcard requirements/*.txt msg/*.msg)
	$(PYTHON) scripts/setup_env.py
	touch $@

demo: setup
	$(IN_ENV) streamrig demo

# A process a core, each with one thread: idle threads that spin would starve the others.
test: setup
	$(IN_ENV) OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(PYTEST) -p xdist -n auto --maxprocesses 4 --dist loadgroup

# The tests that need a full ROS distribution. Here a skip is a failure.
test-ros: setup
	$(IN_ENV) $(PYTEST) -m distribution --no-skips

# The GPU's tests and benchmarks. Any Python with pytest, hypothesis and the libraries of setup.cfg will do; those for
# bags and for training are not needed.
gpu:
	$(PYTHON) -c 'import torch; assert torch.cuda.is_available(), "torch sees no GPU"'
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(PYTHON) -m pytest test/network test/gct/test_network.py -k cuda --no-skips; \
	tests=$$?; $(PYTHON) -m streamrig_ros.cli bench gpu && exit $$tests

lint: setup
	$(IN_ENV) ruff check . && ruff format --check . && mypy && lint-imports
