# The core library, static and shared.
CORE_FOLDERS := base set listener poller optimistic backend/memory
CORE_SOURCES := $(wildcard $(CORE_FOLDERS:%=lib/%/*.c))
CORE_OBJECTS := $(call objects_of,$(CORE_SOURCES))
CORE_STATIC := $(BUILD)/liblowmark.a
CORE_SHARED := $(BUILD)/liblowmark.so.$(VERSION)
CORE_LIBS := -lck

$(BUILD)/lib/%.o: LOCAL_FLAGS += -Ilib -fPIC -fvisibility=hidden -fno-semantic-interposition

.PHONY: all
all: $(CORE_STATIC) $(CORE_SHARED) ## Build the libraries (installs no packages)

$(CORE_STATIC): $(CORE_OBJECTS)

$(BUILD)/%.a:
	$(call say,AR) rm -f $@ && $(AR) rcs $@ $^

$(CORE_SHARED): $(CORE_OBJECTS)
	$(call say,LD) $(LINK) -shared -Wl,-z,defs -Wl,-soname,liblowmark.so.$(VERSION_MAJOR) \
	    $^ $(CORE_LIBS) -o $@
