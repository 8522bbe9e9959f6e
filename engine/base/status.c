#include "base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *lamina_code_name(lamina_code code) {
    static const char *const names[] = {
        [LAMINA_OK] = "ok",
        [LAMINA_INVALID] = "invalid",
        [LAMINA_NOT_FOUND] = "not_found",
        [LAMINA_EXISTS] = "exists",
        [LAMINA_CONSTRAINT] = "constraint",
        [LAMINA_CONFLICT] = "conflict",
        [LAMINA_SCHEMA_CONFLICT] = "schema_conflict",
        [LAMINA_ROLLED_BACK] = "rolled_back",
        [LAMINA_EXPIRED] = "expired",
        [LAMINA_POLICY] = "policy",
        [LAMINA_LOCKED] = "locked",
        [LAMINA_READ_ONLY] = "read_only",
        [LAMINA_CLOSED] = "closed",
        [LAMINA_LIMIT] = "limit",
        [LAMINA_CORRUPT] = "corrupt",
        [LAMINA_IO] = "io",
        [LAMINA_UNJUDGED] = "unjudged",
    };
    return (size_t)code < sizeof names / sizeof *names ? names[code] : "unknown";
}

void lamina_free(void *memory) {
    free(memory);
}

static void append_cause(lamina_status *status, const char *cause) {
    size_t used = strlen(status->message);
    snprintf(status->message + used, sizeof status->message - used, ": %s", cause);
}

void lm_status_set(lamina_status *status, lamina_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    status->code = code;
    vsnprintf(status->message, sizeof status->message, format, arguments);
    va_end(arguments);
}

void lm_status_prefix(lamina_status *status, const char *format, ...) {
    const lamina_status cause = *status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(status->message, sizeof status->message, format, arguments);
    va_end(arguments);
    append_cause(status, cause.message);
}

void lm_status_set_errno(lamina_status *status, const char *format, ...) {
    char space[128];
    const char *cause = strerror_r(errno, space, sizeof space);
    va_list arguments;
    va_start(arguments, format);
    status->code = LAMINA_IO;
    vsnprintf(status->message, sizeof status->message, format, arguments);
    va_end(arguments);
    append_cause(status, cause);
}
