/* The file JOURNAL, through which the holder shows each batch to the followers on its machine.
 *
 * It has a page of shared memory and then a ring of batches. Positions in the ring only grow:
 *
 *        start              published          head
 *   -------|===================|=================|------->
 *     lost    followers read      written, but not yet durable
 *
 * The journal is only a short cut, and holds nothing that the store does not. Where the holder cannot or need
 * not record a change, it leaves a gap, and a follower that meets one reads the store's files again. Neither
 * side ever waits for the other, and a follower needs no right to write. */
#ifndef LM_STORE_JOURNAL_H
#define LM_STORE_JOURNAL_H

#include "base/buffer.h"
#include "store/signals.h"

/* Processes share a journal and a socket only if they agree on this. Raise it with any change to either. */
#define LM_PROTOCOL "lamina " LAMINA_VERSION " protocol 3"

typedef struct lm_journal lm_journal;

void lm_journal_close(lm_journal *journal); /* Accepts NULL. */

/* ---- For the holder. All accept NULL, since followers can do without a journal. ---- */

/* NULL if it cannot be made. `signals_fd` is borrowed. */
lm_journal *lm_journal_start(const char *root, int signals_fd);

/* One thread at a time calls these two, right after the change has been made to the store. */
void lm_journal_append(lm_journal *journal, lm_bytes batch);
void lm_journal_break(lm_journal *journal);

uint64_t lm_journal_head(const lm_journal *journal);
void lm_journal_publish(lm_journal *journal, uint64_t position);

/* Lets followers count a reader of the holder's. Gives its place, or 0 if there is none. */
unsigned lm_journal_add_reader(lm_journal *journal, uint64_t version);
void lm_journal_remove_reader(lm_journal *journal, unsigned place);

/* ---- For a follower ---- */

/* Two of these are equal only if nothing has been published between them. */
typedef struct {
    uint64_t position;
    uint64_t alarms;
} lm_journal_mark;

bool lm_journal_create(lm_journal **journal, lamina_status *status);

/* True if a holder of this machine and release keeps the journal now. The calls below need that to have been
 * true once. One thread at a time calls it. */
bool lm_journal_is_kept(lm_journal *journal, const char *root, int signals_fd);

lm_journal_mark lm_journal_published(const lm_journal *journal);

/* Replaces the buffer's content by the batches between two positions, each sized. False at a gap. */
bool lm_journal_read(const lm_journal *journal, uint64_t from, uint64_t until, lm_buffer *batches);

/* Returns when more has been published, after that time, or sooner. */
void lm_journal_wait(const lm_journal *journal, uint64_t position, int64_t microseconds);

bool lm_journal_list_readers(const lm_journal *journal, lm_versions *versions, lamina_status *status);

/* Sends all followers to the store's files, for a commit that a dead or stopped holder has not published. */
void lm_journal_raise_alarm(const char *root);

#endif
