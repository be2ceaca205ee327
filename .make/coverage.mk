# What the tests reach in lib/set, by clang's source-based counters.
COVERAGE_LINES_MIN := 95
COVERAGE_BRANCHES_MIN := 90
COVERAGE_PACKAGES := clang libclang-rt-dev llvm

CC_coverage := clang
FLAGS_coverage := -DLMK_TESTING -O1 -fprofile-instr-generate -fcoverage-mapping \
    -fprofile-update=atomic
RUN_coverage := env LLVM_PROFILE_FILE=$(abspath $(BUILD))/counts/%m.profraw
COVERAGE_OF_SET = $(TEST_RUNNER) -instr-profile=$(BUILD)/tests.profdata $(wildcard lib/set/*)

.PHONY: coverage report-coverage
coverage: ## Measure the tests' coverage of lib/set; fails under 95% of lines or 90% of branches
	@$(NEED) $(TEST_PACKAGES) $(COVERAGE_PACKAGES)
	@rm -rf .build/coverage/counts
	@+$(SUBMAKE) VARIANT=coverage report-coverage

report-coverage: run-tests
	@llvm-profdata merge $(BUILD)/counts/*.profraw -o $(BUILD)/tests.profdata
	@llvm-cov show -show-branches=count -show-instantiations=false $(COVERAGE_OF_SET) >$(BUILD)/annotated.txt
	@llvm-cov export -format=lcov $(COVERAGE_OF_SET) >$(BUILD)/lcov.info
	@awk -v lines_min=$(COVERAGE_LINES_MIN) -v branches_min=$(COVERAGE_BRANCHES_MIN) \
	    -f tests/trust/coverage.awk $(BUILD)/lcov.info
	@echo "Line by line: $(BUILD)/annotated.txt"
