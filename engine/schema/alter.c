#include "schema/alter.h"

#include "base/clock.h"
#include "base/json.h"

/* `holder` is the column that may have the name already. */
static bool check_column_name(const lm_draft *draft, const char *name, const lm_column *holder,
                              lamina_status *status) {
    if (!lm_check_name(name, "column", status)) return false;
    if (lm_name_equal(name, LM_ROW_ID_NAME) || lm_name_equal(name, LM_VERSION_ID_NAME)) {
        return lm_fail(status, LAMINA_INVALID, "'%s' is the name of a hidden column", name);
    }
    const lm_column *named = lm_draft_named(draft, name);
    return named == NULL || named == holder ||
           lm_fail(status, LAMINA_EXISTS, "there is already a column '%s'", named->declared.name);
}

static bool check_traits(const lamina_column *column, lamina_status *status) {
    if (lm_column_suits_its_type(column)) return true;
    const char *rule = column->automatic ? "only an int or a bigint can be automatic"
                       : column->default_now
                           ? "only a date, a timestamp or a string can be the time by default"
                           : "json is stored as a string";
    return lm_fail(status, LAMINA_INVALID, "column '%s': %s", column->name, rule);
}

/* Gives the declared default the column's type. */
static bool settle_default(lm_draft *draft, lamina_column *column, lamina_status *status) {
    lamina_value *value = &column->default_value;
    if (lm_is_absent(value)) *value = (lamina_value){0};
    if (!check_traits(column, status)) return false;
    if (!lm_is_null(value) && (column->automatic || column->default_now)) {
        return lm_fail(status, LAMINA_INVALID, "column '%s' takes %s, so it can have no other default",
                       column->name, column->automatic ? "a number by itself" : "the time");
    }
    char *room = NULL;
    if (!LM_ARENA_NEW(&draft->arena, room, LAMINA_WIDE_BYTES, status)) return false;
    bool fits = lm_value_convert(value, column->type, value, room, status) &&
                (!column->json || lm_is_null(value) || lm_json_verify(lm_value_bytes(value), status));
    return fits || lm_fail_in(status, "the default of column '%s'", column->name);
}

static bool add_column(lm_draft *draft, const lamina_column *declared, lamina_status *status) {
    if (!check_column_name(draft, declared->name, NULL, status)) return false;
    if (!lm_type_valid(declared->type)) {
        return lm_fail(status, LAMINA_INVALID, "column '%s' has no valid type", declared->name);
    }
    lm_column column = {.declared = *declared};
    if (!settle_default(draft, &column.declared, status)) return false;
    if (!lm_check_note(declared->comment, "comment", status)) {
        return lm_fail_in(status, "column '%s'", declared->name);
    }
    column.filler = column.declared.default_value;
    if (declared->default_now) {
        char *text = NULL;
        if (!LM_ARENA_NEW(&draft->arena, text, LAMINA_TEXT_SIZE, status)) return false;
        column.filler = lm_column_now(&column, lm_clock_now(), text);
    }
    column.declared.not_null |= declared->automatic;
    column.declared.id = draft->next_column_id++;
    return lm_draft_add(draft, &column, status);
}

static bool find_column(const lm_draft *draft, const char *name, lm_column **column, lamina_status *status) {
    if (!lm_check_name(name, "column", status)) return false;
    *column = lm_draft_named(draft, name);
    return *column != NULL || lm_fail(status, LAMINA_INVALID, "there is no column '%s'", name);
}

static bool set_property(lm_draft *draft, const char *name, const char *value, lamina_status *status) {
    if (!lm_check_name(name, "property", status)) return false;
    if (value == NULL) return lm_fail(status, LAMINA_INVALID, "property '%s' has no value", name);
    return (lm_check_note(value, "value", status) || lm_fail_in(status, "property '%s'", name)) &&
           lm_draft_set(draft, name, value, status);
}

/* TABLE_COLUMN_..._index, or as much of that as a name can hold. */
static bool name_index(lm_draft *draft, lm_index_draft *index, lamina_status *status) {
    static const char ENDING[] = "_index";
    lm_buffer name = {0};
    for (size_t i = 0; i <= index->count; i++) {
        const char *word =
            i == 0 ? draft->name : lm_draft_column(draft, index->column_ids[i - 1])->declared.name;
        if (name.size + strlen(word) + sizeof ENDING <= LAMINA_MAX_NAME_BYTES)
            lm_put_format(&name, "%s%s", name.size == 0 ? "" : "_", word);
    }
    lm_put(&name, ENDING, sizeof ENDING);
    index->name = name.data;
    bool ok = lm_buffer_ok(&name, status) && lm_arena_keep_text(&draft->arena, &index->name, status);
    lm_buffer_free(&name);
    return ok;
}

static bool add_index(lm_draft *draft, const lamina_index *declared, lamina_status *status) {
    uint32_t *ids = NULL;
    if (declared->name != NULL && !lm_check_name(declared->name, "index", status)) return false;
    if (declared->column_count == 0) return lm_fail(status, LAMINA_INVALID, "an index needs a column");
    if (!LM_ARENA_NEW(&draft->arena, ids, declared->column_count, status)) return false;
    for (size_t i = 0; i < declared->column_count; i++) {
        lm_column *column = NULL;
        if (!find_column(draft, declared->columns[i], &column, status)) return false;
        ids[i] = column->declared.id;
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (ids[earlier] == ids[i])
                return lm_fail(status, LAMINA_INVALID, "an index names column '%s' twice",
                               column->declared.name);
        }
    }
    lm_index_draft index = {declared->name, ids, declared->column_count, declared->unique};
    if (index.name == NULL && !name_index(draft, &index, status)) return false;
    if (lm_draft_index(draft, index.name) != NULL)
        return lm_fail(status, LAMINA_EXISTS, "there is already an index '%s'", index.name);
    return lm_draft_add_index(draft, index, status);
}

static bool drop_index(lm_draft *draft, const char *name, lamina_status *status) {
    if (!lm_check_name(name, "index", status)) return false;
    lm_index_draft *index = lm_draft_index(draft, name);
    if (index == NULL) return lm_fail(status, LAMINA_NOT_FOUND, "there is no index '%s'", name);
    lm_draft_remove_index(draft, index);
    return true;
}

static bool define_indexes(lm_draft *draft, const lamina_definition *definition, lamina_status *status) {
    for (size_t i = 0; i < definition->index_count; i++) {
        if (add_index(draft, &definition->indexes[i], status)) continue;
        if (status->code == LAMINA_EXISTS) status->code = LAMINA_INVALID; /* The definition repeats a name. */
        return false;
    }
    return true;
}

static lm_row_check *check_named(const lm_draft *draft, const char *name) {
    for (size_t i = 0; i < draft->checks.count; i++) {
        if (lm_name_equal(draft->checks.items[i].name, name)) return &draft->checks.items[i];
    }
    return NULL;
}

static bool add_check(lm_draft *draft, const lamina_row_check *declared, lamina_status *status) {
    if (!lm_check_name(declared->name, "check", status)) return false;
    if (check_named(draft, declared->name) != NULL)
        return lm_fail(status, LAMINA_EXISTS, "there is already a check '%s'", declared->name);
    if (draft->checks.count == LAMINA_MAX_CHECKS)
        return lm_fail(status, LAMINA_LIMIT, "a table may have %d checks", LAMINA_MAX_CHECKS);
    if (declared->text == NULL || declared->program_size == 0)
        return lm_fail(status, LAMINA_INVALID, "check '%s' has no test", declared->name);
    if (!lm_check_note(declared->text, "check", status)) return false;
    uint32_t *ids = NULL;
    if (!LM_ARENA_NEW(&draft->arena, ids, declared->column_count, status)) return false;
    for (size_t i = 0; i < declared->column_count; i++) {
        lm_column *column = NULL;
        if (!find_column(draft, declared->columns[i], &column, status)) return false;
        ids[i] = column->declared.id;
    }
    const lm_row_check check = {declared->name,
                                ids,
                                declared->column_count,
                                declared->text,
                                {declared->program, declared->program_size}};
    return LM_PUSH(&draft->checks, check, status);
}

static bool drop_check(lm_draft *draft, const char *name, lamina_status *status) {
    if (!lm_check_name(name, "check", status)) return false;
    lm_row_check *check = check_named(draft, name);
    if (check == NULL) return lm_fail(status, LAMINA_NOT_FOUND, "there is no check '%s'", name);
    const lm_row_check *end = draft->checks.items + --draft->checks.count;
    memmove(check, check + 1, (size_t)(end - check) * sizeof *check);
    return true;
}

/* The program of a check is made for the types of its columns. */
static bool refuse_if_checked(const lm_draft *draft, const lm_column *column, const char *change,
                              lamina_status *status) {
    for (size_t i = 0; i < draft->checks.count; i++) {
        const lm_row_check *check = &draft->checks.items[i];
        for (size_t at = 0; at < check->count; at++) {
            if (check->column_ids[at] != column->declared.id) continue;
            return lm_fail(status, LAMINA_INVALID, "column '%s' cannot %s while the check '%s' reads it",
                           column->declared.name, change, check->name);
        }
    }
    return true;
}

static bool check_roles(const lm_draft *draft, lamina_status *status) {
    size_t automatic = 0;
    for (size_t i = 0; i < draft->columns.count; i++) {
        const lm_column *column = &draft->columns.items[i];
        const char *name = column->declared.name;
        automatic += column->declared.automatic;
        if (automatic > 1) return lm_fail(status, LAMINA_INVALID, "'%s' is a second automatic column", name);
        if (column->declared.automatic && column->partitions)
            return lm_fail(status, LAMINA_INVALID, "partition column '%s' cannot be automatic", name);
        if (column->declared.json && (column->key_position > 0 || column->partitions))
            return lm_fail(status, LAMINA_INVALID, "json column '%s' cannot be a key or a partition", name);
    }
    return true;
}

static bool is_same_column(const lm_column *left, const lm_column *right) {
    return lm_name_equal(left->declared.name, right->declared.name) &&
           lm_type_equal(left->declared.type, right->declared.type) &&
           left->declared.json == right->declared.json;
}

/* A column that the table had before stays the same one, so that its history reads on. */
static void inherit_columns(lm_draft *draft, const lm_schema *former) {
    for (size_t i = 0; i < draft->columns.count; i++) {
        lm_column *column = &draft->columns.items[i];
        const lm_column *old = former->columns;
        const lm_column *end = old + former->width;
        while (old < end && !is_same_column(old, column)) old++;
        if (old == end) continue;
        lm_column heir = *old;
        heir.declared = column->declared;
        heir.declared.id = old->declared.id;
        heir.key_position = column->key_position;
        heir.partitions = column->partitions;
        *column = heir;
    }
}

static bool define_columns(lm_draft *draft, const lamina_definition *definition, lamina_status *status) {
    if (definition->column_count == 0) return lm_fail(status, LAMINA_INVALID, "it needs at least one column");
    for (size_t i = 0; i < definition->column_count; i++) {
        if (add_column(draft, &definition->columns[i], status)) continue;
        if (status->code == LAMINA_EXISTS) status->code = LAMINA_INVALID; /* The definition repeats a name. */
        return false;
    }
    return true;
}

static bool define_key(lm_draft *draft, const lamina_definition *definition, lamina_status *status) {
    for (size_t i = 0; i < definition->key_count; i++) {
        lm_column *column = NULL;
        if (!find_column(draft, definition->key[i], &column, status)) return lm_fail_in(status, "its key");
        if (column->key_position > 0) {
            return lm_fail(status, LAMINA_INVALID, "its key names column '%s' twice", column->declared.name);
        }
        column->key_position = i + 1;
        column->declared.not_null = true;
    }
    return true;
}

static bool define_partitions(lm_draft *draft, const lamina_definition *definition, lamina_status *status) {
    for (size_t i = 0; i < definition->partition_count; i++) {
        lm_column *column = NULL;
        if (!find_column(draft, definition->partition_by[i], &column, status)) {
            return lm_fail_in(status, "its partitioning");
        }
        if (column->partitions) {
            return lm_fail(status, LAMINA_INVALID, "it is partitioned by '%s' twice", column->declared.name);
        }
        lm_column moved = *column;
        moved.partitions = true;
        lm_draft_remove(draft, column);
        if (!LM_PUSH(&draft->columns, moved, status)) return false;
    }
    return true;
}

bool lm_schema_define(const lamina_definition *definition, const lm_schema *former, lm_schema **schema,
                      lamina_status *status) {
    if (!lm_check_name(definition->name, "table", status)) return false;
    lm_draft draft = {.name = former == NULL ? definition->name : former->definition.name,
                      .next_column_id = former == NULL ? 1 : former->next_column_id,
                      .versioned_on_time = definition->versioned_on_time,
                      .view = definition->view};
    bool ok = lm_check_note(definition->view, "view", status) && define_columns(&draft, definition, status) &&
              define_key(&draft, definition, status) && define_partitions(&draft, definition, status) &&
              check_roles(&draft, status);
    if (ok && former != NULL) inherit_columns(&draft, former);
    ok = ok && define_indexes(&draft, definition, status);
    for (size_t i = 0; ok && i < definition->check_count; i++) {
        ok = add_check(&draft, &definition->checks[i], status);
        if (!ok && status->code == LAMINA_EXISTS) status->code = LAMINA_INVALID;
    }
    for (size_t i = 0; ok && i < definition->property_count; i++) {
        ok = set_property(&draft, definition->properties[i].name, definition->properties[i].value, status);
    }
    ok = ok && lm_schema_build(&draft, schema, status);
    lm_draft_free(&draft);
    return ok || lm_fail_in(status, "table '%s'", definition->name);
}

static bool change_type(lm_draft *draft, lm_column *column, lamina_type type, lamina_status *status) {
    const char *name = column->declared.name;
    lamina_type present = column->declared.type;
    if (!lm_type_valid(type))
        return lm_fail(status, LAMINA_INVALID, "column '%s' is given no valid type", name);
    if (column->declared.json)
        return lm_fail(status, LAMINA_INVALID, "json column '%s' cannot change its type", name);
    if (lm_type_equal(present, type)) return true;
    lamina_column changed = column->declared;
    changed.type = type;
    if (!check_traits(&changed, status)) return false;
    if (!refuse_if_checked(draft, column, "change its type", status)) return false;
    if (column->partitions) {
        return lm_fail(status, LAMINA_INVALID, "partition column '%s' cannot change its type", name);
    }
    if (column->key_position > 0 && (present.kind != LAMINA_INT || type.kind != LAMINA_BIGINT)) {
        return lm_fail(status, LAMINA_INVALID, "key column '%s' can only change from int to bigint", name);
    }
    return (lm_type_check_widens(present, type, status) || lm_fail_in(status, "column '%s'", name)) &&
           lm_column_widen(column, type, &draft->arena, status);
}

static bool drop_column(lm_draft *draft, lm_column *column, lamina_status *status) {
    if (column->key_position > 0 || column->partitions) {
        return lm_fail(status, LAMINA_INVALID, "%s column '%s' cannot be dropped",
                       column->partitions ? "partition" : "key", column->declared.name);
    }
    for (size_t i = 0; i < draft->indexes.count; i++) {
        const lm_index_draft *index = &draft->indexes.items[i];
        for (size_t at = 0; at < index->count; at++) {
            if (index->column_ids[at] != column->declared.id) continue;
            return lm_fail(status, LAMINA_INVALID, "column '%s' cannot be dropped before its index '%s'",
                           column->declared.name, index->name);
        }
    }
    if (!refuse_if_checked(draft, column, "be dropped", status)) return false;
    lm_draft_remove(draft, column);
    return true;
}

static bool change_not_null(lm_column *column, bool not_null, lamina_status *status) {
    if (!not_null && (column->key_position > 0 || column->declared.automatic)) {
        return lm_fail(status, LAMINA_INVALID, "%s column '%s' is always NOT NULL",
                       column->key_position > 0 ? "key" : "automatic", column->declared.name);
    }
    column->declared.not_null = not_null;
    return true;
}

static bool alter_column(lm_draft *draft, const lamina_alteration *alteration, lamina_status *status) {
    lm_column *column = NULL;
    if (!find_column(draft, alteration->name, &column, status)) return false;
    switch (alteration->kind) {
    case LAMINA_OP_RENAME:
        if (!check_column_name(draft, alteration->text, column, status)) return false;
        column->declared.name = alteration->text;
        return true;
    case LAMINA_OP_CHANGE_TYPE:
        return change_type(draft, column, alteration->type, status);
    case LAMINA_OP_CHANGE_COMMENT:
        column->declared.comment = alteration->text;
        return lm_check_note(alteration->text, "comment", status);
    case LAMINA_OP_CHANGE_DEFAULT:
        column->declared.default_value = alteration->column.default_value;
        column->declared.default_now = alteration->column.default_now;
        return settle_default(draft, &column->declared, status);
    case LAMINA_OP_CHANGE_NOT_NULL:
        return change_not_null(column, alteration->column.not_null, status);
    default:
        return drop_column(draft, column, status);
    }
}

static bool check_addable(const lamina_column *column, bool has_rows, lamina_status *status) {
    bool has_default = !lm_is_null(&column->default_value) && !lm_is_absent(&column->default_value);
    if (column->automatic)
        return lm_fail(status, LAMINA_INVALID, "automatic column '%s' has to be made with its table",
                       column->name);
    return !has_rows || !column->not_null || has_default || column->default_now ||
           lm_fail(status, LAMINA_CONSTRAINT, "NOT NULL column '%s' needs a default for the rows that exist",
                   column->name);
}

static bool alter(lm_draft *draft, const lamina_alteration *alteration, bool has_rows,
                  lamina_status *status) {
    switch (alteration->kind) {
    case LAMINA_OP_ADD:
        return add_column(draft, &alteration->column, status) &&
               check_addable(&alteration->column, has_rows, status);
    case LAMINA_OP_RENAME:
    case LAMINA_OP_CHANGE_TYPE:
    case LAMINA_OP_CHANGE_COMMENT:
    case LAMINA_OP_CHANGE_DEFAULT:
    case LAMINA_OP_CHANGE_NOT_NULL:
    case LAMINA_OP_DROP:
        return alter_column(draft, alteration, status);
    case LAMINA_OP_SET:
        return set_property(draft, alteration->name, alteration->text, status);
    case LAMINA_OP_RESET:
        return lm_check_name(alteration->name, "property", status) &&
               lm_draft_set(draft, alteration->name, NULL, status);
    case LAMINA_OP_CREATE_INDEX:
        return add_index(draft, &alteration->index, status);
    case LAMINA_OP_DROP_INDEX:
        return drop_index(draft, alteration->name, status);
    case LAMINA_OP_ADD_CHECK:
        return add_check(draft, &alteration->check, status);
    case LAMINA_OP_DROP_CHECK:
        return drop_check(draft, alteration->name, status);
    case LAMINA_OP_RENAME_TABLE:
        draft->name = alteration->text;
        return lm_check_name(alteration->text, "table", status);
    case LAMINA_OP_DROP_TABLE:
        draft->dropped = true;
        return true;
    default:
        return lm_fail(status, LAMINA_INVALID, "'%s' is not an alteration",
                       lamina_operation_name(alteration->kind));
    }
}

bool lm_schema_alter(const lm_schema *schema, const lamina_alteration *alterations, size_t count,
                     bool has_rows, lm_schema **altered, lamina_status *status) {
    lm_draft draft;
    bool ok = lm_draft_start(&draft, schema, status);
    for (size_t i = 0; ok && i < count; i++) ok = alter(&draft, &alterations[i], has_rows, status);
    if (ok && draft.columns.count == 0) {
        ok = lm_fail(status, LAMINA_INVALID, "its last column '%s' cannot be dropped",
                     alterations[count - 1].name);
    }
    ok = ok && lm_schema_build(&draft, altered, status);
    lm_draft_free(&draft);
    return ok || lm_fail_in(status, "table '%s'", schema->definition.name);
}

bool lm_schema_restore(const lm_schema *schema, const lm_schema *past, lm_schema **restored,
                       lamina_status *status) {
    lm_draft draft;
    bool ok = lm_draft_start(&draft, schema, status);
    draft.dropped = false;
    draft.view = past->definition.view;
    ok = ok && lm_draft_take_checks(&draft, past, status);
    draft.columns.count = 0;
    for (size_t i = 0; ok && i < past->width; i++) ok = LM_PUSH(&draft.columns, past->columns[i], status);
    draft.indexes.count = 0;
    for (size_t i = 0; ok && i < past->definition.index_count; i++)
        ok = LM_PUSH(&draft.indexes, past->indexes[i].declared, status);
    ok = ok && lm_schema_build(&draft, restored, status);
    lm_draft_free(&draft);
    return ok;
}
