# The CUnit tests. Other files add to TEST_SOURCES, TEST_ARCHIVES, TEST_LIBS and TEST_PACKAGES.
#
# LMK_TESTING compiles in the library's pause points and path counters.
FLAGS_check := -DLMK_TESTING

TEST_SUPPORT_SOURCES := $(wildcard tests/support/*.c)
TEST_SOURCES += $(wildcard tests/base/*.c tests/set/*.c)
TEST_PACKAGES += $(BUILD_PACKAGES) libcunit1-dev libjemalloc-dev
TEST_RUNNER := $(BUILD)/tests/run

$(BUILD)/tests/%.o: LOCAL_FLAGS += -Ilib -Itests $(EXPECTED_ALLOCATOR)

$(TEST_RUNNER): $$(call objects_of,$$(TEST_SUPPORT_SOURCES) $$(TEST_SOURCES)) $$(TEST_ARCHIVES) \
    $(CORE_STATIC)
	$(call say,LD) $(LINK) $^ $(TEST_LIBS) $(CORE_LIBS) -lcunit $(JEMALLOC) -o $@

.PHONY: test run-tests
test: ## Run the tests; ONLY=prefix picks some by "suite.name"
	@$(NEED) $(TEST_PACKAGES)
	@+$(SUBMAKE) VARIANT=check run-tests

run-tests: $(TEST_RUNNER)
	@$(RUN_$(VARIANT)) $(TEST_RUNNER) $(ONLY)
