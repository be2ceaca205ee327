BENCH_PROGRAMS += shm
BENCH_PACKAGES += liblmdb-dev
BENCH_LIBS_shm := -llmdb
