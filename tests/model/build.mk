# Model checking: Promela models of the protocols under spin, and the set's own code under relacy.
MODEL_PACKAGES := $(BUILD_PACKAGES) g++ spin relacy-dev
LINT_PACKAGES += relacy-dev

# One target for each model, and one for each FAULT_ macro that it tests: spin/marks/NO_FENCE.
SPIN_MODELS := $(basename $(notdir $(wildcard tests/model/spin/*.pml)))
faults_of = $(sort $(shell grep -o 'FAULT_[A-Z_]*' tests/model/spin/$(1).pml))
spin_faults = $(foreach model,$(SPIN_MODELS),\
    $(patsubst FAULT_%,spin/$(model)/%,$(call faults_of,$(model))))

RELACY_FOLDER := tests/model/relacy
RELACY_MACHINE := $(BUILD)/$(RELACY_FOLDER)/machine
RELACY_SOURCES := $(wildcard lib/base/*.c lib/set/*.c $(RELACY_FOLDER)/*.c)

# intercept.h builds on the way that gcc's <stdatomic.h> is written.
CC_model := gcc
FLAGS_model := -include $(RELACY_FOLDER)/intercept.h -Itests

# Relacy switches stacks by longjmp, which the fortified C library refuses.
$(RELACY_MACHINE).o: $(RELACY_FOLDER)/machine.cpp $(RELACY_FOLDER)/machine.h
	@mkdir -p $(@D)
	$(call say,CXX) g++ -std=c++17 -O1 -g -Wall -Wextra -U_FORTIFY_SOURCE -Itests -c $< -o $@

$(RELACY_MACHINE): $(RELACY_MACHINE).o $(call objects_of,$(RELACY_SOURCES))
	$(call say,LD) g++ $^ -o $@

.PHONY: model run-models run-relacy
model: ## Check the protocols with spin, and the memory orders with relacy
	@$(NEED) $(MODEL_PACKAGES)
	@+$(SUBMAKE) VARIANT=model run-models
	@echo "model: every model holds, and every planted fault is caught"

run-models: run-relacy $(SPIN_MODELS:%=spin/%/as-built) \
    $(if $(filter model,$(VARIANT)),$(spin_faults))

run-relacy: $(RELACY_MACHINE)
	@$<

spin/%:
	@tests/model/spin/verify tests/model/spin/$(*D).pml $(BUILD)/$@ $(filter-out as-built,$(*F))
