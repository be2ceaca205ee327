# The tarball, the Debian packages, and the checks of what they install.
DIST := .build/dist
TARBALL := $(DIST)/lowmark-$(VERSION).tar.gz
DEB_MAINTAINER ?= The lowmark authors
EVERY_LIBRARY_PACKAGES = $(BUILD_PACKAGES) $(SQLITE_PACKAGES) $(POSTGRES_PACKAGES)

.PHONY: dist deb check-install test-guards
dist: ## Make a source tarball in .build/dist
	@.make/packaging/dist $(TARBALL)

deb: all ## Make Debian packages of the libraries that were built, in .build/dist
	@$(INSTALL_SETTINGS) $(call environment_of,DEB_MAINTAINER) \
	    .make/packaging/deb $(DIST) $(LIBRARIES)

check-install: ## Build programs against installs from the tarball, the .deb files and a clone
	@$(NEED) $(EVERY_LIBRARY_PACKAGES) g++ cmake python3 git dpkg-dev man-db libjemalloc-dev
	@$(call environment_of,VERSION JOBS) tests/install/check

test-guards: ## Show that abi-check and check-manual catch planted faults
	@$(NEED) $(ABI_PACKAGES) groff-base
	@tests/install/planted
