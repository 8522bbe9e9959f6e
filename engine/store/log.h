/* The framing of RocksDB's logs, which its MANIFEST shares.
 *
 * RocksDB takes a record that seems to run past the end of the file for a write that a crash cut short,
 * and skips one whose header is blank. Either way it drops what follows without a word, so one damaged
 * byte can lose hundreds of commits. This tells the two cases apart before RocksDB acts on the file. */
#ifndef LM_STORE_LOG_H
#define LM_STORE_LOG_H

#include "base/buffer.h"

typedef enum {
    LM_LOG_WHOLE,
    LM_LOG_TORN, /* It ends as an interrupted write does: within a record, or in zeros. */
    LM_LOG_DAMAGED
} lm_log_state;

typedef struct {
    lm_log_state state;
    size_t sound_bytes;   /* Up to the end of the last whole batch before any flaw. */
    uint64_t last_commit; /* The highest version in any intact record, also after a flaw; or 0. */
} lm_log_survey;

typedef enum { LM_OF_BATCHES, LM_OF_MANIFEST } lm_log_kind;

bool lm_log_examine(const char *path, lm_log_kind kind, lm_log_survey *survey, lamina_status *status);

/* Makes an empty buffer a log of one batch. */
void lm_log_frame(lm_bytes batch, lm_buffer *log);

#endif
