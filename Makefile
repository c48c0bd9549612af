BIN := .venv/bin
DEMO := $(CURDIR)/.demo

.PHONY: demo demo-bot demo-npu test test-all lint fuzz bench lock

demo:
	@scripts/set-up demo
	@rm -rf "$(DEMO)/quantc" && examples/quantc/make-repo.sh "$(DEMO)/quantc" > /dev/null
	@for branch in pr/guard-zero-dim pr/unique-slice-locations; do \
	    printf '\n$$ passblame compare --repo .demo/quantc --base pr-base --head %s\n\n' $$branch; \
	    $(BIN)/passblame compare --repo "$(DEMO)/quantc" --base pr-base --head $$branch || exit; \
	done
	@printf '\n$$ passblame compare --repo .demo/quantc --base with-interpreter --head pr/slice-scale-once\n\n'
	@$(BIN)/passblame compare --repo "$(DEMO)/quantc" --base with-interpreter --head pr/slice-scale-once; [ $$? = 1 ]

demo-bot:
	@scripts/set-up demo-bot
	@$(BIN)/python -m tests.bot.service.demo

demo-npu: WINDOWS := examples/npu/windows-python
demo-npu:
	@scripts/set-up demo-npu
	@$(WINDOWS) --start
	@$(BIN)/passblame bisect examples/npu/repro.py --pip openvino --old 2026.0.0 --every \
	    --tool $(WINDOWS) --pip-platform win_amd64 --with numpy==1.26.4; \
	    status=$$?; $(WINDOWS) --stop; exit $$status

test: ONLY := -m "not soak and not large_download"

# One process more than there are cores: the tests of the service spend much time waiting.
test test-all:
	@scripts/set-up $@
	@$(MAKE) --no-print-directory lint
	$(BIN)/pytest --numprocesses $$(($$(nproc) + 1)) --maxschedchunk 1 $(ONLY)

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz:
	@scripts/set-up fuzz
	@for target in scanner log dumps message pipeline reproducer command comment config \
	        issue canonical_form diff results timing build_log; do \
	    $(BIN)/python -m tests.fuzz $$target || exit; \
	done
	$(BIN)/python -m benchmarks.growth

bench:
	@scripts/set-up bench
	@$(BIN)/python -m benchmarks.builds
	@$(BIN)/python -m benchmarks.cost
	@$(BIN)/python -m benchmarks.script
	@$(BIN)/python -m benchmarks.weights
	@[ -z "$(MLIR_TESTS)" ] || $(BIN)/python -m benchmarks.suite "$(MLIR_TESTS)"

# Needs uv.
lock:
	uv pip compile --quiet pyproject.toml --all-extras --python-version 3.11 \
	    --no-header --no-annotate --output-file requirements.lock
