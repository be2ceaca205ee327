TEST_SOURCES += $(wildcard tests/ack/*.c)
FUZZ_SOURCES_acks := tests/ack/ack_model.c tests/ack/tree_check.c tests/save/image.c \
    tests/support/invariants.c tests/support/ledger.c
