# The README's program, taken from the README itself.
$(BUILD)/readme/first.c: README.md
	@mkdir -p $(@D)
	@sed -n '/^```c$$/,/^```$$/{/^```/!p;}' $< >$@

$(BUILD)/readme/first: $(BUILD)/readme/first.c $(CORE_STATIC)
	$(call say,CC) $(COMPILE) -Werror $(LDFLAGS) $^ $(CORE_LIBS) -o $@

.PHONY: test-readme
test-readme: $(BUILD)/readme/first ## Run the README's program, and check that it prints what the README says
	@said=$$($<) && echo "$$said" && grep -q -- "./a.out  *# $$said\$$" README.md

# The program in docs/store.md.
STORE_DEMO := $(BUILD)/docs/store

$(STORE_DEMO)/demo: docs/store.md $(SQLITE_STATIC) $(CORE_STATIC)
	@mkdir -p $(@D)
	@sed -n '/^```c$$/,/^```$$/{/^```/!p;}' $< >$@.c
	$(call say,CC) $(COMPILE) -Wno-unused-parameter $(LDFLAGS) $@.c $(filter %.a,$^) $(SQLITE_LIBS) \
	    $(CORE_LIBS) -o $@

.PHONY: demo-store run-demo-store
demo-store: ## Run the transaction and the conditional delete in docs/store.md
	@$(NEED) $(BUILD_PACKAGES) $(SQLITE_PACKAGES)
	@+$(SUBMAKE) run-demo-store

run-demo-store: $(STORE_DEMO)/demo
	@cd $(STORE_DEMO) && rm -f catalog.db* && $(RUN_$(VARIANT)) ./demo
