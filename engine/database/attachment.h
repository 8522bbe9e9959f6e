/* A database that is read without being held. Each state of it that a transaction begins on is an engine
 * of its own, which never changes; so a reader keeps what it sees, whatever the holder does. */
#ifndef LM_DATABASE_ATTACHMENT_H
#define LM_DATABASE_ATTACHMENT_H

#include "database/engine.h"

typedef struct lm_attachment {
    lm_references references;
    uint64_t serial;
    lm_directory directory;
    lamina_options options;
    lm_mutex lock;
    lm_engine *latest; /* Or NULL. */
} lm_attachment;

bool lm_attachment_open(const char *path, const lamina_options *options, lm_attachment **attachment,
                        lamina_status *status);
void lm_attachment_release(lm_attachment *attachment);

/* Between reading the latest version and taking a lease on it, a reader must keep the holder from dropping
 * it. So it holds every version that this could be, until it closes `*fd`, which is -1 if none was opened. */
bool lm_attachment_announce(lm_attachment *attachment, int *fd, lamina_status *status);

/* The engine to read through now, held: the handle's own, or its attachment's latest. */
bool lm_db_engine(lamina_db *db, lm_engine **engine, lamina_status *status);

const lm_directory *lm_db_directory(const lamina_db *db);

#endif
