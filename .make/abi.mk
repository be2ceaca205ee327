# The ABI of the shared libraries, against the baseline in .make/packaging/abi.
#
# Unoptimised, so that every function keeps a description of its own. abidw knows a public header
# by its last name alone, and would take lib/set/set.h for one: so ours get other names there.
FLAGS_abi = -O0 -g $(foreach header,$(wildcard lib/*/*.h lib/*/*/*.h), \
    -fdebug-prefix-map=$(header)=$(header).private)
# The baseline is gcc's description; clang's differs.
CC_abi := gcc
ABI_PACKAGES = $(EVERY_LIBRARY_PACKAGES) abigail-tools

.PHONY: abi-check abi-baseline run-abi-check run-abi-baseline
abi-check: ## Compare the libraries' ABI with the baseline
abi-baseline: ## Record the ABI as the baseline; see docs/limits.md first
abi-check abi-baseline:
	@$(NEED) $(ABI_PACKAGES)
	@+$(SUBMAKE) VARIANT=abi run-$@

run-abi-check run-abi-baseline: run-abi-%: $$(foreach name,$$(EVERY_LIBRARY),$(BUILD)/lib$$(name).so.$(VERSION))
	@$(call environment_of,BUILD CC VERSION) .make/packaging/compare-abi $* $(EVERY_LIBRARY)
