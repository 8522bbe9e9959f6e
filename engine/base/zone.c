#include "base/zone.h"

#include "base/date.h"
#include "base/value.h"

#include <glib.h>

/* GLib also takes the path of any file, and POSIX's rules, in which "UTC+2" is two hours behind UTC. */
static bool is_name_or_offset(const char *name) {
    if (name[0] == '+' || name[0] == '-') return true;
    if (!g_ascii_isalpha(name[0]) || strpbrk(name, ".,") != NULL) return false;
    return g_str_has_prefix(name, "Etc/") || strpbrk(name, "0123456789") == NULL;
}

bool lm_zone_open(const char *name, lm_zone **zone, lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    *zone = is_name_or_offset(name) ? (lm_zone *)g_time_zone_new_identifier(name) : NULL;
    return *zone != NULL ||
           lm_fail(status, LAMINA_INVALID,
                   "unknown time zone %s: expected a name like 'Europe/Berlin' or an offset like '+05:30'",
                   lm_text_describe(lm_bytes_of(name), shown));
}

void lm_zone_close(lm_zone *zone) {
    if (zone != NULL) g_time_zone_unref((GTimeZone *)zone);
}

static int64_t offset_at(const lm_zone *zone, int64_t utc) {
    GTimeZone *rules = (GTimeZone *)zone;
    int64_t seconds = utc / G_USEC_PER_SEC - (utc % G_USEC_PER_SEC < 0);
    int interval = g_time_zone_find_interval(rules, G_TIME_TYPE_UNIVERSAL, seconds);
    return (int64_t)g_time_zone_get_offset(rules, interval) * G_USEC_PER_SEC;
}

int64_t lm_zone_to_local(const lm_zone *zone, int64_t utc) {
    return utc + offset_at(zone, utc);
}

/* No offset is as long as a day, so the moment has the offset of the day before or of the day after. */
lm_showing lm_zone_to_utc(const lm_zone *zone, int64_t local, int64_t *utc) {
    const int64_t before = offset_at(zone, local - LM_MICROSECONDS_PER_DAY);
    const int64_t after = offset_at(zone, local + LM_MICROSECONDS_PER_DAY);
    *utc = local - before;
    if (before == after) return LM_SHOWN_ONCE;
    bool shown_before = offset_at(zone, local - before) == before;
    bool shown_after = offset_at(zone, local - after) == after;
    if (shown_before == shown_after) return shown_before ? LM_SHOWN_TWICE : LM_SHOWN_NEVER;
    if (shown_after) *utc = local - after;
    return LM_SHOWN_ONCE;
}
