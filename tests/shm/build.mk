# The tests of the table that processes share.
TEST_SOURCES += $(wildcard tests/shm/*.c)
