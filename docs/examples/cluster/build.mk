# Three nodes that share a catalog.
BACKEND ?= sqlite
CLUSTER := $(BUILD)/docs/examples/cluster/cluster
CLUSTER_NEEDS_SERVER = $(filter postgres,$(BACKEND))
$(BUILD)/docs/examples/cluster/database.o: LOCAL_FLAGS += $(SQLITE_CFLAGS)

$(CLUSTER): $(call objects_of,$(wildcard docs/examples/cluster/*.c)) $$(SQL_ARCHIVES) $(CORE_STATIC)
	$(call say,LD) $(LINK) $^ $(SQL_LIBS) $(CORE_LIBS) $(JEMALLOC) -o $@

.PHONY: demo-cluster run-demo-cluster
demo-cluster: ## Run three nodes on one catalog through four faults; BACKEND=sqlite or postgres
	@$(NEED) $(BUILD_PACKAGES) libjemalloc-dev $(SQLITE_PACKAGES) $(POSTGRES_PACKAGES) \
	    $(if $(CLUSTER_NEEDS_SERVER),$(POSTGRES_SERVER_PACKAGES))
	@+$(SUBMAKE) run-demo-cluster

run-demo-cluster: $(CLUSTER)
	@$(if $(CLUSTER_NEEDS_SERVER),$(WITH_POSTGRES)) $(RUN_$(VARIANT)) $(CLUSTER) '$(BACKEND)'
