/* What processes tell each other without the holder: each signal is a lock on one byte of the FORMAT file,
 * far past its end. The system lowers the signals of a process that dies, and they leave no files behind.
 * A descriptor does not see its own. */
#ifndef LM_STORE_SIGNALS_H
#define LM_STORE_SIGNALS_H

#include "base/memory.h"

/* Processes of different releases must agree on these numbers. */
typedef enum {
    LM_RETRYING = 0, /* table, then ticket: a transaction that has lost races has a place in the queue */
    LM_OPENING = 1,  /* A reader waits for the store's files to stand still. */
    LM_LEASE = 2,    /* version, then LM_LEASE_BITS that tell its readers apart */
    LM_STAGING = 3,  /* segment: its writer is alive */
    LM_CLAIM = 4,    /* segment: someone is publishing or removing it */
    LM_ARRIVING = 5, /* version: a reader is about to take a lease on it, or on a later one */
    LM_WRITER = 6,   /* as the lease of a transaction that may write */

    /* These divide the seventh range, and so their numbers have only LM_SHORT_SIGNAL_BITS. */
    LM_FOLLOWING = 8, /* A process follows the store. */
    LM_JOURNAL,       /* see journal.c: the holder keeps the journal */
    LM_EXPIRING,      /* The holder is dropping versions, and has listed the leases already. */
    LM_CALLER,        /* caller: it may still ask what became of its last commit */
    LM_TABLE_ID       /* table: a claim on the id for a new one */
} lm_signal;

enum { LM_SIGNAL_BITS = 60, LM_SHORT_SIGNAL_BITS = 56, LM_LEASE_BITS = 20 };

/* Claims need the right to write. Close it with lm_close_unshared(). */
bool lm_signals_open(const char *root, bool for_claims, int *fd, lamina_status *status);

bool lm_signal_raise(int fd, lm_signal signal, uint64_t number, lamina_status *status);
void lm_signal_lower(int fd, lm_signal signal, uint64_t number);
void lm_signal_lower_up_to(int fd, lm_signal signal, uint64_t last);
bool lm_signal_raised(int fd, lm_signal signal, uint64_t number);

/* The least number for which the signal is raised, or UINT64_MAX. */
uint64_t lm_signal_least(int fd, lm_signal signal);
uint64_t lm_signal_least_within(int fd, lm_signal signal, uint64_t first, uint64_t until);

/* Only one descriptor at a time has a claim, until it is closed. */
bool lm_signal_claim(int fd, lm_signal signal, uint64_t number, bool *claimed, lamina_status *status);

typedef LM_LIST(uint64_t) lm_versions;

/* Adds the version of each lease. */
bool lm_list_leases(int fd, lm_versions *versions, lamina_status *status);

#endif
