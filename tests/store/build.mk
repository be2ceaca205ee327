# The tests of the store and log interfaces, and of the conformance suite.
EVERY_BACKEND_TEST_SOURCES += tests/store/test_interfaces.c tests/store/test_conformance.c
TEST_SOURCES += tests/store/test_flawed.c
