/* Editing a draft, which schema/schema.h declares. */
#include "schema/schema.h"

bool lm_draft_start(lm_draft *draft, const lm_schema *schema, lamina_status *status) {
    const lamina_definition *definition = &schema->definition;
    *draft = (lm_draft){.name = definition->name,
                        .view = definition->view,
                        .next_column_id = schema->next_column_id,
                        .versioned_on_time = definition->versioned_on_time,
                        .dropped = schema->dropped};
    for (size_t i = 0; i < schema->width; i++) {
        if (!LM_PUSH(&draft->columns, schema->columns[i], status)) return false;
    }
    for (size_t i = 0; i < definition->property_count; i++) {
        if (!LM_PUSH(&draft->properties, definition->properties[i], status)) return false;
    }
    for (size_t i = 0; i < definition->index_count; i++) {
        if (!LM_PUSH(&draft->indexes, schema->indexes[i].declared, status)) return false;
    }
    return lm_draft_take_checks(draft, schema, status);
}

bool lm_draft_take_checks(lm_draft *draft, const lm_schema *schema, lamina_status *status) {
    draft->checks.count = 0;
    for (size_t i = 0; i < schema->definition.check_count; i++) {
        if (!LM_PUSH(&draft->checks, schema->checks[i], status)) return false;
    }
    return true;
}

void lm_draft_free(lm_draft *draft) {
    free(draft->checks.items);
    free(draft->columns.items);
    free(draft->properties.items);
    free(draft->indexes.items);
    lm_arena_free(&draft->arena);
    *draft = (lm_draft){0};
}

lm_column *lm_draft_named(const lm_draft *draft, const char *name) {
    for (size_t i = 0; i < draft->columns.count; i++) {
        if (lm_name_equal(draft->columns.items[i].declared.name, name)) return &draft->columns.items[i];
    }
    return NULL;
}

lm_column *lm_draft_column(const lm_draft *draft, uint32_t id) {
    for (size_t i = 0; i < draft->columns.count; i++) {
        if (draft->columns.items[i].declared.id == id) return &draft->columns.items[i];
    }
    return NULL;
}

bool lm_draft_add(lm_draft *draft, const lm_column *column, lamina_status *status) {
    if (draft->columns.count == LAMINA_MAX_COLUMNS) {
        return lm_fail(status, LAMINA_LIMIT, "a table may have %d columns", LAMINA_MAX_COLUMNS);
    }
    if (!LM_RESERVE(&draft->columns, 1, status)) return false;
    lm_column *columns = draft->columns.items;
    size_t at = draft->columns.count++;
    for (; at > 0 && columns[at - 1].partitions; at--) columns[at] = columns[at - 1];
    columns[at] = *column;
    return true;
}

void lm_draft_remove(lm_draft *draft, lm_column *column) {
    const lm_column *end = draft->columns.items + --draft->columns.count;
    memmove(column, column + 1, (size_t)(end - column) * sizeof *column);
}

lm_index_draft *lm_draft_index(const lm_draft *draft, const char *name) {
    for (size_t i = 0; i < draft->indexes.count; i++) {
        if (lm_name_equal(draft->indexes.items[i].name, name)) return &draft->indexes.items[i];
    }
    return NULL;
}

bool lm_draft_add_index(lm_draft *draft, lm_index_draft index, lamina_status *status) {
    if (draft->indexes.count == LAMINA_MAX_INDEXES)
        return lm_fail(status, LAMINA_LIMIT, "a table may have %d indexes", LAMINA_MAX_INDEXES);
    return LM_PUSH(&draft->indexes, index, status);
}

void lm_draft_remove_index(lm_draft *draft, lm_index_draft *index) {
    const lm_index_draft *end = draft->indexes.items + --draft->indexes.count;
    memmove(index, index + 1, (size_t)(end - index) * sizeof *index);
}

/* Properties are kept in the order of their names. */
bool lm_draft_set(lm_draft *draft, const char *name, const char *value, lamina_status *status) {
    if (!LM_RESERVE(&draft->properties, 1, status)) return false;
    lamina_property *properties = draft->properties.items;
    size_t *count = &draft->properties.count;
    size_t at = 0;
    while (at < *count && strcmp(properties[at].name, name) < 0) at++;
    if (at < *count && strcmp(properties[at].name, name) == 0) {
        memmove(&properties[at], &properties[at + 1], (--*count - at) * sizeof *properties);
    }
    if (value == NULL) return true;
    if (*count == LAMINA_MAX_PROPERTIES) {
        return lm_fail(status, LAMINA_LIMIT, "a table may have %d properties", LAMINA_MAX_PROPERTIES);
    }
    memmove(&properties[at + 1], &properties[at], ((*count)++ - at) * sizeof *properties);
    properties[at] = (lamina_property){name, value};
    return true;
}
