#include "set/branch.h"

/* A branch keeps more than SPARSE children, unless it is the root, so each leaf has a sibling. */
enum {
    BRANCH_SPARSE = BRANCH_CAPACITY / 4 - 1,
    BRANCH_MERGED_MAX = BRANCH_CAPACITY * 3 / 4
};

typedef struct child_entry {
    index_node *node;
    lmk_pos low;
    uint32_t size;
} child_entry;

static child_entry child_at(const index_branch *branch, uint32_t place)
{
    return (child_entry){branch->children[place], branch->lows[place], branch->sizes[place]};
}

static void set_child(index_branch *branch, uint32_t place, child_entry child)
{
    branch->children[place] = child.node;
    branch->lows[place] = child.low;
    branch->sizes[place] = child.size;
    child.node->parent = branch;
    child.node->place = (uint16_t)place;
}

static void put_child(index_branch *branch, uint32_t place, child_entry child)
{
    for (uint32_t i = branch->node.count++; i > place; i--)
        set_child(branch, i, child_at(branch, i - 1));
    set_child(branch, place, child);
}

static child_entry take_child(index_branch *branch, uint32_t place)
{
    const child_entry child = child_at(branch, place);
    const uint32_t last = --branch->node.count;
    for (uint32_t i = place; i < last; i++)
        set_child(branch, i, child_at(branch, i + 1));
    branch->lows[last] = POS_MAX;
    return child;
}

/* Moves the nearest child from one sibling to the next or the previous. */
static void pass_child(index_branch *from, index_branch *to)
{
    index_branch *parent = from->node.parent;
    const bool rightward = from->node.place < to->node.place;
    const child_entry child = take_child(from, rightward ? from->node.count - 1U : 0);
    put_child(to, rightward ? 0 : to->node.count, child);
    parent->sizes[from->node.place] -= child.size;
    parent->sizes[to->node.place] += child.size;
    const index_branch *right = rightward ? to : from;
    parent->lows[right->node.place] = right->lows[0];
}

static void branch_free(index_tree *tree, index_branch *branch)
{
    heap_free(tree->heap, branch, sizeof *branch, CACHE_LINE);
}

static uint32_t size_of(const index_node *node)
{
    uint32_t size = node->height > 0 ? 0 : node->count;
    for (uint32_t i = 0; node->height > 0 && i < node->count; i++)
        size += ((const index_branch *)node)->sizes[i];
    return size;
}

/* Sees that the node has a parent with room for one more. On failure nothing has changed. */
static bool make_room_beside(index_tree *tree, index_node *node)
{
    index_branch *parent = node->parent;
    if (parent && parent->node.count < BRANCH_CAPACITY)
        return true;
    index_branch *fresh = heap_allocate(tree->heap, sizeof *fresh, CACHE_LINE);
    if (!fresh)
        return false;
    *fresh = (index_branch){.node.height = (uint8_t)(node->height + 1)};
    for (uint32_t i = 0; i < BRANCH_CAPACITY; i++)
        fresh->lows[i] = POS_MAX;

    if (!parent) {
        put_child(fresh, 0, (child_entry){.node = node, .size = size_of(node)});
        tree->root = &fresh->node;
        return true;
    }
    if (!make_room_beside(tree, &parent->node)) {
        branch_free(tree, fresh);
        return false;
    }
    PROBE(BRANCH_SPLIT);
    put_child(parent->node.parent, parent->node.place + 1U, (child_entry){.node = &fresh->node});
    while (fresh->node.count < parent->node.count)
        pass_child(parent, fresh);
    return true;
}

index_leaf *lmki_tree_add_leaf(index_tree *tree, index_leaf *leaf, lmk_pos low)
{
    index_leaf *fresh = lmki_leaf_create(tree->heap, LEAF_CAPACITY, low);
    if (!fresh)
        return NULL;
    if (!make_room_beside(tree, &leaf->node)) {
        lmki_leaf_free(tree->heap, fresh);
        return NULL;
    }
    put_child(leaf->node.parent, leaf->node.place + 1U, (child_entry){&fresh->node, low, 0});
    fresh->low = low;
    lmki_leaf_set_high(fresh, leaf->high);
    lmki_leaf_set_high(leaf, low);
    fresh->previous = leaf;
    fresh->next = leaf->next;
    *(leaf->next ? &leaf->next->previous : &tree->last) = fresh;
    leaf->next = fresh;
    return fresh;
}

/* After the branch has lost a child. */
static void rebalance(index_tree *tree, index_branch *branch)
{
    index_branch *parent = branch->node.parent;
    if (!parent) {
        if (branch->node.count == 1) {
            tree->root = branch->children[0];
            tree->root->parent = NULL;
            branch_free(tree, branch);
        }
        return;
    }
    if (branch->node.count > BRANCH_SPARSE)
        return;
    const uint32_t place = branch->node.place;
    index_branch *sibling = (index_branch *)parent->children[place > 0 ? place - 1 : 1];
    if (branch->node.count + sibling->node.count > BRANCH_MERGED_MAX) {
        PROBE(BRANCH_BORROWED);
        while (branch->node.count < sibling->node.count)
            pass_child(sibling, branch);
        return;
    }
    PROBE(BRANCH_MERGED);
    index_branch *left = place > 0 ? sibling : branch, *right = place > 0 ? branch : sibling;
    while (right->node.count > 0)
        pass_child(right, left);
    take_child(parent, right->node.place);
    branch_free(tree, right);
    rebalance(tree, parent);
}

void lmki_tree_drop_leaf(index_tree *tree, index_leaf *leaf, index_leaf *heir)
{
    index_branch *parent = leaf->node.parent;
    if (heir == leaf->next)
        parent->lows[heir->node.place] = heir->low = leaf->low;
    else
        lmki_leaf_set_high(heir, leaf->high);
    *(leaf->next ? &leaf->next->previous : &tree->last) = leaf->previous;
    *(leaf->previous ? &leaf->previous->next : &tree->first) = leaf->next;
    if (!leaf->previous)
        lmki_leaf_note_order(heir);
    take_child(parent, leaf->node.place);
    lmki_leaf_free(tree->heap, leaf);
    rebalance(tree, parent);
}

void lmki_tree_set_low(index_leaf *leaf, lmk_pos low)
{
    leaf->low = low;
    lmki_leaf_set_high(leaf->previous, low);
    for (const index_node *node = &leaf->node; node->parent; node = &node->parent->node) {
        node->parent->lows[node->place] = low;
        if (node->place > 0)
            return;
    }
}

index_leaf *lmki_tree_find_nth(const index_tree *tree, uint32_t *n)
{
    index_node *node = tree->root;
    while (node->height > 0) {
        const index_branch *branch = (const index_branch *)node;
        uint32_t place = 0;
        for (; *n >= branch->sizes[place]; place++)
            *n -= branch->sizes[place];
        node = branch->children[place];
    }
    return (index_leaf *)node;
}
