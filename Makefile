# Each file in .make/ owns one group of targets. `make help` lists them.
.DEFAULT_GOAL := all
.SECONDEXPANSION:
.SECONDARY:
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

FOUNDATION := .make/config.mk .make/library.mk
include $(FOUNDATION) $(filter-out $(FOUNDATION),$(sort $(wildcard .make/*.mk)))

.PHONY: help clean
help: ## List these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1\t\2/p' Makefile $(sort $(wildcard .make/*.mk)) | \
	    sort | awk -F'\t' '{ printf "  %-15s %s\n", $$1, $$2 }'

clean: ## Remove everything that was built
	rm -rf .build

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
