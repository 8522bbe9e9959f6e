#include "context.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool lq_fail(lamina_status *status, lamina_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    status->code = code;
    vsnprintf(status->message, sizeof status->message, format, arguments);
    va_end(arguments);
    return false;
}

bool lq_reserve(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity) return true;
    void *memory = NULL;
    memcpy(&memory, items, sizeof memory);
    memory = reallocarray(memory, needed * 2, item_size);
    if (memory == NULL) return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = needed * 2;
    return true;
}
