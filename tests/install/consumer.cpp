// The core from C++17, with handles in smart pointers and a lambda as a callback.
#include <lowmark/lowmark.h>
#include <memory>

using set_handle = std::unique_ptr<lmk_set, decltype(&lmk_set_destroy)>;
using cursor_handle = std::unique_ptr<lmk_cursor, decltype(&lmk_cursor_release)>;

static bool set_works()
{
    lmk_set *created = nullptr;
    if (lmk_set_create(nullptr, &created) != LMK_OK)
        return false;
    const set_handle set(created, lmk_set_destroy);

    const lmk_pos start{1, 0}, later{2, 5};
    lmk_cursor *added = nullptr;
    if (lmk_set_add(set.get(), "reader", &start, nullptr, &added) != LMK_OK)
        return false;
    const cursor_handle cursor(added, lmk_cursor_release);

    int visits = 0;
    lmk_set_each(
        set.get(), [](void *count, lmk_cursor *) { return ++*static_cast<int *>(count) > 0; },
        &visits);
    return visits == 1 && lmk_cursor_advance(cursor.get(), later) == LMK_OK &&
           lmk_pos_compare(lmk_set_raise_floor(set.get(), {9, 0}), later) == 0;
}

static bool store_works()
{
    lmk_memory *opened = nullptr;
    if (lmk_memory_open(nullptr, &opened) != LMK_OK)
        return false;
    const std::unique_ptr<lmk_memory, decltype(&lmk_memory_close)> memory(opened, lmk_memory_close);

    lmk_op create{};
    create.kind = LMK_OP_PUT;
    create.key = {"key", 3};
    create.expected = LMK_ABSENT;
    const lmk_store *store = lmk_memory_store(memory.get());
    const lmk_status first = lmk_store_commit(store, &create, 1, nullptr, nullptr);
    return first == LMK_OK && lmk_store_commit(store, &create, 1, nullptr, nullptr) == LMK_CHANGED;
}

int main()
{
    return lmk_version() == LMK_VERSION && set_works() && store_works() ? 0 : 1;
}
