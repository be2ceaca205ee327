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

# Doxygen warns of each public name that has no comment. LMK_TESTING is a switch of the build.
MANUAL_PACKAGES = $(BUILD_PACKAGES) doxygen groff-base
.PHONY: reference check-manual
reference: ## Write the man pages to .build/man; read them with `man -M .build/man lowmark`
	@$(NEED) $(MAN_PACKAGES)
	@rm -rf .build/man && lib/packaging/man/generate .build/man/man3

check-manual: ## Check that each public name is documented, and that the docs name no other
	@$(NEED) $(MANUAL_PACKAGES)
	@! { $(MAKE) reference && groff -man -t -ww -z -Tutf8 .build/man/man3/lowmark*.3; } 2>&1 | grep .
	@printf '#include <lowmark/%s.h>\n' lowmark sqlite postgres | $(CC) -Iinclude -DLMK_TESTING -E -dD - | \
	    grep -oE '(lmk|LMK)_\w+' | sed 's/.*/:&$$/' >.build/man/known
	@! grep -rnoE --include='*.md' '\b(lmk|LMK)_\w*[A-Za-z0-9]\b' README.md docs | grep -vf .build/man/known | \
	    sed 's/$$/ is in no header/' | grep .
	@echo "manual: matches the headers"
