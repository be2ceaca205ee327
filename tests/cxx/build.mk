# The test of lowmark.hpp.
$(BUILD)/tests/cxx/wrapper: %: %.o $(CORE_STATIC)
	$(call say,LD) $(LINK) $^ $(CORE_LIBS) -lstdc++ -o $@

test-cxx: ## Run the test of the C++ wrapper
	@$(NEED) $(BUILD_PACKAGES) g++
	@+$(SUBMAKE) run-cxx-test

run-cxx-test: $(BUILD)/tests/cxx/wrapper
	@cd $(<D) && $(RUN_$(VARIANT)) ./wrapper
