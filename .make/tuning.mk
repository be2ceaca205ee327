# gcc 12 packs a position's halves into a vector and unpacks them again, on the set's longest paths.
$(BUILD)/lib/set/%.o: LOCAL_FLAGS += -fno-tree-slp-vectorize
