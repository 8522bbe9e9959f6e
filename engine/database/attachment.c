#include "database/attachment.h"

#include "store/follower.h"
#include "store/process.h"
#include "store/signals.h"

static bool refresh(lm_attachment *attachment, lamina_status *status) {
    lm_engine *old = attachment->latest;
    if (old != NULL && lm_follower_current(&attachment->directory, old->catalog.env.store)) return true;
    lm_store *store = NULL;
    if (old != NULL && atomic_load(&old->references) == 1) {
        store = old->catalog.env.store;
        old->catalog.env.store = NULL;
    }
    if (old != NULL) lm_engine_release(old);
    attachment->latest = NULL;
    return lm_follower_advance(&attachment->directory, lm_busy_timeout_ms(&attachment->options), &store,
                               status) &&
           lm_engine_follow(&attachment->directory, &attachment->options, store, &attachment->latest, status);
}

bool lm_attachment_open(const char *path, const lamina_options *options, lm_attachment **attachment,
                        lamina_status *status) {
    lm_attachment *made = NULL;
    *attachment = NULL;
    if (!lm_process_usable(status) || !LM_NEW(made, 1, status)) return false;
    atomic_init(&made->references, 1);
    lm_mutex_init(&made->lock);
    made->serial = lm_engine_next_serial();
    made->options = *options;
    if (!lm_directory_find(path, false, &made->directory, status) ||
        !lm_directory_is_made(&made->directory, status) || !refresh(made, status)) {
        lm_attachment_release(made);
        return false;
    }
    *attachment = made;
    return true;
}

void lm_attachment_release(lm_attachment *attachment) {
    if (!lm_unreference(&attachment->references)) return;
    if (attachment->latest != NULL) lm_engine_release(attachment->latest);
    lm_mutex_destroy(&attachment->lock);
    free(attachment);
}

bool lm_attachment_announce(lm_attachment *attachment, int *fd, lamina_status *status) {
    *fd = -1;
    if (!lm_process_usable(status)) return false;
    lm_lock(&attachment->lock);
    uint64_t known = attachment->latest == NULL ? 0 : attachment->latest->catalog.tip.version;
    lm_unlock(&attachment->lock);
    return lm_signals_open(attachment->directory.root.text, false, fd, status) &&
           lm_signal_raise(*fd, LM_ARRIVING, known, status);
}

bool lm_db_engine(lamina_db *db, lm_engine **engine, lamina_status *status) {
    lm_attachment *attachment = db->attachment;
    *engine = NULL;
    if (!lm_process_usable(status)) return false;
    if (attachment == NULL) {
        *engine = lm_engine_hold(db->engine);
        return true;
    }
    lm_lock(&attachment->lock);
    if (refresh(attachment, status)) *engine = lm_engine_hold(attachment->latest);
    lm_unlock(&attachment->lock);
    return *engine != NULL;
}

const lm_directory *lm_db_directory(const lamina_db *db) {
    return db->attachment != NULL ? &db->attachment->directory : &db->engine->directory;
}
