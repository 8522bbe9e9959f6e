/* Time zones, from the system's database. Times are in microseconds, and a local time is the timestamp that
 * has the same text. */
#ifndef LM_BASE_ZONE_H
#define LM_BASE_ZONE_H

#include "base/status.h"

/* Immutable, so threads may share one. */
typedef struct lm_zone lm_zone;

/* Takes a name like "Europe/Berlin" or "UTC", or an offset like "+05:30". Fails with LAMINA_INVALID. */
bool lm_zone_open(const char *name, lm_zone **zone, lamina_status *status);
void lm_zone_close(lm_zone *zone); /* Accepts NULL. */

/* What the zone's clocks show at a moment. */
int64_t lm_zone_to_local(const lm_zone *zone, int64_t utc);

/* How often the clocks show a local time: they skip or repeat some when they change. */
typedef enum { LM_SHOWN_ONCE, LM_SHOWN_NEVER, LM_SHOWN_TWICE } lm_showing;

/* A time that is skipped or repeated is read with the offset from before the change. */
lm_showing lm_zone_to_utc(const lm_zone *zone, int64_t local, int64_t *utc);

#endif
