/*
 * In WAL mode SQLite goes on reading and committing through descriptors whose files have been
 * deleted, and no other process then sees those commits. A file that is open keeps its inode
 * number, so comparing numbers finds every deletion and replacement.
 *
 * The usual cause is that the process has lost its POSIX locks, by opening and closing the database
 * file outside SQLite. The next connection to close then takes itself for the last, and deletes the
 * log. An flock survives that mistake, so each handle also holds one on the log, and handles never
 * delete a log that another has locked. SQLite itself takes no lock on that file, so it is safe for
 * us to open and close.
 */
#include "backend/sqlite/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Not stat: once its times have been read, a recent Linux updates them on the file's next write. */
struct file_id lmki_file_id(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, 0, STATX_INO, &status) != 0)
        return (struct file_id){0};
    return (struct file_id){makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino};
}

bool lmki_files_init(struct files *files, sqlite3 *db)
{
    const char *path = sqlite3_db_filename(db, "main");
    if (!path || path[0] != '/')
        return true;
    files->database = lmki_file_id(path);
    files->path = sqlite3_mprintf("%s", path);
    files->wal_path = sqlite3_mprintf("%s-wal", path);
    files->shm_path = sqlite3_mprintf("%s-shm", path);
    return files->path && files->wal_path && files->shm_path;
}

void lmki_files_free(struct files *files)
{
    lmki_files_forget_wal(files);
    sqlite3_free(files->path);
    sqlite3_free(files->wal_path);
    sqlite3_free(files->shm_path);
}

/* The write-ahead log or the rollback journal, whichever is open; else NULL. */
static const sqlite3_file *open_journal(sqlite3 *db)
{
    sqlite3_file *journal = NULL;
    sqlite3_file_control(db, "main", SQLITE_FCNTL_JOURNAL_POINTER, &journal);
    return journal && journal->pMethods ? journal : NULL;
}

bool lmki_files_mode_changed(const struct files *files, sqlite3 *db)
{
    return files->path && open_journal(db) != files->sqlites_wal;
}

void lmki_files_track_wal(struct files *files, sqlite3 *db)
{
    lmki_files_forget_wal(files);
    const sqlite3_file *journal = open_journal(db);
    const struct file_id wal = lmki_file_id(files->wal_path);
    if (!journal || !wal.inode)
        return;
    files->sqlites_wal = journal;
    files->wal = wal;
    files->shm = lmki_file_id(files->shm_path);
    files->wal_descriptor = open(files->wal_path, O_RDONLY | O_CLOEXEC);
    flock(files->wal_descriptor, LOCK_SH | LOCK_NB);
}

void lmki_files_forget_wal(struct files *files)
{
    if (files->sqlites_wal && files->wal_descriptor >= 0)
        close(files->wal_descriptor);
    files->sqlites_wal = NULL;
}

bool lmki_files_lost_wal(const struct files *files)
{
    /* In exclusive locking mode the index is in memory, and has no file. */
    return files->sqlites_wal &&
           (!is_same_file(lmki_file_id(files->wal_path), files->wal) ||
            (files->shm.inode && !is_same_file(lmki_file_id(files->shm_path), files->shm)));
}

bool lmki_files_wal_is_deleted(const struct files *files)
{
    struct statx status;
    return files->sqlites_wal &&
           statx(files->wal_descriptor, "", AT_EMPTY_PATH, STATX_NLINK, &status) == 0 &&
           status.stx_nlink == 0;
}

bool lmki_files_release_wal(const struct files *files)
{
    if (!files->sqlites_wal)
        return false;
    const bool shared =
        flock(files->wal_descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    flock(files->wal_descriptor, LOCK_UN);
    return shared;
}
