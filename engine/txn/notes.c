/* Showing an open transaction to the failed-writes policies of other processes. For each table that it writes
 * to it keeps the note of a segment without rows, which they list and roll back like any other.
 *
 * That costs a file and a thread, so it is done only for a table that sets a property of that policy. The
 * default never rolls back a writer that runs, and the transactions of a dead process leave nothing behind.
 */
#include "base/clock.h"
#include "database/heartbeat.h"
#include "store/signals.h"
#include "txn/txn.h"

#include <fcntl.h>
#include <unistd.h>

struct lm_note {
    struct lm_note *next;
    lm_segment_paths paths;
    int fd;
    int signals_fd;
    lm_heartbeat heartbeat;
};

static bool choose_id(lamina_txn *txn, lamina_status *status) {
    uint64_t id = 0;
    if (txn->writer.note_id != 0) return true;
    if (!lm_segment_choose_id(&id, status)) return false;
    lm_catalog_lock(lm_txn_catalog(txn));
    txn->writer.note_id = id;
    lm_catalog_unlock(lm_txn_catalog(txn));
    return true;
}

static bool write_note(lamina_txn *txn, struct lm_note *note, lamina_table_id table, lamina_status *status) {
    const lm_directory *directory = &txn->engine->directory;
    const lm_segment_name name = {table, txn->writer.note_id};
    lm_segment segment = {.started_at = txn->writer.started_at};
    if (txn->options.job != NULL) memcpy(segment.job, txn->options.job, strlen(txn->options.job));
    if (!lm_segment_locate(directory, name, &note->paths, status)) return false;
    if (!lm_signals_open(directory->root.text, false, &note->signals_fd, status)) return false;
    if (!lm_signal_raise(note->signals_fd, LM_STAGING, name.id, status)) return false;
    note->fd = open(note->paths.note.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (note->fd < 0) return lm_fail_errno(status, "cannot create '%s'", note->paths.note.text);
    return lm_segment_write(note->fd, name, &segment, status) &&
           lm_heartbeat_start(&note->heartbeat, note->fd, status);
}

static void remove_note(struct lm_note *note) {
    lm_heartbeat_stop(&note->heartbeat);
    if (note->fd >= 0) {
        lm_segment_remove(&note->paths);
        close(note->fd);
    }
    lm_close_unshared(&note->signals_fd);
    free(note);
}

bool lm_notes_add(lamina_txn *txn, lamina_table_id table, const lm_schema *schema, lamina_status *status) {
    struct lm_note *note = NULL;
    if (txn->origin != NULL || !lm_schema_watches_writers(schema)) return true;
    if (!choose_id(txn, status) || !LM_NEW(note, 1, status)) return false;
    note->fd = note->signals_fd = -1;
    if (!write_note(txn, note, table, status)) {
        remove_note(note);
        return false;
    }
    note->next = txn->notes;
    txn->notes = note;
    return true;
}

bool lm_notes_check(lamina_txn *txn, lamina_status *status) {
    for (const struct lm_note *note = txn->notes; note != NULL; note = note->next) {
        if (access(note->paths.note.text, F_OK) != 0) lm_writer_roll_back(&txn->writer);
    }
    return lm_writer_alive(&txn->writer, status);
}

/* Whoever else has the claim is removing a note. */
bool lm_notes_claim(lamina_txn *txn, lamina_status *status) {
    bool claimed = true;
    int *fd = &txn->claims_fd;
    if (txn->notes != NULL) {
        if (*fd < 0 && !lm_signals_open(txn->engine->directory.root.text, true, fd, status)) return false;
        if (!lm_signal_claim(*fd, LM_CLAIM, txn->writer.note_id, &claimed, status)) return false;
    }
    if (!claimed) lm_writer_roll_back(&txn->writer);
    return lm_notes_check(txn, status);
}

void lm_notes_remove(lamina_txn *txn) {
    while (txn->notes != NULL) {
        struct lm_note *note = txn->notes;
        txn->notes = note->next;
        remove_note(note);
    }
}
