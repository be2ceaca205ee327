# The tests of the poller, listeners, sessions and leases, and the demonstration of them all.
TEST_SOURCES += $(wildcard tests/listener/*.c tests/poller/*.c) docs/examples/cluster/cache.c
FUZZ_SOURCES_layers := tests/poller/simulation.c tests/listener/world.c
