/* A staged segment: two files in the staging directory, which any process may write.
 *   stage-<table>-<id>       its note, made first and removed first: who began it, and later what it holds
 *   stage-<table>-<id>.sst   its part, unless it has no rows
 * A receipt holds only numbers, from which these names are made, so it cannot lead to any other file.
 * Whoever publishes or removes a segment claims it first, so exactly one of the two happens. */
#ifndef LM_DATABASE_SEGMENT_H
#define LM_DATABASE_SEGMENT_H

#include "database/engine.h"
#include "part/chunks.h"
#include "part/row.h"

typedef struct {
    lamina_table_id table;
    uint64_t id; /* Also that of its part, and of it as an unfinished write. */
} lm_segment_name;

typedef struct {
    lm_path note;
    lm_path part;
} lm_segment_paths;

/* Starts zeroed, and is released with lm_layout_release(layout). */
typedef struct {
    char job[LAMINA_MAX_NAME_BYTES + 1]; /* Empty if it names none. */
    int64_t started_at;
    int64_t touched_at; /* When its files last changed. */

    bool finished;    /* The rest is known only then. */
    uint64_t version; /* Whose schema it was written under. */
    lm_layout *layout;
    lm_chunks chunks;
    uint64_t checksum; /* Of the part's file. */
} lm_segment;

typedef LM_LIST(uint64_t) lm_segment_ids;

/* Open transactions have small ids as unfinished writes, and segments large ones. */
bool lm_segment_choose_id(uint64_t *id, lamina_status *status);
bool lm_is_segment_id(uint64_t id);

bool lm_segment_locate(const lm_directory *directory, lm_segment_name name, lm_segment_paths *paths,
                       lamina_status *status);

/* True for the name of either file. */
bool lm_segment_parse_name(const char *file, lm_segment_name *name);

typedef LM_LIST(lm_segment_name) lm_segment_names;

/* By id, each once for every file that it has. */
bool lm_segments_list(const lm_directory *directory, lm_segment_names *names, lamina_status *status);

/* Tells whether the table has any, and the oldest version of those that are finished, or UINT64_MAX. */
bool lm_segments_oldest(const lm_directory *directory, lamina_table_id table, bool *any, uint64_t *version,
                        lamina_status *status);

/* Writes the note as far as it is known. What it wrote before stays as it was. */
bool lm_segment_write(int fd, lm_segment_name name, const lm_segment *segment, lamina_status *status);

/* A note that is damaged reads as one that is not finished. */
bool lm_segment_read(const lm_segment_paths *paths, lm_segment_name name, lm_segment *segment, bool *found,
                     lamina_status *status);

/* For a publisher. Errors: ROLLED_BACK, CORRUPT. */
bool lm_segment_read_finished(const lm_directory *directory, lm_segment_name name, lm_segment_paths *paths,
                              lm_segment *segment, lamina_status *status);

/* Compares the file of its part with its checksum. Errors: CORRUPT. */
bool lm_segment_verify(const lm_segment *segment, const char *path, lamina_status *status);

/* True if its note was still there. */
bool lm_segment_remove(const lm_segment_paths *paths);

/* The same for one whose files must not stay. Errors: IO. */
bool lm_segment_destroy(const lm_directory *directory, lm_segment_name name, lamina_status *status);

/* Claims it for a moment to remove it. */
bool lm_segment_discard(const lm_directory *directory, lm_segment_name name, bool *removed,
                        lamina_status *status);

/* A receipt tells its database by the time of the first commit. Errors: INVALID. */
bool lm_receipt_write(lm_store *store, lm_segment_name name, char receipt[LAMINA_RECEIPT_SIZE],
                      lamina_status *status);
bool lm_receipt_read(lm_store *store, const char *receipt, lm_segment_name *name, lamina_status *status);

#endif
