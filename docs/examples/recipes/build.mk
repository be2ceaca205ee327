# The programs of docs/recipes.md and docs/guide.md. run-recipes honours VARIANT.
RECIPES := $(addprefix $(BUILD)/,$(basename $(wildcard docs/examples/recipes/*.c docs/examples/recipes/*.cpp)))

$(RECIPES): %: %.o $(CORE_STATIC)
	$(call say,LD) $(LINK) $^ $(CORE_LIBS) -lstdc++ -o $@

.PHONY: recipes run-recipes run-guide
recipes: ## Build and run the recipes and the guide's program; each checks its own outcome
	@$(NEED) $(BUILD_PACKAGES) g++
	@+$(SUBMAKE) run-recipes run-guide

run-recipes: $(RECIPES)
	@for recipe in $^; do $(RUN_$(VARIANT)) $$recipe || exit; done

# The guide's text block is what its program must print.
run-guide: $(PAGES)/docs/guide
	@cd $(<D) && $(RUN_$(VARIANT)) ./guide >guide.out
	@sed -n '/^```text$$/,/^```$$/{/^```/!p;}' docs/guide.md | diff - $<.out
	@echo "guide: its program prints what the page says"
