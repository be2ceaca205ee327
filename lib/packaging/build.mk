# Installing and removing the libraries. docs/install.md describes the variables.
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
LIBRARIES = lowmark $(BACKENDS:%=lowmark-%)
EVERY_LIBRARY := lowmark lowmark-sqlite lowmark-postgres

# Passes these variables to a script, whatever characters they hold.
environment_of = $(foreach name,$(1),$(name)='$(subst ','\'',$(strip $($(name))))')
INSTALL_SETTINGS = $(call environment_of,BUILD VERSION CK_LIBS SQLITE_LIBS POSTGRES_LIBS \
    DESTDIR PREFIX LIBDIR INCLUDEDIR MANDIR RPATH)

.PHONY: install uninstall
install: all ## Install under PREFIX (/usr/local); also LIBDIR and DESTDIR
	@$(INSTALL_SETTINGS) lib/packaging/install put $(LIBRARIES)

uninstall: ## Remove what `make install` put there
	@$(INSTALL_SETTINGS) lib/packaging/install remove $(EVERY_LIBRARY)

# The tarball, the Debian packages, and the checks of what they install.
DIST := .build/dist
TARBALL := $(DIST)/lowmark-$(VERSION).tar.gz
DEB_MAINTAINER ?= The lowmark authors
EVERY_LIBRARY_PACKAGES = $(BUILD_PACKAGES) $(SQLITE_PACKAGES) $(POSTGRES_PACKAGES)

.PHONY: dist deb check-install test-guards
dist: ## Make a source tarball in .build/dist
	@lib/packaging/dist $(TARBALL)

deb: all ## Make Debian packages of the libraries that were built, in .build/dist
	@$(INSTALL_SETTINGS) $(call environment_of,DEB_MAINTAINER) \
	    lib/packaging/deb $(DIST) $(LIBRARIES)

check-install: ## Build programs against installs from the tarball, the .deb files and a clone
	@$(NEED) $(EVERY_LIBRARY_PACKAGES) g++ cmake python3 git dpkg-dev man-db libjemalloc-dev
	@$(call environment_of,VERSION JOBS) tests/install/check

test-guards: ## Show that abi-check and check-manual catch planted faults
	@$(NEED) $(ABI_PACKAGES) groff-base
	@tests/install/planted

# The ABI of the shared libraries, against the baseline in lib/packaging/abi.
#
# Unoptimised, so that every function keeps a description of its own. abidw knows a public header
# by its last name alone, and would take lib/set/set.h for one: so ours get other names there.
FLAGS_abi = -O0 -g $(foreach header,$(wildcard lib/*/*.h lib/*/*/*.h), \
    -fdebug-prefix-map=$(header)=$(header).private)
# The baseline is gcc's description; clang's differs.
CC_abi := gcc
ABI_PACKAGES = $(EVERY_LIBRARY_PACKAGES) abigail-tools

.PHONY: abi-check abi-baseline run-abi-check run-abi-baseline
abi-check: ## Compare the libraries' ABI with the baseline
abi-baseline: ## Record the ABI as the baseline; see docs/limits.md first
abi-check abi-baseline:
	@$(NEED) $(ABI_PACKAGES)
	@+$(SUBMAKE) VARIANT=abi run-$@

run-abi-check run-abi-baseline: run-abi-%: $$(foreach name,$$(EVERY_LIBRARY),$(BUILD)/lib$$(name).so.$(VERSION))
	@$(call environment_of,BUILD CC VERSION) lib/packaging/compare-abi $* $(EVERY_LIBRARY)

# The reference. Its text is the headers' comments, and so is that of the installed man pages.
.PHONY: reference check-manual
reference: ## Make docs/reference.md from the headers
	@lib/packaging/reference write

check-manual: ## Check that each public name is documented, and that the docs match the headers
	@$(NEED) $(BUILD_PACKAGES) groff-base
	@$(call environment_of,CC VERSION) lib/packaging/reference check
