# make audit | plan | remediate | rollback | preflight | prepare   [INVENTORY=path | HOSTS=pi@a,pi@b] [ARGS="..."] [QUIET=1]
# make trace FROM=default/app TO=shop.default:80
# Each target sets up what it needs. Written for the GNU make 3.81 that macOS ships.

PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11 python3.10,\
	$(shell $(name) -c 'import sys; sys.version_info < (3, 10) or print("$(name)")' 2>/dev/null)))
VENV := .venv
BIN := $(VENV)/bin
RUNTIME := $(VENV)/.runtime
TOOLS := $(VENV)/.tools
COLLECTIONS := ANSIBLE_COLLECTIONS_PATH=playbooks/collections

# The report ends with the next command, in the form that this one was typed in.
export PODNET_MAKE_INVENTORY = $(INVENTORY)
export PODNET_MAKE_HOSTS = $(HOSTS)

TARGETS = $(if $(INVENTORY),-i "$(patsubst ~/%,$(HOME)/%,$(INVENTORY))") $(if $(HOSTS),-i "$(HOSTS)$(COMMA)")
COMMA := ,
# With -v, Ansible's own output comes back.
CALLBACK = $(if $(filter -v% --verbose,$(ARGS)),default,podnet.doctor.calm)
SETTINGS = ANSIBLE_STDOUT_CALLBACK=$${ANSIBLE_STDOUT_CALLBACK:-$(CALLBACK)} $(if $(QUIET),PODNET_QUIET=$(QUIET)) \
	ANSIBLE_DISPLAY_OK_HOSTS=$${ANSIBLE_DISPLAY_OK_HOSTS:-false} \
	ANSIBLE_DISPLAY_SKIPPED_HOSTS=$${ANSIBLE_DISPLAY_SKIPPED_HOSTS:-false} \
	ANSIBLE_LOCALHOST_WARNING=false $(if $(INVENTORY)$(HOSTS),,ANSIBLE_INVENTORY_UNPARSED_WARNING=false) \
	PYTHONWARNINGS=ignore OBJC_DISABLE_INITIALIZE_FORK_SAFETY=YES
PLAY = @PODNET_MAKE_TARGET=$@ $(SETTINGS) $(BIN)/ansible-playbook $(TARGETS)

.PHONY: trace prepare preflight
.PHONY: audit plan remediate rollback diagnose share pyz demo recordings check lint test test-full docs lab lab-down bench fuzz clean

audit share remediate rollback diagnose: $(RUNTIME)
	$(PLAY) playbooks/$@.yml $(ARGS)

trace: $(RUNTIME)
	$(PLAY) playbooks/trace.yml -e "podnet_from=$(FROM)" -e "podnet_to=$(TO)" $(ARGS)

plan: $(RUNTIME)
	$(PLAY) playbooks/remediate.yml --check --diff $(ARGS)

prepare: $(RUNTIME)
	$(PLAY) playbooks/prepare.yml $(ARGS)

preflight: $(RUNTIME)
	$(PLAY) playbooks/prepare.yml --check --diff $(ARGS)

demo: $(RUNTIME)
	$(PLAY) playbooks/diagnose.yml -e podnet_snapshots=tests/recordings/broken \
		-e podnet_baseline=tests/recordings/healthy -e podnet_fail_on=never $(ARGS)

pyz: $(RUNTIME)
	@$(BIN)/python tools/pyz/build.py dist/podnet.pyz

recordings: $(TOOLS)
	PYTHONPATH=playbooks/collections $(BIN)/python -m tests.recordings.record

lint: $(TOOLS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/antsibull-changelog lint
	$(BIN)/antsibull-changelog lint-changelog-yaml changelogs/changelog.yaml
	PATH="$(CURDIR)/$(BIN):$$PATH" $(COLLECTIONS) $(BIN)/ansible-lint --offline

check: lint
	$(BIN)/pytest -q -m "not lab and not kernel and not full"

test: lint
	$(BIN)/pytest -q -m "not full" --durations=10

# Each lab keeps a core busy.
LABS ?= 2
test-full: lint
	PODNET_FULL=1 $(BIN)/pytest --numprocesses=$(LABS) --dist=loadgroup --durations=10

docs: $(TOOLS)
	PYTHONPATH=playbooks/collections $(BIN)/python -m tests.docs.generate

lab: $(TOOLS)
	$(BIN)/python -m tests.lab up $(ARGS)

lab-down: $(TOOLS)
	$(BIN)/python -m tests.lab down

bench: $(TOOLS)
	$(BIN)/python -m tests.bench $(ARGS)

fuzz: $(TOOLS)
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m tests.fuzz $(ARGS)

clean:
	rm -rf $(VENV) .ansible .hypothesis .*_cache

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Python 3.10 or later is needed (on macOS: brew install python)." >&2; exit 1; }
	@$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); echo "On Debian or Ubuntu: sudo apt install python3-venv" >&2; exit 1; }

$(RUNTIME): requirements.txt | $(BIN)/pip
	@echo "Installing Ansible and three libraries into $(VENV), once."
	@$(BIN)/pip install --quiet --disable-pip-version-check "ansible-core>=2.16" -r requirements.txt
	@touch $@

$(TOOLS): requirements-dev.txt $(RUNTIME)
	@$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	@touch $@
