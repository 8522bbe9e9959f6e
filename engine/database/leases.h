/* How the holder knows of the transactions of other processes.
 *
 * A follower raises a lease, a signal that names the version, for each of its pins. Between learning the
 * latest version and raising the lease it signals that it is arriving, which holds all versions from the last
 * that it knew. The holder looks in the opposite order: at its visible version, then at arrivals, then at
 * leases. So a follower is either seen, or begins at that visible version or later. */
#ifndef LM_DATABASE_LEASES_H
#define LM_DATABASE_LEASES_H

#include "database/engine.h"

/* Adds a pin on the latest version, even if it fails. */
bool lm_pin_latest(lm_engine *engine, lm_pin *pin, lamina_status *status);

/* Lets other processes know of a pin that has been added on a version that it names. */
bool lm_pin_announce(lm_engine *engine, lm_pin *pin, lamina_status *status);

/* Undoes either, but for the pin's place in the catalog. */
void lm_pin_withdraw(lm_engine *engine, lm_pin *pin);

/* Adds the version of each reader in another process. */
bool lm_list_other_readers(lm_engine *engine, lm_versions *versions, lamina_status *status);

/* No follower will take a lease on the latest version below this. List the leases afterwards. */
uint64_t lm_earliest_arrival(lm_engine *engine);

/* As lm_table_retention(), with the writers of all processes. */
bool lm_engine_retention(lm_engine *engine, const lm_table *table, lm_retention *retention,
                         lamina_status *status);

#endif
