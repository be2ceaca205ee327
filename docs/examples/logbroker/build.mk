# The log broker in docs/examples/logbroker. run-demo and run-demo-tests honour VARIANT.
DEMO_PACKAGES := $(BUILD_PACKAGES) libjemalloc-dev
DEMO_FOLDER := docs/examples/logbroker
DEMO := $(BUILD)/$(DEMO_FOLDER)/logbroker
DEMO_DEFAULT_INPUT := $(BUILD)/$(DEMO_FOLDER)/sources.txt

$(BUILD)/$(DEMO_FOLDER)/%.o: LOCAL_FLAGS += $(EXPECTED_ALLOCATOR)

$(DEMO): $(call objects_of,$(wildcard $(DEMO_FOLDER)/*.c)) $(CORE_STATIC)
	$(call say,LD) $(LINK) $^ $(CORE_LIBS) $(JEMALLOC) -o $@

$(DEMO_DEFAULT_INPUT): $(wildcard include/lowmark/*.h lib/*/*.[ch] $(DEMO_FOLDER)/*.[ch])
	@mkdir -p $(@D)
	@cat $^ >$@

.PHONY: demo run-demo test-demo run-demo-tests
demo: ## Run the log broker example; INPUT=path feeds it that file
	@$(NEED) $(DEMO_PACKAGES)
	@+$(SUBMAKE) run-demo

# The shell reads INPUT from its environment, so the path needs no quoting.
run-demo: $(DEMO) $(DEMO_DEFAULT_INPUT)
	@TMPDIR=$(BUILD) $(RUN_$(VARIANT)) $(DEMO) "$${INPUT:-$(DEMO_DEFAULT_INPUT)}"

test-demo: ## Check the log broker on awkward input and damaged segments
	@$(NEED) $(DEMO_PACKAGES)
	@+$(SUBMAKE) run-demo-tests

run-demo-tests: $(DEMO)
	@tests/examples/logbroker.sh $(RUN_$(VARIANT)) $(DEMO)
