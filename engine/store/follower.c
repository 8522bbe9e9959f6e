#include "store/follower.h"

#include "base/clock.h"
#include "base/references.h"
#include "store/journal.h"
#include "store/overlay.h"
#include "store/rocks.h"
#include "store/secondary.h"

#include <malloc.h>
#include <unistd.h>

enum { MAX_OVERLAY_BYTES = 12 * 1024 * 1024, POLL_MICROSECONDS = 10000 };

/* A holder that dies says nothing, and its successor may be one that keeps no journal for this machine. So
 * the follower asks this often whether the journal is still kept. */
enum { TRUST_MICROSECONDS = 50000 };

struct lm_replica {
    lm_follower *follower;
    size_t references; /* These two are under the follower's lock. */
    lm_replica *older;
    lm_store *secondary;
    lm_store_mark files;
    lm_overlay overlay;
    uint64_t next_sequence; /* RocksDB's number of the first record that it lacks. */
};

struct lm_follower {
    const lm_directory *directory;
    lm_store store;
    lm_journal *journal;
    lm_buffer batches;
    bool sound; /* The last advance succeeded. */

    /* All up to here has been told to the listener. The journal counts only until the given time. */
    _Atomic uint64_t position;
    _Atomic uint64_t alarms;
    _Atomic int64_t trusted_until;

    pthread_mutex_t lock;
    lm_replica *replicas; /* Newest first. */
    lm_replica *newest;   /* Held. */
    lm_store *held;       /* Instead of that, once the follower has retired. */
};

/* ---- Replicas ---------------------------------------------------------------------------------------- */

lm_replica *lm_replica_hold(lm_follower *follower) {
    if (follower == NULL) return NULL;
    pthread_mutex_lock(&follower->lock);
    lm_replica *replica = follower->newest;
    if (replica != NULL) replica->references++;
    pthread_mutex_unlock(&follower->lock);
    return replica;
}

/* What a replica frees lies among what stays, where the C library would keep it for good. Trimming goes
 * through the program's whole heap, so it is rare. */
static void give_memory_back(void) {
    enum { INTERVAL_MICROSECONDS = 5000000 };
    static _Atomic int64_t next_trim;
    int64_t now = lm_clock_coarse();
    int64_t due = atomic_load(&next_trim);
    if (now >= due && atomic_compare_exchange_strong(&next_trim, &due, now + INTERVAL_MICROSECONDS))
        malloc_trim(0);
}

void lm_replica_release(lm_replica *replica) {
    if (replica == NULL) return;
    lm_follower *follower = replica->follower;
    pthread_mutex_lock(&follower->lock);
    bool last = --replica->references == 0;
    if (last) {
        lm_replica **link = &follower->replicas;
        while (*link != replica) link = &(*link)->older;
        *link = replica->older;
    }
    pthread_mutex_unlock(&follower->lock);
    if (!last) return;
    lm_store_close(replica->secondary);
    lm_arena_free(&replica->overlay.arena);
    free(replica);
    give_memory_back();
}

static void replace_newest(lm_follower *follower, lm_replica *replica, lm_store *held) {
    pthread_mutex_lock(&follower->lock);
    lm_replica *replaced = follower->newest;
    follower->newest = replica;
    follower->held = held;
    if (replica != NULL) {
        replica->older = follower->replicas;
        follower->replicas = replica;
    }
    pthread_mutex_unlock(&follower->lock);
    lm_replica_release(replaced);
}

static bool start_replica(lm_follower *follower, lamina_status *status) {
    lm_replica *replica = NULL;
    if (!LM_NEW(replica, 1, status)) return false;
    if (!lm_secondary_open(follower->directory, &replica->secondary, &replica->files, status)) {
        free(replica);
        return false;
    }
    replica->follower = follower;
    replica->references = 1;
    replica->next_sequence = replica->secondary->opened_at_sequence + 1;
    replace_newest(follower, replica, NULL);
    return true;
}

/* ---- The follower ------------------------------------------------------------------------------------ */

lm_store *lm_follower_store(lm_follower *follower) {
    return &follower->store;
}

void lm_follower_retire(lm_follower *follower, lm_store *held) {
    atomic_store(&follower->trusted_until, 0);
    lm_signal_lower(follower->directory->signals_fd, LM_FOLLOWING, 0);
    lm_buffer_free(&follower->batches);
    replace_newest(follower, NULL, held);
}

static bool trusts_journal(const lm_follower *follower) {
    return lm_clock_coarse() < atomic_load(&follower->trusted_until);
}

static bool stands_at(const lm_follower *follower, lm_journal_mark mark) {
    return mark.position == atomic_load(&follower->position) && mark.alarms == atomic_load(&follower->alarms);
}

bool lm_follower_is_current(const lm_follower *follower) {
    return trusts_journal(follower) && stands_at(follower, lm_journal_published(follower->journal));
}

void lm_follower_wait(lm_follower *follower, int64_t microseconds) {
    if (atomic_load(&follower->trusted_until) != 0) {
        lm_journal_wait(follower->journal, atomic_load(&follower->position), microseconds);
    } else {
        usleep((useconds_t)(microseconds < POLL_MICROSECONDS ? microseconds : POLL_MICROSECONDS));
    }
}

bool lm_follower_list_readers(lm_follower *follower, lm_versions *versions, lamina_status *status) {
    /* A holder that was killed has left its readers in the journal. */
    bool kept = atomic_load(&follower->trusted_until) != 0 &&
                lm_signal_least(follower->directory->signals_fd, LM_JOURNAL) != UINT64_MAX;
    return !kept || lm_journal_list_readers(follower->journal, versions, status);
}

/* ---- Advancing --------------------------------------------------------------------------------------- */

/* A batch is RocksDB's: the number of its first record (8 bytes), their count (4), and the records. Each is a
 * tag, the sized key, and for a put the sized value. */
bool lm_take_record(lm_parser *records, lm_batch_record *record) {
    enum { DELETE = 0, PUT = 1 };
    if (records->rest.size == 0) return false;
    uint8_t tag = lm_take_byte(records);
    *record = (lm_batch_record){.key = lm_take_sized(records), .deleted = tag == DELETE};
    if (tag == PUT) record->value = lm_take_sized(records);
    if (tag > PUT || record->key.size == 0) lm_reject(records);
    return !records->failed;
}

typedef enum { FAILED, APPLIED, GAP } outcome;

static outcome apply_batch(lm_replica *replica, lm_bytes batch, const lm_advance_listener *listener,
                           lamina_status *status) {
    uint64_t sequence = 0;
    uint32_t count = 0;
    if (batch.size < sizeof sequence + sizeof count) return GAP;
    lm_parser records = {.rest = batch};
    memcpy(&sequence, lm_take(&records, sizeof sequence).data, sizeof sequence);
    memcpy(&count, lm_take(&records, sizeof count).data, sizeof count);
    /* The secondary may have found it in the log before it was published. */
    if (sequence + count <= replica->next_sequence) return APPLIED;
    if (sequence != replica->next_sequence || replica->overlay.arena.bytes > MAX_OVERLAY_BYTES) return GAP;

    const lm_bytes all = records.rest;
    for (lm_batch_record record; lm_take_record(&records, &record);) {
        if (!lm_overlay_put(&replica->overlay, record.key, record.deleted ? NULL : &record.value, status))
            return FAILED;
    }
    if (records.failed) return GAP;
    replica->next_sequence += count;
    return listener->batch(listener->context, all, status) ? APPLIED : FAILED;
}

static outcome apply_journal(lm_follower *follower, lm_journal_mark until,
                             const lm_advance_listener *listener, lamina_status *status) {
    if (stands_at(follower, until)) return APPLIED;
    if (until.alarms != atomic_load(&follower->alarms) ||
        !lm_journal_read(follower->journal, atomic_load(&follower->position), until.position,
                         &follower->batches))
        return GAP;
    outcome result = APPLIED;
    for (lm_parser batches = {.rest = lm_buffer_bytes(&follower->batches)};
         result == APPLIED && batches.rest.size > 0;) {
        result = apply_batch(follower->newest, lm_take_sized(&batches), listener, status);
    }
    return result;
}

bool lm_follower_advance(lm_follower *follower, lm_advance_reach reach, const lm_advance_listener *listener,
                         lamina_status *status) {
    const lm_directory *directory = follower->directory;
    int64_t trusted_until = atomic_load(&follower->trusted_until);
    bool followed_journal = trusted_until != 0;
    if (!trusts_journal(follower)) {
        int64_t now = lm_clock_coarse();
        bool kept = lm_journal_is_kept(follower->journal, directory->root.text, directory->signals_fd);
        trusted_until = kept ? now + TRUST_MICROSECONDS : 0;
    }
    /* It is read first, so the files that are opened later have all that was published up to it. */
    const lm_journal_mark until =
        trusted_until != 0 ? lm_journal_published(follower->journal) : (lm_journal_mark){0};

    outcome result = GAP;
    if (follower->sound && reach == LM_AS_PUBLISHED && followed_journal && trusted_until != 0)
        result = apply_journal(follower, until, listener, status);
    if (result == GAP && follower->sound && lm_files_stand_at(directory, &follower->newest->files))
        result = APPLIED;
    follower->sound = result != FAILED && (result == APPLIED || start_replica(follower, status)) &&
                      listener->end(listener->context, result == GAP, status);
    if (!follower->sound) {
        atomic_store(&follower->trusted_until, 0);
        return false;
    }
    atomic_store(&follower->position, until.position);
    atomic_store(&follower->alarms, until.alarms);
    /* A gap may be that of a holder that has closed, so the next advance asks again. */
    atomic_store(&follower->trusted_until, result == GAP && trusted_until != 0 ? 1 : trusted_until);
    return true;
}

/* ---- Reading ----------------------------------------------------------------------------------------- */

static lm_bytes bytes_of_key(const lm_key *key) {
    return (lm_bytes){key->data, key->size};
}

static bool read_record(lm_replica *replica, lm_space space, const lm_key *key, bool even_if_deleted,
                        lm_buffer *value, bool *found, lamina_status *status) {
    const lm_overlay_record *record =
        space == LM_RECORDS ? lm_overlay_from(&replica->overlay, bytes_of_key(key)) : NULL;
    const lm_overlay_value *shown =
        record != NULL && lm_bytes_equal(record->key, bytes_of_key(key)) ? atomic_load(&record->value) : NULL;
    if (shown == NULL || (even_if_deleted && shown->bytes.data == NULL))
        return lm_store_get(replica->secondary, space, *key, value, found, status);
    lm_buffer_clear(value);
    *found = !shown->deleted || even_if_deleted;
    if (*found) lm_put(value, shown->bytes.data, shown->bytes.size);
    return lm_buffer_ok(value, status);
}

static bool get_record(lm_follower *follower, lm_space space, lm_key key, lm_buffer *value, bool *found,
                       lamina_status *status) {
    lm_replica *replica = lm_replica_hold(follower);
    if (replica == NULL) return lm_store_get(follower->held, space, key, value, found, status);
    bool ok = read_record(replica, space, &key, false, value, found, status);
    lm_replica_release(replica);
    return ok;
}

/* Holds the next older replica, or after NULL the newest that is left, and releases the given one. */
static lm_replica *next_replica(lm_follower *follower, lm_replica *replica) {
    pthread_mutex_lock(&follower->lock);
    lm_replica *next = replica == NULL ? follower->replicas : replica->older;
    if (next != NULL) next->references++;
    pthread_mutex_unlock(&follower->lock);
    lm_replica_release(replica);
    return next;
}

bool lm_follower_recall(lm_follower *follower, lm_space space, lm_key key, lm_buffer *value, bool *found,
                        lamina_status *status) {
    bool ok = true;
    lm_replica *replica = NULL;
    *found = false;
    while (ok && !*found && (replica = next_replica(follower, replica)) != NULL)
        ok = read_record(replica, space, &key, true, value, found, status);
    lm_replica_release(replica);
    return ok;
}

/* A visit to the secondary, into which the overlay's records are merged. */
typedef struct {
    lm_overlay *overlay;
    const lm_range *range;
    const lm_overlay_record *next; /* NULL when none is left in the range. */
    lm_record_visitor visitor;
    void *context;
    lm_step step;
} merged_visit;

static void move_to(merged_visit *self, const lm_overlay_record *record) {
    const lm_key *prefix = &self->range->prefix;
    bool within = record != NULL && record->key.size >= prefix->size &&
                  memcmp(record->key.data, prefix->data, prefix->size) == 0;
    self->next = within ? record : NULL;
}

static void move_to_start(merged_visit *self) {
    const lm_range *range = self->range;
    const lm_key *start = range->from.size > 0 ? &range->from : &range->prefix;
    const lm_overlay_record *record = lm_overlay_from(self->overlay, bytes_of_key(start));
    if (range->backward && range->from.size == 0) {
        const lm_key end = lm_key_after(range->prefix);
        record = lm_overlay_before(self->overlay, bytes_of_key(&end));
    } else if (range->backward && (record == NULL || !lm_bytes_equal(record->key, bytes_of_key(start)))) {
        record = lm_overlay_before(self->overlay, bytes_of_key(start));
    }
    move_to(self, record);
}

static void visit_next(merged_visit *self, lamina_status *status) {
    const lm_overlay_record *record = self->next;
    const lm_overlay_value *value = atomic_load(&record->value);
    if (!value->deleted) self->step = self->visitor(self->context, record->key, value->bytes, status);
    move_to(self, self->range->backward ? lm_overlay_before(self->overlay, record->key)
                                        : atomic_load(&record->next[0]));
}

static lm_step visit_stored(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    merged_visit *self = context;
    while (self->next != NULL) {
        int order = lm_bytes_compare(self->next->key, key);
        if (self->range->backward ? order < 0 : order > 0) break;
        visit_next(self, status);
        if (order == 0 || self->step != LM_CONTINUE) return self->step;
    }
    self->step = self->visitor(self->context, key, value, status);
    return self->step;
}

static bool visit_records(lm_follower *follower, const lm_range *range, lm_record_visitor visitor,
                          void *context, lamina_status *status) {
    lm_replica *replica = lm_replica_hold(follower);
    if (replica == NULL) return lm_store_visit(follower->held, range, visitor, context, status);
    merged_visit self = {&replica->overlay, range, NULL, visitor, context, LM_CONTINUE};
    if (range->space == LM_RECORDS) move_to_start(&self);
    bool ok = lm_store_visit(replica->secondary, range, visit_stored, &self, status);
    while (ok && self.step == LM_CONTINUE && self.next != NULL) visit_next(&self, status);
    lm_replica_release(replica);
    return ok && self.step != LM_FAILED;
}

bool lm_follower_create(const lm_directory *directory, lm_follower **follower, lamina_status *status) {
    static const lm_follower_reads reads = {.get = get_record, .visit = visit_records};
    if (!LM_NEW(*follower, 1, status)) return false;
    (*follower)->directory = directory;
    (*follower)->store.follower = *follower;
    (*follower)->store.reads = &reads;
    pthread_mutex_init(&(*follower)->lock, NULL);
    return lm_journal_create(&(*follower)->journal, status) &&
           lm_signal_raise(directory->signals_fd, LM_FOLLOWING, 0, status);
}

void lm_follower_free(lm_follower *follower) {
    if (follower == NULL) return;
    replace_newest(follower, NULL, NULL);
    lm_assert(follower->replicas == NULL);
    lm_journal_close(follower->journal);
    lm_buffer_free(&follower->batches);
    pthread_mutex_destroy(&follower->lock);
    free(follower);
}
