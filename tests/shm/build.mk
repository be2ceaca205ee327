# The tests of the table that processes share.
TEST_SOURCES += $(wildcard tests/shm/*.c)

# `make model` also runs lib/shm, less its file, on the machine of tests/model/relacy.
SHM_RELACY := $(BUILD)/tests/shm/relacy/machine

$(SHM_RELACY): $(RELACY_MACHINE).o \
    $(call objects_of,$(filter-out %/file.c,$(wildcard lib/shm/*.c)) tests/shm/relacy/scenarios.c)
	$(call say,LD) g++ $^ -o $@

.PHONY: run-relacy-shm
run-models: run-relacy-shm
run-relacy-shm: $(SHM_RELACY)
	@$<
