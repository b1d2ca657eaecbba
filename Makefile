PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-slow test-install lint e2e generate bench peers

run: .venv/run.stamp
	$(BIN)/rljob run examples/cartpole.yaml --out runs/cartpole-$$(date +%Y%m%d-%H%M%S)

test: .venv/dev.stamp
	OMP_NUM_THREADS=1 $(BIN)/pytest --ignore tests/e2e -rs -m "not (install or slow or long)" --numprocesses 2

test-slow: .venv/dev.stamp
	OMP_NUM_THREADS=1 $(BIN)/pytest --ignore tests/e2e -m "slow and not long" --numprocesses 2

test-install: .venv/dev.stamp
	$(BIN)/pytest tests/test_install.py

lint: .venv/dev.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m hack.generate --check
	$(BIN)/mkdocs build --strict

e2e: .venv/dev.stamp
	$(BIN)/pytest tests/e2e

generate: .venv/dev.stamp
	$(BIN)/python -m hack.generate

bench: .venv/dev.stamp
	$(BIN)/python -m benchmarks everyday
	$(BIN)/python -m benchmarks workloads

peers: $(addprefix .venv/peers/,sb3.stamp sbx.stamp rltools.stamp sample-factory.stamp rllib.stamp d3rlpy.stamp rsl-rl.stamp)

.venv/peers/sb3.stamp: PACKAGES = 'stable-baselines3==2.9.*' 'gymnasium[box2d,mujoco]'
.venv/peers/sbx.stamp: PACKAGES = 'sbx-rl==0.28.*' 'gymnasium[mujoco]'
.venv/peers/rltools.stamp: PACKAGES = 'rltools[mkl]==2.2.*' 'gymnasium[mujoco]'
.venv/peers/sample-factory.stamp: PACKAGES = 'sample-factory==2.1.*' 'numpy<2'
.venv/peers/rllib.stamp: PACKAGES = 'ray[rllib]==2.61.*'
.venv/peers/d3rlpy.stamp: PACKAGES = 'd3rlpy==2.8.*' 'gymnasium[mujoco]'
.venv/peers/rsl-rl.stamp: PACKAGES = 'rsl-rl-lib==6.1.*' gymnasium
.venv/peers/%.stamp:
	$(PYTHON) -m venv .venv/peers/$*
	.venv/peers/$*/bin/pip install --quiet torch==2.13.0
	.venv/peers/$*/bin/pip install --quiet torch==2.13.0 ale-py opencv-python-headless $(PACKAGES)
	touch $@

.venv/torch.stamp:
	$(PYTHON) -m venv .venv
	$(BIN)/python hack/install_torch.py
	touch $@

.venv/run.stamp: pyproject.toml .venv/torch.stamp
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev.stamp: pyproject.toml .venv/torch.stamp
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
