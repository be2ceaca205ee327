# The programs of docs/recipes.md. run-recipes honours VARIANT.
RECIPES := $(patsubst %.c,$(BUILD)/%,$(wildcard docs/examples/recipes/*.c))

$(RECIPES): %: %.o $(CORE_STATIC)
	$(call say,LD) $(LINK) $^ $(CORE_LIBS) -o $@

.PHONY: recipes run-recipes
recipes: ## Build and run the recipes; each checks its own outcome
	@$(NEED) $(BUILD_PACKAGES)
	@+$(SUBMAKE) run-recipes

run-recipes: $(RECIPES)
	@for recipe in $^; do $(RUN_$(VARIANT)) $$recipe || exit; done
