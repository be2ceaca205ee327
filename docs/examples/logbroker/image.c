#include "image.h"

#include "files.h"
#include "support.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool write_bytes(void *file, const void *bytes, size_t size)
{
    return fwrite(bytes, 1, size, file) == size;
}

lmk_pos image_save(lmk_set *set, const char *directory)
{
    const file_path draft = path_in(directory, "cursors.new");
    FILE *file = fopen(draft.text, "w");
    check(file != NULL, draft.text);

    lmk_pos floor;
    lmk_status status = lmk_set_save(set, write_bytes, file, &floor);
    check(status != LMK_FAILED, draft.text);
    must(status);

    file_sync(file, draft.text);
    check(fclose(file) == 0, draft.text);
    check(rename(draft.text, path_in(directory, "cursors").text) == 0, draft.text);
    directory_sync(directory); /* until then, a power failure can bring the old image back */
    return floor;
}

lmk_set *image_load(const char *directory, lmk_pos log_end)
{
    const file_path path = path_in(directory, "cursors");
    FILE *file = fopen(path.text, "r");
    if (!file && errno == ENOENT)
        return NULL;
    struct stat about = {0};
    check(file && fstat(fileno(file), &about) == 0, path.text);
    void *image = allocate((size_t)about.st_size + 1);
    size_t size = fread(image, 1, (size_t)about.st_size, file);
    check(!ferror(file) && fclose(file) == 0, path.text);

    lmk_set *set;
    size_t moved_back;
    lmk_status status = lmk_set_load(NULL, image, size, &log_end, &set, &moved_back);
    free(image);
    if (status == LMK_FORMAT)
        fail("%s is damaged, or of a newer format; nothing was deleted", path.text);
    must(status);

    /* Subscribers only see synced entries, so a crash alone cannot cause this. */
    if (moved_back > 0)
        fprintf(stderr, "logbroker: %s has lost synced entries; cursors were moved back\n",
                directory);
    return set;
}
