/* Inside the engine a function that can fail returns false and fills its status, so steps chain with &&
 * and share one clean-up. Public functions turn that into a code with lm_result(). */
#ifndef LM_BASE_STATUS_H
#define LM_BASE_STATUS_H

#include "base/assert.h"
#include "lamina.h"

#define LM_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

void lm_status_set(lamina_status *status, lamina_code code, const char *format, ...) LM_PRINTF(3);

/* Puts "<context>: " before the message. */
void lm_status_prefix(lamina_status *status, const char *format, ...) LM_PRINTF(2);

/* Sets LAMINA_IO, with the text of errno after the message. */
void lm_status_set_errno(lamina_status *status, const char *format, ...) LM_PRINTF(2);

static inline bool lm_false(void) {
    return false;
}

/* These are false, in a form that lets compilers and analysers see it: `return lm_fail(...)`. */
#define lm_fail(...) (lm_status_set(__VA_ARGS__), lm_false())
#define lm_fail_in(...) (lm_status_prefix(__VA_ARGS__), lm_false())
#define lm_fail_errno(...) (lm_status_set_errno(__VA_ARGS__), lm_false())

static inline bool lm_no_memory(lamina_status *status) {
    return lm_fail(status, LAMINA_LIMIT, "out of memory");
}

static inline lamina_code lm_result(bool ok, lamina_status *status) {
    if (ok) {
        status->code = LAMINA_OK;
        status->message[0] = '\0';
    }
    return status->code;
}

#endif
