# Needs only Python 3.11 or later, and for `lint` npm. Everything is installed into .tools and .venv, from the lock file.
PYTHON ?= python3
UV := .tools/bin/uv
SOAKS = $(shell grep -rl "^from tests.soak" --include="test_*.py" tests)
RUN := PATH="$(CURDIR)/.venv/bin:$$PATH"
# Planning small queries is mostly allocation, so the tests take a seventh less time with jemalloc, if it is installed.
JEMALLOC := $(firstword $(wildcard /usr/lib/*-linux-gnu/libjemalloc.so.2))
PYTEST := $(RUN) $(if $(JEMALLOC),LD_PRELOAD=$(JEMALLOC) MALLOC_CONF=thp:always) pytest -n auto
# Else every process that a test starts would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test long lowest soak lint bench lab setup lock clean

demo: setup
	rm -rf demo.fsa
	$(RUN) fsarchive -a demo.fsa ingest data-samples --content store
	$(RUN) fsarchive -a demo.fsa du data-samples --depth 2
	$(RUN) fsarchive -a demo.fsa find '*.csv'
	$(RUN) fsarchive -a demo.fsa sql "select ext, count(*) as files, sum(size) as bytes from files group by all order by bytes desc"

quick: setup
	$(PYTEST) -p tests.quick tests $(ARGS)

test: setup
	$(PYTEST) -m "not long" $(ARGS)

long: setup
	$(PYTEST) -m long $(ARGS)

# The lowest versions that pyproject.toml allows. What those need in turn stays as locked, so no new release breaks this.
lowest: | $(UV)
	$(UV) venv --quiet --clear --python .tools/bin/python .tools/lowest
	declared=$$(grep -oE '"[a-z0-9-]+>=' pyproject.toml | tr -d '">=' | paste -sd'|' -); \
		grep '^[a-z]' requirements.lock | tr -d '\\' | grep -vE "^($$declared)==" > .tools/lowest/constraints.txt
	$(UV) pip install --quiet --python .tools/lowest --resolution lowest-direct --constraints .tools/lowest/constraints.txt \
		--requirements pyproject.toml --extra notebook --extra web
	.tools/lowest/bin/python -m tests.smoke

soak: setup
	FSARCHIVE_SOAK=$(or $(SEEDS),100) $(PYTEST) --dist=load -rP -q $(or $(ARGS),$(SOAKS))

lint: setup node_modules/.package-lock.json
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports
	npm run --silent lint

bench: setup
	$(RUN) python -m benchmarks $(ARGS)

lab: setup
	$(RUN) jupyter lab notebooks

setup: .venv/ready

.venv/ready: requirements.lock pyproject.toml fsarchive/posix/_native.c | $(UV)
	$(UV) venv --quiet --allow-existing --python .tools/bin/python .venv
	$(UV) pip sync --quiet --python .venv --compile-bytecode requirements.lock
	$(UV) pip install --quiet --python .venv --no-deps --reinstall --editable .
	touch $@

lock: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --generate-hashes --all-extras --group dev \
		--custom-compile-command "make lock" pyproject.toml --output-file requirements.lock

node_modules/.package-lock.json: package-lock.json
	npm ci --silent

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

clean:
	rm -rf .tools .venv build dist demo.fsa node_modules
