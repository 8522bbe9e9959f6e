/* The holder's work behind the entries of the same names in lamina.h, which process/upkeep.c brings to it. */
#ifndef LM_MAINTAIN_MAINTAIN_H
#define LM_MAINTAIN_MAINTAIN_H

#include "database/engine.h"

bool lm_tag(lm_engine *engine, const char *name, uint64_t version, bool durable, lamina_status *status);
bool lm_untag(lm_engine *engine, const char *name, bool durable, lamina_status *status);

/* A follower can do the first too. */
typedef enum { LM_ONLY_WORK_OUT, LM_EXPIRE, LM_EXPIRE_DURABLY } lm_expiring;

bool lm_expire(lm_engine *engine, lamina_table_id table, uint64_t *versions, size_t *count, lm_expiring how,
               lamina_status *status);

bool lm_reclaim(lamina_db *db, lamina_table_id table, lamina_reclaim_effort effort, lamina_status *status);
bool lm_shrink(lm_engine *engine, lamina_reclaim_effort effort, lamina_status *status);

/* Merges the parts with the ids, or with NULL all that is open. */
bool lm_merge_parts(lamina_db *db, lamina_table_id table, const uint64_t *ids, size_t count,
                    lamina_status *status);

#endif
