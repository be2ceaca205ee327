TEST_SOURCES += $(wildcard tests/save/*.c)
