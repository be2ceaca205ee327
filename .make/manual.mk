# The reference. Its text is the headers' comments, and so is that of the installed man pages.
.PHONY: reference check-manual
reference: ## Make docs/reference.md from the headers
	@.make/packaging/reference write

check-manual: ## Check that each public name is documented, and that the docs match the headers
	@$(NEED) $(BUILD_PACKAGES) groff-base
	@$(call environment_of,CC VERSION) .make/packaging/reference check
