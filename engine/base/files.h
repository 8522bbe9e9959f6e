/* The few things that the engine does to files itself. */
#ifndef LM_BASE_FILES_H
#define LM_BASE_FILES_H

#include "base/buffer.h"

#include <limits.h>

typedef struct {
    char text[PATH_MAX];
} lm_path;

/* Starts the name of each staging file that only the holder of the database uses. */
#define LM_PRIVATE_PREFIX "private-"

bool lm_path_join(lm_path *path, const char *directory, const char *name, lamina_status *status);

/* TMPDIR, or the system's. */
const char *lm_temporary_directory(void);

/* A file without a name, which goes away when it is closed. */
bool lm_scratch_file(const char *directory, int *fd, lamina_status *status);

/* Both transfer every byte or fail. `what` names the file in a message. */
bool lm_write_at(int fd, lm_bytes bytes, uint64_t offset, const char *what, lamina_status *status);
bool lm_read_at(int fd, char *data, size_t size, uint64_t offset, const char *what, lamina_status *status);

/* Whole files. The first appends to `content`, and fails with LAMINA_NOT_FOUND if the file is missing. The
 * second does not sync. */
bool lm_read_file(const char *path, lm_buffer *content, lamina_status *status);
bool lm_write_file(const char *path, lm_bytes content, lamina_status *status);

/* Makes a file's content, or a directory's list of names, survive a loss of power. */
bool lm_sync_path(const char *path, lamina_status *status);

/* The size of all files below a directory. Files that vanish meanwhile count as nothing. */
uint64_t lm_directory_bytes(const char *path);

/* Copies to a new file, and syncs it. */
bool lm_copy_file(const char *from, const char *to, lamina_status *status);

/* Notices damage, not forgery. Staged segments store it, so it belongs to the format. Fails with
 * LAMINA_CORRUPT if the file is missing or is not a plain one. */
bool lm_file_checksum(const char *path, uint64_t *checksum, lamina_status *status);

/* Removes a file, or a directory with all in it, as far as it can. */
void lm_remove_tree(const char *path);

/* When a file, or a directory's list of names, last changed; 0 if it is missing. */
int64_t lm_changed_at(const char *path);

#endif
