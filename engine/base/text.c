/* Values as text, for reading back and for messages. */
#include "base/date.h"
#include "base/real.h"
#include "base/value.h"

#include <stdio.h>

size_t lamina_value_text(const lamina_value *value, char text[LAMINA_TEXT_SIZE]) {
    switch (value->type.kind) {
    case LAMINA_BOOLEAN:
        return (size_t)snprintf(text, LAMINA_TEXT_SIZE, "%s", value->integer != 0 ? "true" : "false");
    case LAMINA_INT:
    case LAMINA_BIGINT:
        return lm_decimal_text(value->integer, 0, text);
    case LAMINA_DECIMAL:
        if (!lm_type_valid(value->type)) break;
        if (lm_type_is_wide(value->type) && value->size != LAMINA_WIDE_BYTES) break;
        return lm_wide_text(lm_value_units(value), value->type.scale, text);
    case LAMINA_FLOAT:
    case LAMINA_DOUBLE:
        return lm_real_text(value->real, value->type.kind, text);
    case LAMINA_DATE:
        return lm_date_text(value->integer, text);
    case LAMINA_TIMESTAMP:
        return lm_timestamp_text(value->integer, text);
    default:
        break;
    }
    text[0] = '\0';
    return 0;
}

const char *lm_value_describe(const lamina_value *value, char text[LM_DESCRIPTION_SIZE]) {
    if (lm_type_is_text(value->type)) return lm_text_describe(lm_value_bytes(value), text);
    if (lamina_value_text(value, text) == 0) snprintf(text, LM_DESCRIPTION_SIZE, "NULL");
    return text;
}
