# The README's program, taken from the README itself.
$(BUILD)/readme/first.c: README.md
	@mkdir -p $(@D)
	@sed -n '/^```c$$/,/^```$$/{/^```/!p;}' $< >$@

$(BUILD)/readme/first: $(BUILD)/readme/first.c $(CORE_STATIC)
	$(call say,CC) $(COMPILE) -Werror $(LDFLAGS) $^ $(CORE_LIBS) -o $@

.PHONY: test-readme
test-readme: $(BUILD)/readme/first ## Run the README's program, and check that it prints what the README says
	@said=$$($<) && echo "$$said" && grep -q -- "./a.out  *# $$said\$$" README.md
