/* Writing a segment. Its rows get provisional numbers, and it needs nothing of the holder. */
#include "base/clock.h"
#include "base/fault.h"
#include "database/engine.h"
#include "database/heartbeat.h"
#include "database/segment.h"
#include "store/format.h"
#include "store/signals.h"
#include "txn/txn.h"
#include "write/statement.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct lamina_stage {
    lamina_txn *txn;
    lm_staging staging;
    lm_statement statement; /* It takes the rows of all writes to the stage. */
    lm_segment_name name;
    lm_segment_paths paths;
    lm_segment segment;
    int note_fd;
    int signals_fd;
    lm_heartbeat heartbeat;
    bool kept;
};

static bool make_note(lamina_stage *stage, lamina_status *status) {
    const lm_engine *engine = stage->txn->engine;
    /* A descriptor of its own, since the engine's may be the very one that asks whether the writer lives. */
    if (!lm_segment_choose_id(&stage->name.id, status) ||
        !lm_segment_locate(&engine->directory, stage->name, &stage->paths, status) ||
        !lm_signals_open(engine->directory.root.text, false, &stage->signals_fd, status) ||
        !lm_signal_raise(stage->signals_fd, LM_STAGING, stage->name.id, status)) {
        return false;
    }
    stage->note_fd = open(stage->paths.note.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (stage->note_fd < 0) return lm_fail_errno(status, "cannot create '%s'", stage->paths.note.text);
    lm_fault_point("stage.created");
    return lm_segment_write(stage->note_fd, stage->name, &stage->segment, status) &&
           lm_heartbeat_start(&stage->heartbeat, stage->note_fd, status);
}

static bool start(lamina_stage *stage, const char *job, lamina_status *status) {
    lamina_txn *txn = stage->txn;
    lm_schema *schema = lm_txn_schema(txn, stage->name.table);
    if (job != NULL && !lm_check_name(job, "job", status)) return false;
    if (job != NULL) memcpy(stage->segment.job, job, strlen(job) + 1);
    stage->segment.started_at = lm_clock_now();
    stage->segment.version = txn->pin.version;
    stage->segment.layout = schema->layout;
    stage->staging.table = stage->name.table;
    stage->staging.statement = &stage->statement;
    stage->statement = (lm_statement){
        .env = &lm_txn_catalog(txn)->env, .schema = schema, .version = LM_PROVISIONAL, .only_appends = true};
    txn->staging = &stage->staging;
    return make_note(stage, status) && lm_fault_point("stage.started") &&
           lm_statement_start_part(&stage->statement, stage->paths.part.text, stage->name.id, status);
}

lamina_code lamina_stage_open(lamina_db *db, const char *table, const char *job, lamina_stage **stage,
                              lamina_status *status) {
    lamina_stage *made = NULL;
    *stage = NULL;
    if (!LM_NEW(made, 1, status)) return status->code;
    made->note_fd = made->signals_fd = -1;
    if (lamina_begin_read(db, NULL, &made->txn, status) != LAMINA_OK ||
        lamina_find_table(made->txn, table, &made->name.table, status) != LAMINA_OK ||
        !start(made, job, status)) {
        lamina_stage_close(made);
        return status->code;
    }
    *stage = made;
    return lm_result(true, status);
}

static void end(lamina_stage *stage) {
    if (stage->txn != NULL) {
        lm_txn_end(stage->txn);
        stage->txn->staging = NULL;
    }
    lm_statement_free(&stage->statement);
    lm_heartbeat_stop(&stage->heartbeat);
    if (stage->note_fd >= 0 && !stage->kept) lm_segment_remove(&stage->paths);
    if (stage->note_fd >= 0) close(stage->note_fd);
    lm_close_unshared(&stage->signals_fd);
    stage->note_fd = -1;
}

void lamina_stage_close(lamina_stage *stage) {
    if (stage == NULL || (stage->txn != NULL && lm_txn_inherited(stage->txn))) return;
    end(stage);
    lamina_txn_close(stage->txn);
    free(stage);
}

lamina_txn *lamina_stage_txn(lamina_stage *stage) {
    return stage->txn;
}

static bool check_not_rolled_back(const lamina_stage *stage, lamina_status *status) {
    return access(stage->paths.note.text, F_OK) == 0 ||
           lm_fail(status, LAMINA_ROLLED_BACK, "the stage was rolled back as a failed write");
}

/* RocksDB lets only a file's owner write to it, and another user's holder could then not link it. */
static bool seal_part(lamina_stage *stage, lamina_status *status) {
    const char *path = stage->paths.part.text;
    struct stat note;
    if (fstat(stage->note_fd, &note) != 0 || chmod(path, note.st_mode & ACCESSPERMS) != 0)
        return lm_fail_errno(status, "cannot set the permissions of '%s'", path);
    return lm_file_checksum(path, &stage->segment.checksum, status);
}

/* A format 1 build would take a segment with pages for a damaged one. A stager that may not write to FORMAT
 * leaves this to the publisher, whose descriptor raises the format in any case. */
static void announce_format(const lamina_stage *stage) {
    const lm_directory *directory = &stage->txn->engine->directory;
    lamina_status ignored;
    unsigned format = 0;
    if (lm_part_writer_has_pages(stage->statement.writer) &&
        lm_directory_format(directory, &format, &ignored) && format < 2) {
        lm_format_file_write(directory->root.text, 2, &ignored);
    }
}

static bool finish(lamina_stage *stage, lamina_status *status) {
    lm_segment *segment = &stage->segment;
    if (stage->txn->open_statements > 0)
        return lm_fail(status, LAMINA_INVALID, "a write to the stage is still open");
    if (!lm_txn_writable(stage->txn, status) || !check_not_rolled_back(stage, status)) return false;
    segment->finished = true;
    bool ok = lm_statement_finish_file(&stage->statement, &segment->chunks, status);
    if (ok) announce_format(stage);
    ok = ok && lm_fault_point("stage.written") && (segment->chunks.count == 0 || seal_part(stage, status)) &&
         lm_segment_write(stage->note_fd, stage->name, segment, status) && lm_fault_point("stage.noted") &&
         (fsync(stage->note_fd) == 0 || lm_fail_errno(status, "cannot sync '%s'", stage->paths.note.text)) &&
         lm_sync_path(stage->txn->engine->directory.staging.text, status) && lm_fault_point("stage.synced");
    /* A rollback meanwhile is the cause of whatever else went wrong. */
    return check_not_rolled_back(stage, status) && ok;
}

lamina_code lamina_stage_finish(lamina_stage *stage, char receipt[LAMINA_RECEIPT_SIZE],
                                lamina_status *status) {
    receipt[0] = '\0';
    if (!lm_txn_usable(stage->txn, status)) return status->code;
    stage->kept = finish(stage, status) &&
                  lm_receipt_write(lm_txn_catalog(stage->txn)->env.store, stage->name, receipt, status);
    end(stage);
    return lm_result(stage->kept, status);
}

lamina_code lamina_stage_discard(lamina_db *db, const char *receipt, bool *removed, lamina_status *status) {
    lm_engine *engine = NULL;
    lm_segment_name name;
    *removed = false;
    if (!lm_db_engine(db, &engine, status)) return status->code;
    bool ok = lm_receipt_read(engine->catalog.env.store, receipt, &name, status) &&
              lm_segment_discard(&engine->directory, name, removed, status);
    lm_engine_release(engine);
    return lm_result(ok, status);
}
