# The programs of docs/recipes.md. run-recipes honours VARIANT.
RECIPES := $(addprefix $(BUILD)/,$(basename $(wildcard docs/examples/recipes/*.c docs/examples/recipes/*.cpp)))

$(RECIPES): %: %.o $(CORE_STATIC)
	$(call say,LD) $(LINK) $^ $(CORE_LIBS) -lstdc++ -o $@

.PHONY: recipes run-recipes
recipes: ## Build and run the recipes; each checks its own outcome
	@$(NEED) $(BUILD_PACKAGES) g++
	@+$(SUBMAKE) run-recipes

run-recipes: $(RECIPES)
	@for recipe in $^; do $(RUN_$(VARIANT)) $$recipe || exit; done
