#include "maintain/findings.h"

#include <stdarg.h>
#include <stdio.h>

enum { MAX_FINDINGS = 100 };

void lm_report(lm_checker *checker, const char *format, ...) {
    if (checker->count++ >= MAX_FINDINGS && !checker->unlimited) return;
    char line[sizeof(lamina_status)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size_t start = checker->report.size;
    if (checker->table != NULL) lm_put_format(&checker->report, "table '%s': ", checker->table);
    lm_put(&checker->report, line, strlen(line));
    for (size_t i = start; i < checker->report.size; i++) {
        if (checker->report.data[i] == '\n') checker->report.data[i] = ' ';
    }
    lm_put_byte(&checker->report, '\n');
}

bool lm_reported(lm_checker *checker, bool ok, const lamina_status *status) {
    if (ok || status->code != LAMINA_CORRUPT) return ok;
    lm_report(checker, "%s", status->message);
    return true;
}

lamina_code lm_checker_finish(lm_checker *checker, bool ok, char **report, lamina_status *status) {
    if (checker->count > MAX_FINDINGS && !checker->unlimited)
        lm_put_format(&checker->report, "and %zu more\n", checker->count - MAX_FINDINGS);
    lm_put_byte(&checker->report, 0);
    ok = ok && lm_buffer_ok(&checker->report, status);
    if (!ok) lm_buffer_free(&checker->report);
    *report = checker->report.data;
    return lm_result(ok, status);
}
