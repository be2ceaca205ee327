/* Uses only the set, and prints which allocator it got. */
#include <lowmark/lowmark.h>
#include <stdio.h>

int main(void)
{
    lmk_set *set;
    if (lmk_version() != LMK_VERSION || lmk_set_create(NULL, &set) != LMK_OK)
        return 1;
    const lmk_status added = lmk_set_add(set, "reader", &(lmk_pos){3, 7}, NULL, NULL);
    const lmk_pos floor = lmk_set_raise_floor(set, (lmk_pos){9, 0});
    lmk_set_destroy(set);
    puts(lmk_allocator_name());
    return added != LMK_OK || floor.segment != 3 || floor.offset != 7;
}
