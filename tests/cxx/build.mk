# The test of lowmark.hpp.
CXX_TEST_PACKAGES := $(BUILD_PACKAGES) g++
$(BUILD)/tests/cxx/wrapper: %: %.o $(CORE_STATIC)
	$(call say,LD) $(LINK) $^ $(CORE_LIBS) -lstdc++ -o $@

.PHONY: test-cxx run-cxx-test
test-cxx: ## Run the test of the C++ wrapper
	@$(NEED) $(CXX_TEST_PACKAGES)
	@+$(SUBMAKE) run-cxx-test

run-cxx-test: $(BUILD)/tests/cxx/wrapper
	@cd $(<D) && $(RUN_$(VARIANT)) ./wrapper
