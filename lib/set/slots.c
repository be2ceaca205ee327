#include "set/marks.h"
#include "set/set.h"

#include <string.h>

_Static_assert(sizeof(lmk_cursor) == CACHE_LINE, "a cursor is one cache line");

static const struct {
    uint8_t height, capacity;
} root_shapes[SLOT_ROOTS] = {{0, 2},          {0, 8},          {0, 32},         {0, GROUP_SIZE},
                             {1, GROUP_SIZE}, {2, GROUP_SIZE}, {3, GROUP_SIZE}, {4, GROUP_SIZE}};

static size_t group_bytes(uint8_t height, uint8_t capacity)
{
    return height ? sizeof(slot_directory)
                  : sizeof(slot_page) + capacity * (sizeof(lmk_cursor) + sizeof(cursor_record));
}

static group_link *link_at(lmk_set *set, slot_group *parent, uint32_t place)
{
    return parent ? &group_children(parent)[place] : &set->slots.roots[place];
}

static void trace_path(slot_group *group, uint32_t place)
{
    slot_group *above = group->parent;
    group->path[0] = above ? mark_at(above, place) : &group->set->pending.each[place];
    for (uint32_t i = 1; i < PATH_LENGTH; i++) {
        group->path[i] = above ? above->path[0] : group->path[i - 1];
        above = above ? above->parent : NULL;
    }
    group->beyond = above;
}

static NOINLINE slot_group *group_create(lmk_set *set, slot_group *parent, uint32_t place)
{
    const uint8_t height = parent ? (uint8_t)(parent->height - 1) : root_shapes[place].height;
    const uint8_t capacity = parent ? GROUP_SIZE : root_shapes[place].capacity;
    slot_group *group = heap_allocate(&set->heap, group_bytes(height, capacity), CACHE_LINE);
    if (!group)
        return NULL;
    memset(group, 0, group_bytes(height, capacity));
    group->set = set;
    group->parent = parent;
    trace_path(group, place);
    group->place = (uint8_t)place;
    group->height = height;
    group->capacity = capacity;
    group->full = capacity < GROUP_SIZE ? UINT64_MAX << capacity : 0;
    for (uint8_t i = 0; height == 0 && i < capacity; i++)
        ((slot_page *)group)->cursors[i].place = i;
    if (parent)
        parent->used++;
    /* Pairs with the load in walk_below. */
    atomic_store_explicit(link_at(set, parent, place), group, memory_order_release);
    return group;
}

static void group_free(lmk_set *set, slot_group *group)
{
    heap_free(&set->heap, group, group_bytes(group->height, group->capacity), CACHE_LINE);
}

/* True if the group was freed. The first page stays, or a lone cursor would allocate each time. */
static bool free_if_unused(lmk_set *set, slot_group *group)
{
    if (group->used > 0 || (!group->parent && group->place == 0))
        return false;
    /* seq_cst, like a walk's count and loads: we see the walk, or it does not see the group. */
    group_link *link = link_at(set, group->parent, group->place);
    atomic_store(link, NULL);
    PROBE(GROUP_UNLINKED);
    if (atomic_load(&set->slots.walks) > 0) {
        atomic_store(link, group);
        atomic_store_explicit(&set->slots.trim_owed, true, memory_order_relaxed);
        return false;
    }
    if (group->parent)
        group->parent->used--;
    /* It may point into the group. Relaxed: every advance there has returned. */
    atomic_store_explicit(&set->lone_mover, NULL, memory_order_relaxed);
    group_free(set, group);
    return true;
}

static void free_unused_from(lmk_set *set, slot_group *group)
{
    while (group) {
        slot_group *parent = group->parent;
        group = free_if_unused(set, group) ? parent : NULL;
    }
}

lmk_cursor *lmki_slots_take(lmk_set *set, bool may_grow)
{
    slot_group *group = NULL;
    uint32_t place = lowest_bit(~(uint64_t)set->slots.full_roots);
    do {
        slot_group *parent = group;
        group = link_target(link_at(set, parent, place));
        if (UNLIKELY(!group) && !(may_grow && (group = group_create(set, parent, place)))) {
            free_unused_from(set, parent);
            return NULL;
        }
        place = lowest_bit(~group->full);
    } while (group->height > 0);

    lmk_cursor *slot = &((slot_page *)group)->cursors[place];
    group->used++;
    for (; group; place = group->place, group = group->parent)
        if ((group->full |= UINT64_C(1) << place) != UINT64_MAX)
            return slot;
    set->slots.full_roots |= (uint8_t)(1U << place);
    return slot;
}

void lmki_slots_free(lmk_set *set, lmk_cursor *slot)
{
    slot_group *page = &cursor_page(slot)->group;
    page->used--;
    uint32_t place = slot->place;
    for (slot_group *group = page; group; place = group->place, group = group->parent)
        group->full &= ~(UINT64_C(1) << place);
    set->slots.full_roots &= (uint8_t) ~(1U << place);
    free_unused_from(set, page);
}

/* Children before their parent, so that act may free what it is given. */
static void each_group(lmk_set *set, group_link *links, uint32_t count,
                       void (*act)(lmk_set *set, slot_group *group))
{
    for (uint32_t i = 0; i < count; i++) {
        slot_group *group = link_target(&links[i]);
        if (group && group->height > 0)
            each_group(set, group_children(group), GROUP_SIZE, act);
        if (group)
            act(set, group);
    }
}

static void trim_group(lmk_set *set, slot_group *group)
{
    free_if_unused(set, group);
}

void lmki_slots_trim(lmk_set *set)
{
    if (!slots_want_trim(&set->slots))
        return;
    atomic_store_explicit(&set->slots.trim_owed, false, memory_order_relaxed);
    each_group(set, set->slots.roots, SLOT_ROOTS, trim_group);
}

void lmki_slots_destroy(lmk_set *set)
{
    each_group(set, set->slots.roots, SLOT_ROOTS, group_free);
}

static bool walk_below(group_link *links, uint32_t count,
                       bool (*visit)(void *context, lmk_cursor *slot), void *context)
{
    for (uint32_t i = 0; i < count; i++) {
        /* Pairs with the stores in group_create and free_if_unused. */
        slot_group *group = atomic_load(&links[i]);
        if (!group)
            continue;
        PROBE(WALK_ENTERED_GROUP);
        if (group->height > 0 && !walk_below(group_children(group), GROUP_SIZE, visit, context))
            return false;
        for (uint32_t place = 0; group->height == 0 && place < group->capacity; place++)
            if (!visit(context, &((slot_page *)group)->cursors[place]))
                return false;
    }
    return true;
}

void lmki_slots_walk(lmk_set *set, bool (*visit)(void *context, lmk_cursor *slot), void *context)
{
    /* Both pair with the load in free_if_unused. */
    atomic_fetch_add(&set->slots.walks, 1);
    walk_below(set->slots.roots, SLOT_ROOTS, visit, context);
    atomic_fetch_sub(&set->slots.walks, 1);
}
