#include "schema/operations.h"

const char *lamina_operation_name(lamina_operation_kind kind) {
    static const char *const names[] = {
        [LAMINA_OP_ADD] = "add",
        [LAMINA_OP_RENAME] = "rename",
        [LAMINA_OP_CHANGE_TYPE] = "change_type",
        [LAMINA_OP_CHANGE_COMMENT] = "change_comment",
        [LAMINA_OP_DROP] = "drop",
        [LAMINA_OP_INSERT] = "insert",
        [LAMINA_OP_UPDATE] = "update",
        [LAMINA_OP_DELETE] = "delete",
        [LAMINA_OP_SET] = "set",
        [LAMINA_OP_RESET] = "reset",
        [LAMINA_OP_CREATE_TABLE] = "create_table",
        [LAMINA_OP_RENAME_TABLE] = "rename_table",
        [LAMINA_OP_DROP_TABLE] = "drop_table",
        [LAMINA_OP_OVERWRITE] = "overwrite",
        [LAMINA_OP_RESTORE] = "restore",
        [LAMINA_OP_REVERT] = "revert",
        [LAMINA_OP_CREATE_INDEX] = "create_index",
        [LAMINA_OP_DROP_INDEX] = "drop_index",
        [LAMINA_OP_CHANGE_DEFAULT] = "change_default",
        [LAMINA_OP_CHANGE_NOT_NULL] = "change_not_null",
        [LAMINA_OP_ADD_CHECK] = "add_check",
        [LAMINA_OP_DROP_CHECK] = "drop_check",
        [LAMINA_OP_REPLACE_TABLE] = "replace_table",
        [LAMINA_OP_ERASE] = "erase",
    };
    return (size_t)kind < LM_LENGTH(names) ? names[kind] : "unknown";
}

bool lm_operations_add(lm_operations *operations, lamina_operation_kind kind, lamina_status *status) {
    return LM_PUSH(operations, (lamina_operation){.kind = kind}, status);
}

static bool add_on(lm_operations *operations, lamina_operation_kind kind, const lm_column *column,
                   lamina_status *status) {
    const lamina_operation operation = {kind, column->declared.id, column->declared.name};
    return LM_PUSH(operations, operation, status);
}

static bool compare_column(const lm_column *before, const lm_column *after, lm_operations *operations,
                           lamina_status *status) {
    if (after == NULL) return add_on(operations, LAMINA_OP_DROP, before, status);
    return (lm_text_equal(before->declared.name, after->declared.name) ||
            add_on(operations, LAMINA_OP_RENAME, before, status)) &&
           (lm_column_same_types(before, after) ||
            add_on(operations, LAMINA_OP_CHANGE_TYPE, before, status)) &&
           (lm_text_equal(before->declared.comment, after->declared.comment) ||
            add_on(operations, LAMINA_OP_CHANGE_COMMENT, before, status)) &&
           (lm_column_same_default(before, after) ||
            add_on(operations, LAMINA_OP_CHANGE_DEFAULT, before, status)) &&
           (before->declared.not_null == after->declared.not_null ||
            add_on(operations, LAMINA_OP_CHANGE_NOT_NULL, before, status));
}

static bool compare_columns(const lm_schema *before, const lm_schema *after, lm_operations *operations,
                            lamina_status *status) {
    for (size_t i = 0; i < before->width; i++) {
        const lm_column *column = &before->columns[i];
        if (!compare_column(column, lm_schema_column(after, column->declared.id), operations, status))
            return false;
    }
    for (size_t i = 0; i < after->width; i++) {
        const lm_column *column = &after->columns[i];
        if (lm_schema_column(before, column->declared.id) != NULL) continue;
        if (!add_on(operations, LAMINA_OP_ADD, column, status)) return false;
    }
    return true;
}

static bool compare_properties(const lm_schema *before, const lm_schema *after, lm_operations *operations,
                               lamina_status *status) {
    bool set = false;
    bool reset = false;
    for (size_t i = 0; !set && i < after->definition.property_count; i++) {
        const lamina_property *property = &after->definition.properties[i];
        set = !lm_text_equal(lm_schema_property(before, property->name), property->value);
    }
    for (size_t i = 0; !reset && i < before->definition.property_count; i++) {
        reset = lm_schema_property(after, before->definition.properties[i].name) == NULL;
    }
    return (!set || lm_operations_add(operations, LAMINA_OP_SET, status)) &&
           (!reset || lm_operations_add(operations, LAMINA_OP_RESET, status));
}

/* Adds the operation if `one` has an index that `other` lacks. */
static bool compare_indexes(const lm_schema *one, const lm_schema *other, lamina_operation_kind kind,
                            lm_operations *operations, lamina_status *status) {
    for (size_t i = 0; i < one->definition.index_count; i++) {
        if (!lm_schema_has_index(other, &one->indexes[i].declared, true))
            return lm_operations_add(operations, kind, status);
    }
    return true;
}

static bool compare_checks(const lm_schema *one, const lm_schema *other, lamina_operation_kind kind,
                           lm_operations *operations, lamina_status *status) {
    for (size_t i = 0; i < one->definition.check_count; i++) {
        if (!lm_schema_has_check(other, &one->checks[i])) return lm_operations_add(operations, kind, status);
    }
    return true;
}

bool lm_operations_between(const lm_schema *before, const lm_schema *after, lm_operations *operations,
                           lamina_status *status) {
    if (before == after) return true;
    if (after->dropped) {
        return before == NULL || before->dropped ||
               lm_operations_add(operations, LAMINA_OP_DROP_TABLE, status);
    }
    if (before == NULL || before->dropped)
        return lm_operations_add(operations, LAMINA_OP_CREATE_TABLE, status);
    return (lm_text_equal(before->definition.name, after->definition.name) ||
            lm_operations_add(operations, LAMINA_OP_RENAME_TABLE, status)) &&
           compare_columns(before, after, operations, status) &&
           compare_indexes(before, after, LAMINA_OP_DROP_INDEX, operations, status) &&
           compare_indexes(after, before, LAMINA_OP_CREATE_INDEX, operations, status) &&
           compare_checks(before, after, LAMINA_OP_DROP_CHECK, operations, status) &&
           compare_checks(after, before, LAMINA_OP_ADD_CHECK, operations, status) &&
           compare_properties(before, after, operations, status);
}
