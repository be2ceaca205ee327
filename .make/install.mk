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
	@$(INSTALL_SETTINGS) .make/packaging/install put $(LIBRARIES)

uninstall: ## Remove what `make install` put there
	@$(INSTALL_SETTINGS) .make/packaging/install remove $(EVERY_LIBRARY)
