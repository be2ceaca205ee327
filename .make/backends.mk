# The store and log interfaces, and their back ends.
INTERFACE_SOURCES := $(wildcard lib/backend/*.c)
CORE_SOURCES += $(INTERFACE_SOURCES)
CORE_OBJECTS += $(call objects_of,$(INTERFACE_SOURCES))
$(CORE_STATIC) $(CORE_SHARED): $(call objects_of,$(INTERFACE_SOURCES))
