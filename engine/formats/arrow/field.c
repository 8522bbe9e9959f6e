/* The types and shapes of Arrow arrays. value.c reads what is in them. */
#include "formats/arrow/field.h"

#include "base/ascii.h"

enum { MOST_NESTED = 4 };

/* A format that ends in a colon is followed by parameters. Every zone counts from UTC. */
static const struct {
    const char *format;
    lm_arrow_layout layout;
    int32_t size;
    int32_t scale;
} plain_types[] = {
    {"n", LM_ARROW_NULL, 0, 0},     {"b", LM_ARROW_BOOLEAN, 1, 0},  {"c", LM_ARROW_SIGNED, 1, 0},
    {"s", LM_ARROW_SIGNED, 2, 0},   {"i", LM_ARROW_SIGNED, 4, 0},   {"l", LM_ARROW_SIGNED, 8, 0},
    {"C", LM_ARROW_UNSIGNED, 1, 0}, {"S", LM_ARROW_UNSIGNED, 2, 0}, {"I", LM_ARROW_UNSIGNED, 4, 0},
    {"L", LM_ARROW_UNSIGNED, 8, 0}, {"e", LM_ARROW_REAL, 2, 0},     {"f", LM_ARROW_REAL, 4, 0},
    {"g", LM_ARROW_REAL, 8, 0},     {"u", LM_ARROW_OFFSETS, 4, 0},  {"U", LM_ARROW_OFFSETS, 8, 0},
    {"z", LM_ARROW_OFFSETS, 4, 0},  {"Z", LM_ARROW_OFFSETS, 8, 0},  {"vu", LM_ARROW_VIEWS, 16, 0},
    {"vz", LM_ARROW_VIEWS, 16, 0},  {"tdD", LM_ARROW_DAYS, 4, 0},   {"tdm", LM_ARROW_TICKS, 8, 3},
    {"tss:", LM_ARROW_TICKS, 8, 0}, {"tsm:", LM_ARROW_TICKS, 8, 3}, {"tsu:", LM_ARROW_TICKS, 8, 6},
    {"tsn:", LM_ARROW_TICKS, 8, 9},
};

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool refuse_type(const char *format, lamina_status *status) {
    static const char *const names[][2] = {
        {"tt", "time of day"}, {"tD", "duration"}, {"ti", "interval"}, {"+l", "list"}, {"+L", "list"},
        {"+v", "list"},        {"+w", "list"},     {"+s", "struct"},   {"+m", "map"},  {"+u", "union"}};
    char shown[LM_DESCRIPTION_SIZE];
    const char *name = lm_text_describe(lm_bytes_of(format), shown);
    for (size_t i = 0; i < LM_LENGTH(names); i++) {
        if (starts_with(format, names[i][0])) name = names[i][1];
    }
    return lm_fail(status, LAMINA_INVALID, "no column can hold the Arrow type %s; convert it or leave it out",
                   name);
}

/* "precision,scale", perhaps with ",bits". */
static bool parse_decimal(lm_arrow_field *field, lm_bytes text) {
    int precision = 0;
    int scale = 0;
    int bits = 128;
    if (!lm_accept_number(&text, 1, 2, &precision) || !lm_accept(&text, ',')) return false;
    bool negative = lm_accept(&text, '-');
    if (!lm_accept_number(&text, 1, 3, &scale)) return false;
    if (lm_accept(&text, ',') && !lm_accept_number(&text, 1, 3, &bits)) return false;
    *field =
        (lm_arrow_field){.layout = LM_ARROW_DECIMAL, .size = bits / 8, .scale = negative ? -scale : scale};
    return text.size == 0 && (bits == 32 || bits == 64 || bits == 128 || bits == 256);
}

static bool parse_fixed_bytes(lm_arrow_field *field, lm_bytes text) {
    field->layout = LM_ARROW_FIXED_BYTES;
    return lm_accept_number(&text, 1, 9, &field->size) && text.size == 0;
}

static bool parse_format(lm_arrow_field *field, const char *format) {
    if (starts_with(format, "d:")) return parse_decimal(field, lm_bytes_of(format + 2));
    if (starts_with(format, "w:")) return parse_fixed_bytes(field, lm_bytes_of(format + 2));
    for (size_t i = 0; i < LM_LENGTH(plain_types); i++) {
        const char *known = plain_types[i].format;
        if (strchr(known, ':') != NULL ? !starts_with(format, known) : strcmp(format, known) != 0) continue;
        *field = (lm_arrow_field){
            .layout = plain_types[i].layout, .size = plain_types[i].size, .scale = plain_types[i].scale};
        return true;
    }
    return false;
}

static bool parse(lm_arrow_field *field, const struct ArrowSchema *schema, unsigned depth, lm_arena *arena,
                  lamina_status *status) {
    if (depth > MOST_NESTED) return lm_arrow_malformed("its encodings are nested too deeply", status);
    bool has_runs = strcmp(schema->format, "+r") == 0 && schema->n_children == 2;
    if (!has_runs && schema->dictionary == NULL)
        return parse_format(field, schema->format) || refuse_type(schema->format, status);

    field->layout = has_runs ? LM_ARROW_RUNS : LM_ARROW_DICTIONARY;
    if (!LM_ARENA_NEW(arena, field->keys, 1, status) || !LM_ARENA_NEW(arena, field->values, 1, status))
        return false;
    if (!parse_format(field->keys, has_runs ? schema->children[0]->format : schema->format) ||
        (field->keys->layout != LM_ARROW_SIGNED && field->keys->layout != LM_ARROW_UNSIGNED)) {
        return lm_arrow_malformed("its indices are not integers", status);
    }
    return parse(field->values, has_runs ? schema->children[1] : schema->dictionary, depth + 1, arena,
                 status);
}

bool lm_arrow_field_parse(lm_arrow_field *field, const struct ArrowSchema *schema, lm_arena *arena,
                          lamina_status *status) {
    return parse(field, schema, 0, arena, status);
}

static bool has_buffers(const lm_arrow_field *field, const struct ArrowArray *array) {
    bool has_text = field->layout == LM_ARROW_OFFSETS || field->layout == LM_ARROW_VIEWS;
    return array->n_buffers >= (has_text ? 3 : 2) &&
           (array->buffers[1] != NULL || array->length == 0 || field->size == 0);
}

bool lm_arrow_field_bind(lm_arrow_field *field, const struct ArrowArray *array, int64_t length,
                         lamina_status *status) {
    if (array == NULL || array->offset < 0 || array->length < length)
        return lm_arrow_malformed("an array is missing or too short", status);
    field->array = array;
    switch (field->layout) {
    case LM_ARROW_NULL:
        return true;
    case LM_ARROW_DICTIONARY:
        return lm_arrow_field_bind(field->keys, array, length, status) &&
               lm_arrow_field_bind(field->values, array->dictionary, 0, status);
    case LM_ARROW_RUNS:
        if (array->n_children != 2) return lm_arrow_malformed("runs lack their ends or values", status);
        return lm_arrow_field_bind(field->keys, array->children[0], 0, status) &&
               lm_arrow_field_bind(field->values, array->children[1], array->children[0]->length, status);
    default:
        return has_buffers(field, array) || lm_arrow_malformed("an array lacks a buffer", status);
    }
}
