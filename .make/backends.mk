# The store and log interfaces, their back ends, and the tests of both and of lib/optimistic.
INTERFACE_SOURCES := $(wildcard lib/backend/*.c lib/backend/conformance/*.c)
CORE_SOURCES += $(INTERFACE_SOURCES)
CORE_OBJECTS += $(call objects_of,$(INTERFACE_SOURCES))
$(CORE_STATIC) $(CORE_SHARED): $(call objects_of,$(INTERFACE_SOURCES))

# ---- The SQL back ends: a library each, so that the core needs neither database ----

SQLITE_PACKAGES := libsqlite3-dev
SQLITE_OBJECTS := $(call objects_of,$(wildcard lib/backend/sqlite/*.c))
SQLITE_STATIC := $(BUILD)/liblowmark-sqlite.a
SQLITE_SHARED := $(BUILD)/liblowmark-sqlite.so.$(VERSION)
SQLITE_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags sqlite3 2>/dev/null)
SQLITE_LIBS ?= $(or $(shell $(PKG_CONFIG) --libs sqlite3 2>/dev/null),-lsqlite3)

POSTGRES_PACKAGES := libpq-dev
POSTGRES_SERVER_PACKAGES := postgresql
POSTGRES_OBJECTS := $(call objects_of,$(wildcard lib/backend/postgres/*.c))
POSTGRES_STATIC := $(BUILD)/liblowmark-postgres.a
POSTGRES_SHARED := $(BUILD)/liblowmark-postgres.so.$(VERSION)
POSTGRES_CFLAGS ?= $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libpq 2>/dev/null))
POSTGRES_LIBS ?= $(or $(shell $(PKG_CONFIG) --libs libpq 2>/dev/null),-lpq)
WITH_POSTGRES := tests/backend/with-postgres

# `make` builds those whose database library is installed. BACKENDS=... chooses instead.
BACKENDS ?= $(shell $(PKG_CONFIG) --exists 'sqlite3 >= 3.34' 2>/dev/null && echo sqlite) \
    $(shell $(PKG_CONFIG) --exists 'libpq >= 14' 2>/dev/null && echo postgres)
all: $(foreach name,$(BACKENDS),$(BUILD)/liblowmark-$(name).a \
    $(BUILD)/liblowmark-$(name).so.$(VERSION))

$(SQLITE_OBJECTS): LOCAL_FLAGS += $(SQLITE_CFLAGS)
$(SQLITE_STATIC) $(SQLITE_SHARED): $(SQLITE_OBJECTS)
$(SQLITE_SHARED): SHARED_LIBS = $(SQLITE_LIBS)

$(POSTGRES_OBJECTS): LOCAL_FLAGS += $(POSTGRES_CFLAGS)
$(POSTGRES_STATIC) $(POSTGRES_SHARED): $(POSTGRES_OBJECTS)
$(POSTGRES_SHARED): SHARED_LIBS = $(POSTGRES_LIBS)

LINT_FLAGS += $(SQLITE_CFLAGS) $(POSTGRES_CFLAGS)
LINT_PACKAGES += $(POSTGRES_PACKAGES)

# ---- Tests ----

# These run on whichever back ends their program links; see tests/backend/fixture.h.
EVERY_BACKEND_TEST_SOURCES += $(wildcard tests/backend/*.c tests/optimistic/*.c)
# For tests/backend/scarce.c.
WRAP_ALLOCATION := -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc

TEST_SOURCES += $(EVERY_BACKEND_TEST_SOURCES) \
    $(wildcard tests/backend/memory/*.c tests/backend/sqlite/*.c)
TEST_ARCHIVES += $(SQLITE_STATIC)
TEST_LIBS += $(SQLITE_LIBS) $(WRAP_ALLOCATION)
TEST_PACKAGES += $(SQLITE_PACKAGES)
$(BUILD)/tests/backend/sqlite/%.o: LOCAL_FLAGS += $(SQLITE_CFLAGS)

# Other files add to POSTGRES_TEST_SOURCES.
POSTGRES_TEST_SOURCES += $(EVERY_BACKEND_TEST_SOURCES) $(wildcard tests/backend/postgres/*.c)
POSTGRES_TEST_RUNNER := $(BUILD)/tests/run-postgres
$(BUILD)/tests/backend/postgres/%.o: LOCAL_FLAGS += $(POSTGRES_CFLAGS)

$(POSTGRES_TEST_RUNNER): $$(call objects_of,tests/support/harness.c $$(POSTGRES_TEST_SOURCES)) \
    $(POSTGRES_STATIC) $(CORE_STATIC)
	$(call say,LD) $(LINK) $^ $(POSTGRES_LIBS) $(WRAP_ALLOCATION) $(CORE_LIBS) -lcunit \
	    -Wl,--wrap=PQgetResult $(JEMALLOC) -o $@

.PHONY: test-postgres run-postgres-tests
test-postgres: ## Run the PostgreSQL tests on a private server; ONLY=prefix picks some
	@$(NEED) $(TEST_PACKAGES) $(POSTGRES_PACKAGES) $(POSTGRES_SERVER_PACKAGES)
	@+$(SUBMAKE) VARIANT=check run-postgres-tests

run-postgres-tests: $(POSTGRES_TEST_RUNNER)
	@$(WITH_POSTGRES) $(RUN_$(VARIANT)) $(POSTGRES_TEST_RUNNER) $(ONLY)

FUZZ_SOURCES_optimistic := tests/optimistic/simulation.c tests/backend/faulty.c

# ---- The benchmark ----

BENCH_PROGRAMS += store
BENCH_PACKAGES += $(SQLITE_PACKAGES) $(POSTGRES_PACKAGES) $(POSTGRES_SERVER_PACKAGES)
BENCH_ARCHIVES_store = $(SQLITE_STATIC) $(POSTGRES_STATIC)
BENCH_LIBS_store = $(SQLITE_LIBS) $(POSTGRES_LIBS)
BENCH_WRAPPER_store = $(WITH_POSTGRES)
$(BUILD)/bench/store/%.o: LOCAL_FLAGS += -Ilib $(SQLITE_CFLAGS) $(POSTGRES_CFLAGS)

# ---- The program in docs/store.md ----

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
