# The tests, cross-built for arm64 and run under qemu-user.
#
# Installing libck-dev:arm64 would remove the host's, and the host's ck_md.h would silently drop
# the ARM fences. So the arm64 packages are only unpacked, from package lists of their own.
ARM64_TOOL_PACKAGES := gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
ARM64_LIBRARY_PACKAGES := libck-dev libck0 libcunit1-dev libcunit1 libsqlite3-dev libsqlite3-0
ARM64_ROOT ?= $(abspath .build/arm64-root)
ARM64_LIBRARIES := $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu
ARM64_APT := apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
    -o Dir::State::Lists=$(ARM64_ROOT)/apt -o Dir::State::Status=/dev/null \
    -o Dir::Cache=$(ARM64_ROOT)/apt -o Acquire::Languages=none

CC_arm64 := aarch64-linux-gnu-gcc
FLAGS_arm64 := -DLMK_TESTING -isystem $(ARM64_ROOT)/usr/include \
    -isystem $(ARM64_ROOT)/usr/include/aarch64-linux-gnu -L$(ARM64_LIBRARIES)
LIBC_ALLOCATOR_arm64 := yes
RUN_arm64 := qemu-aarch64 -L /usr/aarch64-linux-gnu \
    -E LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib:$(ARM64_LIBRARIES)

$(ARM64_ROOT)/unpacked:
	@echo "Unpacking for arm64 in $(ARM64_ROOT): $(ARM64_LIBRARY_PACKAGES)"
	@mkdir -p $(ARM64_ROOT)/apt/partial
	@$(ARM64_APT) update
	@cd $(ARM64_ROOT)/apt && $(ARM64_APT) download $(ARM64_LIBRARY_PACKAGES)
	@for package in $(ARM64_ROOT)/apt/*.deb; do dpkg-deb -x $$package $(ARM64_ROOT) || exit; done
	@rm -r $(ARM64_ROOT)/apt
	@touch $@

.PHONY: test-arm64
test-arm64: $(ARM64_ROOT)/unpacked ## Cross-build the tests for arm64 and run them under qemu-user
	@$(NEED) $(ARM64_TOOL_PACKAGES) pkg-config
	@+$(SUBMAKE) VARIANT=arm64 AR=aarch64-linux-gnu-ar run-tests
