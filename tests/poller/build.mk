# The tests of the driver, the poller, listeners, sessions and leases.
TEST_SOURCES += $(wildcard tests/driver/*.c tests/poller/*.c tests/session/*.c) \
    docs/examples/cluster/cache.c
TEST_LIBS += -Wl,--wrap=lmki_allocate
EVERY_BACKEND_TEST_SOURCES += $(wildcard tests/poller/backends/*.c)
FUZZ_SOURCES_layers := tests/poller/simulation.c tests/poller/world.c
