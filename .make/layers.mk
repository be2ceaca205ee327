# The tests of the poller, listeners, sessions and leases, and the demonstration of them all.
TEST_SOURCES += $(wildcard tests/listener/*.c tests/poller/*.c) docs/examples/cluster/cache.c
TEST_LIBS += -Wl,--wrap=lmki_allocate
EVERY_BACKEND_TEST_SOURCES += $(wildcard tests/poller/backends/*.c)
FUZZ_SOURCES_layers := tests/poller/simulation.c tests/listener/world.c

SQL_ARCHIVES = $(SQLITE_STATIC) $(POSTGRES_STATIC)
SQL_LIBS = $(SQLITE_LIBS) $(POSTGRES_LIBS)

BENCH_PROGRAMS += poller
BENCH_PACKAGES += $(SQLITE_PACKAGES) $(POSTGRES_PACKAGES) $(POSTGRES_SERVER_PACKAGES)
BENCH_ARCHIVES_poller = $(SQL_ARCHIVES)
BENCH_LIBS_poller = $(SQL_LIBS)
BENCH_WRAPPER_poller = $(WITH_POSTGRES)
$(BUILD)/bench/poller/%.o: LOCAL_FLAGS += $(SQLITE_CFLAGS) $(POSTGRES_CFLAGS)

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
