#include "schema/schema.h"

#include "part/ordered.h"

static atomic_uint_fast64_t last_serial;

static bool copy_columns(lm_schema *schema, const lm_draft *draft, lamina_status *status) {
    lamina_column *declared = NULL;
    schema->width = draft->columns.count;
    if (!LM_ARENA_NEW(&schema->arena, schema->columns, schema->width, status) ||
        !LM_ARENA_NEW(&schema->arena, declared, schema->width, status) ||
        !lm_layout_create(schema->width, &schema->layout, status)) {
        return false;
    }
    for (size_t i = 0; i < schema->width; i++) {
        lm_column *column = &schema->columns[i];
        *column = draft->columns.items[i];
        if (!lm_column_keep(column, &schema->arena, status)) return false;
        declared[i] = column->declared;
        if (column->declared.automatic) schema->automatic = column;
        schema->layout->columns[i] = (lm_stored_column){column->declared.id, column->declared.type};
        schema->definition.key_count += column->key_position > 0;
        schema->definition.partition_count += column->partitions;
    }
    schema->definition.columns = declared;
    schema->definition.column_count = schema->width;
    schema->first_partition = schema->width - schema->definition.partition_count;
    return true;
}

static bool list_key_and_partitions(lm_schema *schema, lamina_status *status) {
    lamina_definition *definition = &schema->definition;
    const char **key = NULL;
    const char **partition_by = NULL;
    if (!LM_ARENA_NEW(&schema->arena, key, definition->key_count, status) ||
        !LM_ARENA_NEW(&schema->arena, schema->key_columns, definition->key_count, status) ||
        !LM_ARENA_NEW(&schema->arena, schema->key_ids, definition->key_count, status) ||
        !LM_ARENA_NEW(&schema->arena, partition_by, definition->partition_count, status)) {
        return false;
    }
    for (size_t i = 0; i < schema->width; i++) {
        const lm_column *column = &schema->columns[i];
        if (i >= schema->first_partition) partition_by[i - schema->first_partition] = column->declared.name;
        if (column->key_position == 0) continue;
        size_t at = column->key_position - 1;
        if (at >= definition->key_count || key[at] != NULL) {
            return lm_fail(status, LAMINA_CORRUPT, "the key of table '%s' is damaged", definition->name);
        }
        key[at] = column->declared.name;
        schema->key_columns[at] = i;
        schema->key_ids[at] = column->declared.id;
    }
    definition->key = key;
    definition->partition_by = partition_by;
    return true;
}

static bool copy_properties(lm_schema *schema, const lm_draft *draft, lamina_status *status) {
    lamina_property *properties = NULL;
    if (!LM_ARENA_NEW(&schema->arena, properties, draft->properties.count, status)) return false;
    for (size_t i = 0; i < draft->properties.count; i++) {
        properties[i] = draft->properties.items[i];
        if (!lm_arena_keep_text(&schema->arena, &properties[i].name, status) ||
            !lm_arena_keep_text(&schema->arena, &properties[i].value, status)) {
            return false;
        }
    }
    schema->definition.properties = properties;
    schema->definition.property_count = draft->properties.count;
    return true;
}

static void add_rest_of_key(const lm_schema *schema, lm_index *index) {
    for (size_t i = 0; i < schema->definition.key_count; i++) {
        size_t at = 0;
        while (at < index->width && index->columns[at] != schema->key_columns[i]) at++;
        if (at == index->width) index->columns[index->width++] = schema->key_columns[i];
    }
}

static bool copy_index(lm_schema *schema, const lm_index_draft *draft, lm_index *index, lamina_index *shown,
                       lamina_status *status) {
    uint32_t *ids = NULL;
    const char **names = NULL;
    if (!LM_ARENA_NEW(&schema->arena, ids, draft->count, status)) return false;
    if (!LM_ARENA_NEW(&schema->arena, names, draft->count, status)) return false;
    if (!LM_ARENA_NEW(&schema->arena, index->columns, draft->count + schema->definition.key_count, status))
        return false;
    for (; index->width < draft->count; index->width++) {
        const lm_column *column = lm_schema_column(schema, draft->column_ids[index->width]);
        if (column == NULL) return lm_fail(status, LAMINA_CORRUPT, "index '%s' is damaged", draft->name);
        ids[index->width] = column->declared.id;
        names[index->width] = column->declared.name;
        index->columns[index->width] = (size_t)(column - schema->columns);
    }
    if (!draft->unique) add_rest_of_key(schema, index);
    index->declared = (lm_index_draft){draft->name, ids, draft->count, draft->unique};
    if (!lm_arena_keep_text(&schema->arena, &index->declared.name, status)) return false;
    *shown = (lamina_index){index->declared.name, names, draft->count, draft->unique};
    return lm_index_sign(index, schema->columns, &schema->arena, status);
}

static bool copy_indexes(lm_schema *schema, const lm_draft *draft, lamina_status *status) {
    lamina_definition *definition = &schema->definition;
    lamina_index *shown = NULL;
    schema->primary = (lm_index){.declared = {NULL, schema->key_ids, definition->key_count, true},
                                 .columns = schema->key_columns,
                                 .width = definition->key_count};
    if (!lm_index_sign(&schema->primary, schema->columns, &schema->arena, status)) return false;
    if (!LM_ARENA_NEW(&schema->arena, schema->indexes, draft->indexes.count, status)) return false;
    if (!LM_ARENA_NEW(&schema->arena, shown, draft->indexes.count, status)) return false;
    for (size_t i = 0; i < draft->indexes.count; i++) {
        if (!copy_index(schema, &draft->indexes.items[i], &schema->indexes[i], &shown[i], status))
            return false;
    }
    definition->indexes = shown;
    definition->index_count = draft->indexes.count;
    return true;
}

static bool copy_check(lm_schema *schema, lm_row_check *check, lamina_row_check *shown,
                       lamina_status *status) {
    uint32_t *ids = NULL;
    const char **names = NULL;
    if (!LM_ARENA_NEW(&schema->arena, ids, check->count, status)) return false;
    if (!LM_ARENA_NEW(&schema->arena, names, check->count, status)) return false;
    for (size_t i = 0; i < check->count; i++) {
        const lm_column *column = lm_schema_column(schema, check->column_ids[i]);
        if (column == NULL) return lm_fail(status, LAMINA_CORRUPT, "check '%s' is damaged", check->name);
        ids[i] = column->declared.id;
        names[i] = column->declared.name;
    }
    check->column_ids = ids;
    if (!lm_arena_keep_text(&schema->arena, &check->name, status)) return false;
    if (!lm_arena_keep_text(&schema->arena, &check->text, status)) return false;
    if (!lm_arena_keep(&schema->arena, &check->program, status)) return false;
    *shown = (lamina_row_check){check->name,        names, check->count, check->text, check->program.data,
                                check->program.size};
    return true;
}

static bool copy_checks(lm_schema *schema, const lm_draft *draft, lamina_status *status) {
    lamina_row_check *shown = NULL;
    if (!LM_ARENA_NEW(&schema->arena, schema->checks, draft->checks.count, status)) return false;
    if (!LM_ARENA_NEW(&schema->arena, shown, draft->checks.count, status)) return false;
    for (size_t i = 0; i < draft->checks.count; i++) {
        schema->checks[i] = draft->checks.items[i];
        if (!copy_check(schema, &schema->checks[i], &shown[i], status)) return false;
    }
    schema->definition.checks = shown;
    schema->definition.check_count = draft->checks.count;
    return true;
}

bool lm_schema_build(const lm_draft *draft, lm_schema **schema, lamina_status *status) {
    lm_schema *built = NULL;
    *schema = NULL;
    if (!LM_NEW(built, 1, status)) return false;
    atomic_init(&built->references, 1);
    built->serial = atomic_fetch_add(&last_serial, 1) + 1;
    built->definition.name = draft->name;
    built->definition.view = draft->view;
    built->definition.versioned_on_time = draft->versioned_on_time;
    built->next_column_id = draft->next_column_id;
    built->dropped = draft->dropped;
    if (!lm_arena_keep_text(&built->arena, &built->definition.name, status) ||
        !lm_arena_keep_text(&built->arena, &built->definition.view, status) ||
        !copy_columns(built, draft, status) || !copy_checks(built, draft, status) ||
        !list_key_and_partitions(built, status) || !copy_properties(built, draft, status) ||
        !copy_indexes(built, draft, status)) {
        lm_schema_release(built);
        return false;
    }
    *schema = built;
    return true;
}

lm_schema *lm_schema_hold(lm_schema *schema) {
    if (schema != NULL) lm_reference(&schema->references);
    return schema;
}

void lm_schema_release(lm_schema *schema) {
    if (schema == NULL || !lm_unreference(&schema->references)) return;
    lm_layout_release(schema->layout);
    lm_arena_free(&schema->arena);
    free(schema);
}

const lm_column *lm_schema_column(const lm_schema *schema, uint32_t id) {
    size_t index = 0;
    return lm_layout_has(schema->layout, id, id - 1, &index) ? &schema->columns[index] : NULL;
}

const char *lm_schema_property(const lm_schema *schema, const char *name) {
    for (size_t i = 0; i < schema->definition.property_count; i++) {
        const lamina_property *property = &schema->definition.properties[i];
        if (strcmp(property->name, name) == 0) return property->value;
    }
    return NULL;
}

bool lm_schema_has_index(const lm_schema *schema, const lm_index_draft *index, bool by_name) {
    for (size_t i = 0; i < schema->definition.index_count; i++) {
        const lm_index_draft *other = &schema->indexes[i].declared;
        if (lm_indexes_agree(other, index) && (!by_name || lm_text_equal(other->name, index->name)))
            return true;
    }
    return false;
}

bool lm_schema_has_unique_index(const lm_schema *schema) {
    for (size_t i = 0; i < schema->definition.index_count; i++) {
        if (schema->indexes[i].declared.unique) return true;
    }
    return false;
}

bool lm_schema_has_check(const lm_schema *schema, const lm_row_check *check) {
    for (size_t i = 0; i < schema->definition.check_count; i++) {
        const lm_row_check *own = &schema->checks[i];
        if (strcmp(own->name, check->name) != 0) continue;
        return lm_bytes_equal(own->program, check->program) && own->count == check->count &&
               memcmp(own->column_ids, check->column_ids, own->count * sizeof *own->column_ids) == 0;
    }
    return false;
}

bool lm_schema_names_policy(const lm_schema *schema, const char *property) {
    const char *name = lm_schema_property(schema, property);
    return name != NULL && name[0] != '\0' && strcmp(name, "none") != 0;
}

const char *lm_schema_name_at(const lm_schema *schema, size_t index) {
    if (index < schema->width) return schema->columns[index].declared.name;
    return index == schema->width + LM_ROW_ID_COLUMN ? LM_ROW_ID_NAME : LM_VERSION_ID_NAME;
}

lamina_type lm_schema_type_at(const lm_schema *schema, size_t index) {
    if (index < schema->width) return schema->columns[index].declared.type;
    bool is_time = index == schema->width + LM_VERSION_ID_COLUMN && schema->definition.versioned_on_time;
    return (lamina_type){.kind = is_time ? LAMINA_TIMESTAMP : LAMINA_BIGINT};
}

static bool find_among(const lm_schema *schema, size_t count, const char *name, size_t *index,
                       lamina_status *status) {
    if (name == NULL) return lm_fail(status, LAMINA_INVALID, "the name of a column is missing");
    for (*index = 0; *index < count; ++*index) {
        if (lm_name_equal(lm_schema_name_at(schema, *index), name)) return true;
    }
    return lm_fail(status, LAMINA_INVALID, "table '%s' has no column '%s'", schema->definition.name, name);
}

bool lm_schema_find(const lm_schema *schema, const char *name, size_t *index, lamina_status *status) {
    return find_among(schema, schema->width, name, index, status);
}

bool lm_schema_find_readable(const lm_schema *schema, const char *name, size_t *index,
                             lamina_status *status) {
    return find_among(schema, schema->width + LM_HIDDEN_COLUMNS, name, index, status);
}

bool lm_schema_reads(const lm_schema *schema, const lm_layout *layout) {
    for (size_t i = 0; i < layout->count; i++) {
        const lm_column *column = lm_schema_column(schema, layout->columns[i].id);
        if (column != NULL && !lm_column_reads(column, layout->columns[i].type)) return false;
    }
    return true;
}

static bool is_integer(lamina_type type) {
    return type.kind == LAMINA_INT || type.kind == LAMINA_BIGINT;
}

static bool encodes_alike(const lm_column *left, const lm_column *right) {
    const lamina_type one = left->declared.type;
    const lamina_type other = right->declared.type;
    return left->declared.id == right->declared.id &&
           (lm_type_equal(one, other) || (is_integer(one) && is_integer(other)));
}

bool lm_schemas_keyed_alike(const lm_schema *left, const lm_schema *right) {
    if (left == right) return true;
    const lamina_definition *definition = &left->definition;
    bool alike = definition->key_count == right->definition.key_count &&
                 definition->partition_count == right->definition.partition_count;
    for (size_t i = 0; alike && i < definition->key_count; i++)
        alike = encodes_alike(&left->columns[left->key_columns[i]], &right->columns[right->key_columns[i]]);
    for (size_t i = 0; alike && i < definition->partition_count; i++) {
        alike = encodes_alike(&left->columns[left->first_partition + i],
                              &right->columns[right->first_partition + i]);
    }
    return alike;
}

void lm_describe_key(lm_buffer *text, const lm_schema *schema, lm_bytes key) {
    lm_parser parser = {.rest = key};
    for (size_t i = 0; i < schema->definition.key_count; i++) {
        const lamina_column *column = &schema->columns[schema->key_columns[i]].declared;
        char description[LM_DESCRIPTION_SIZE];
        lamina_value value;
        lm_take_key_value(&parser, column->type, &value);
        lm_put_format(text, "%s%s = %s", i == 0 ? "" : ", ", column->name,
                      lm_value_describe(&value, description));
    }
}
