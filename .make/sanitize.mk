# The tests, with the stress among them, and the examples under the sanitizers. A report of any
# kind ends the run with a failure.
TEST_SOURCES += $(wildcard tests/trust/*.c)
SANITIZE_PACKAGES = $(TEST_PACKAGES) $(POSTGRES_PACKAGES)

ASAN_FLAGS := -O1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS_asan := -DLMK_TESTING $(ASAN_FLAGS)
LIBC_ALLOCATOR_asan := yes
RUN_asan := env ASAN_OPTIONS=detect_leaks=1 UBSAN_OPTIONS=print_stacktrace=1

FLAGS_tsan := -DLMK_TESTING -O1 -fsanitize=thread
LIBC_ALLOCATOR_tsan := yes
RUN_tsan := env TSAN_OPTIONS=halt_on_error=1

.PHONY: sanitize sanitize-asan sanitize-tsan
sanitize: ## Run the tests, the stress and the examples under ASan+UBSan and under TSan
	@$(NEED) $(SANITIZE_PACKAGES)
	@echo "Running both side by side; each prints when it is done."
	@+$(SUBMAKE) --output-sync=recurse sanitize-asan sanitize-tsan
	@echo "sanitize: clean"

sanitize-asan sanitize-tsan: sanitize-%:
	@$(NEED) $(SANITIZE_PACKAGES)
	@+$(SUBMAKE) VARIANT=$* run-tests
	@+$(SUBMAKE) VARIANT=$* run-demo
	@+$(SUBMAKE) VARIANT=$* BACKEND=sqlite run-demo-cluster
