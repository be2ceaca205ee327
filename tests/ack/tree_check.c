#include "ack/tree_check.h"

#include "ack/cursor_ranges.h"

#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return #condition;                                                                     \
    } while (false)

typedef struct tree_walk {
    bool compact;
    uint32_t count;
    lmk_pos last_end;
} tree_walk;

static const char *broken_node(tree_walk *walk, range_node node, uint32_t height, bool is_root)
{
    EXPECT(node.count > 0 && node.count <= node.capacity && node.capacity <= RANGE_NODE_MAX);
    EXPECT(!walk->compact || is_root || node.count >= RANGE_NODE_MIN);
    EXPECT(!walk->compact || 4 * node.count >= 3 * node.capacity ||
           node.count + 1 == node.capacity);
    for (uint32_t i = 0; i < node.count; i++) {
        const range_entry entry = node.entries[i];
        if (height > 0) {
            const char *broken = broken_node(walk, entry.child, height - 1, false);
            if (broken)
                return broken;
            EXPECT(pos_equal(entry.to, walk->last_end));
        } else {
            EXPECT(pos_before(entry.from, entry.to));
            EXPECT(walk->count == 0 || pos_before(walk->last_end, entry.from));
            walk->count++;
            walk->last_end = entry.to;
        }
    }
    return NULL;
}

const char *broken_range_tree(const lmk_cursor *cursor, bool compact)
{
    const cursor_ranges *ranges = (const cursor_ranges *)record_of(cursor)->acks;
    if (!ranges)
        return NULL;
    tree_walk walk = {.compact = compact};
    const char *broken = broken_node(&walk, ranges->tree.root, ranges->tree.height, true);
    if (broken)
        return broken;
    EXPECT(walk.count == ranges->tree.count);
    return NULL;
}
