/* A schema as it is stored. Numbers are varints, and each list comes after its count.
 *   schema    name, flags (1 byte), next column id, columns, properties, and where flagged indexes, checks,
 * view column    id, name, flags (1 byte), position in the key, earlier types, type, default, comment, and
 * the filler if it is flagged property  name, value index     name, unique (1 byte), ids of its columns check
 * name, text, program (sized), ids of its columns */
#include "schema/schema.h"

enum { ON_TIME = 1, DROPPED = 2, HAS_INDEXES = 4, HAS_CHECKS = 8, IS_VIEW = 16 };
/* A build of format 1 ignores INFERRED, and reads every value as well without it. */
enum {
    NOT_NULL = 1,
    PARTITIONS = 2,
    INFERRED = 4,
    HAS_FILLER = 8,
    DEFAULT_NOW = 16,
    AUTOMATIC = 32,
    JSON = 64
};

static void put_column(lm_buffer *buffer, const lm_column *column) {
    const lamina_column *declared = &column->declared;
    bool has_filler = !lm_value_identical(&column->filler, &declared->default_value);
    int later_flags = (has_filler ? HAS_FILLER : 0) | (declared->default_now ? DEFAULT_NOW : 0) |
                      (declared->automatic ? AUTOMATIC : 0) | (declared->json ? JSON : 0);
    if (later_flags != 0) lm_buffer_need_format(buffer, 2);
    lm_put_varint(buffer, declared->id);
    lm_put_text(buffer, declared->name);
    lm_put_byte(buffer, (declared->not_null ? NOT_NULL : 0) | (column->partitions ? PARTITIONS : 0) |
                            (declared->inferred ? INFERRED : 0) | later_flags);
    lm_put_varint(buffer, column->key_position);
    lm_put_varint(buffer, column->earlier_count);
    for (size_t i = 0; i < column->earlier_count; i++) lm_put_type(buffer, column->earlier_types[i]);
    lm_put_type(buffer, declared->type);
    lm_put_values(buffer, &declared->default_value, 1);
    lm_put_text(buffer, declared->comment);
    if (has_filler) lm_put_values(buffer, &column->filler, 1);
}

static void put_indexes(lm_buffer *buffer, const lm_schema *schema) {
    lm_buffer_need_format(buffer, 2);
    lm_put_varint(buffer, schema->definition.index_count);
    for (size_t i = 0; i < schema->definition.index_count; i++) {
        const lm_index_draft *index = &schema->indexes[i].declared;
        lm_put_text(buffer, index->name);
        lm_put_byte(buffer, index->unique);
        lm_put_varint(buffer, index->count);
        for (size_t column = 0; column < index->count; column++)
            lm_put_varint(buffer, index->column_ids[column]);
    }
}

static void put_checks(lm_buffer *buffer, const lm_schema *schema) {
    lm_put_varint(buffer, schema->definition.check_count);
    for (size_t i = 0; i < schema->definition.check_count; i++) {
        const lm_row_check *check = &schema->checks[i];
        lm_put_text(buffer, check->name);
        lm_put_text(buffer, check->text);
        lm_put_sized(buffer, check->program);
        lm_put_varint(buffer, check->count);
        for (size_t column = 0; column < check->count; column++)
            lm_put_varint(buffer, check->column_ids[column]);
    }
}

void lm_put_schema(lm_buffer *buffer, const lm_schema *schema) {
    const lamina_definition *definition = &schema->definition;
    /* A format 1 build would take the property for a user's own, and commit without asking. */
    if (lm_schema_names_policy(schema, LM_COMMIT_POLICY)) lm_buffer_need_format(buffer, 2);
    lm_put_text(buffer, definition->name);
    lm_put_byte(buffer, (definition->versioned_on_time ? ON_TIME : 0) | (schema->dropped ? DROPPED : 0) |
                            (definition->index_count > 0 ? HAS_INDEXES : 0) |
                            (definition->check_count > 0 ? HAS_CHECKS : 0) |
                            (definition->view != NULL ? IS_VIEW : 0));
    lm_put_varint(buffer, schema->next_column_id);
    lm_put_varint(buffer, schema->width);
    for (size_t i = 0; i < schema->width; i++) put_column(buffer, &schema->columns[i]);
    lm_put_varint(buffer, definition->property_count);
    for (size_t i = 0; i < definition->property_count; i++) {
        lm_put_text(buffer, definition->properties[i].name);
        lm_put_text(buffer, definition->properties[i].value);
    }
    if (definition->index_count > 0) put_indexes(buffer, schema);
    if (definition->check_count > 0) put_checks(buffer, schema);
    if (definition->view != NULL) lm_put_text(buffer, definition->view);
    if (definition->check_count > 0 || definition->view != NULL) lm_buffer_need_format(buffer, 2);
}

static const char *take_required_text(lm_parser *parser) {
    const char *text = lm_take_text(parser);
    if (text == NULL) parser->failed = true;
    return text;
}

static bool take_column(lm_parser *parser, lm_draft *draft, lamina_status *status) {
    lm_column column = {.declared.id = (uint32_t)lm_take_varint(parser)};
    column.declared.name = take_required_text(parser);
    uint8_t flags = lm_take_byte(parser);
    column.declared.not_null = (flags & NOT_NULL) != 0;
    column.declared.inferred = (flags & INFERRED) != 0;
    column.declared.default_now = (flags & DEFAULT_NOW) != 0;
    column.declared.automatic = (flags & AUTOMATIC) != 0;
    column.declared.json = (flags & JSON) != 0;
    column.partitions = (flags & PARTITIONS) != 0;
    column.key_position = lm_take_varint(parser);
    column.earlier_count = lm_take_count(parser);
    lamina_type *types = NULL;
    if (!LM_ARENA_NEW(&draft->arena, types, column.earlier_count, status)) return false;
    for (size_t i = 0; i < column.earlier_count; i++) types[i] = lm_take_type(parser);
    column.earlier_types = types;
    column.declared.type = lm_take_type(parser);
    column.declared.default_value = lm_take_value(parser, column.declared.type);
    column.declared.comment = lm_take_text(parser);
    column.filler = (flags & HAS_FILLER) != 0 ? lm_take_value(parser, column.declared.type)
                                              : column.declared.default_value;
    if (!lm_column_suits_its_type(&column.declared)) parser->failed = true;
    return LM_PUSH(&draft->columns, column, status);
}

static bool take_index(lm_parser *parser, lm_draft *draft, lamina_status *status) {
    lm_index_draft index = {.name = take_required_text(parser)};
    index.unique = lm_take_byte(parser) != 0;
    index.count = lm_take_count(parser);
    if (index.count == 0) parser->failed = true;
    uint32_t *ids = NULL;
    if (!LM_ARENA_NEW(&draft->arena, ids, index.count, status)) return false;
    for (size_t i = 0; i < index.count; i++) ids[i] = (uint32_t)lm_take_varint(parser);
    index.column_ids = ids;
    if (draft->indexes.count == LAMINA_MAX_INDEXES) parser->failed = true;
    return LM_PUSH(&draft->indexes, index, status);
}

static bool take_check(lm_parser *parser, lm_draft *draft, lamina_status *status) {
    lm_row_check check = {.name = take_required_text(parser)};
    check.text = take_required_text(parser);
    check.program = lm_take_sized(parser);
    check.count = lm_take_count(parser);
    uint32_t *ids = NULL;
    if (!LM_ARENA_NEW(&draft->arena, ids, check.count, status)) return false;
    for (size_t i = 0; i < check.count; i++) ids[i] = (uint32_t)lm_take_varint(parser);
    check.column_ids = ids;
    if (draft->checks.count == LAMINA_MAX_CHECKS) parser->failed = true;
    return LM_PUSH(&draft->checks, check, status);
}

bool lm_schema_parse(lm_bytes record, lm_schema **schema, lamina_status *status) {
    lm_parser parser = {.rest = record};
    lm_draft draft = {.name = take_required_text(&parser)};
    uint8_t flags = lm_take_byte(&parser);
    draft.versioned_on_time = (flags & ON_TIME) != 0;
    draft.dropped = (flags & DROPPED) != 0;
    draft.next_column_id = (uint32_t)lm_take_varint(&parser);

    bool ok = true;
    for (size_t left = lm_take_count(&parser); ok && left > 0; left--)
        ok = take_column(&parser, &draft, status);
    for (size_t left = lm_take_count(&parser); ok && left > 0; left--) {
        lamina_property property = {.name = take_required_text(&parser)};
        property.value = take_required_text(&parser);
        ok = LM_PUSH(&draft.properties, property, status);
    }
    for (size_t left = (flags & HAS_INDEXES) != 0 ? lm_take_count(&parser) : 0; ok && left > 0; left--)
        ok = take_index(&parser, &draft, status);
    for (size_t left = (flags & HAS_CHECKS) != 0 ? lm_take_count(&parser) : 0; ok && left > 0; left--)
        ok = take_check(&parser, &draft, status);
    if ((flags & IS_VIEW) != 0) draft.view = take_required_text(&parser);
    ok = ok && lm_parser_done(&parser, "the schema of a table", status) &&
         lm_schema_build(&draft, schema, status);
    lm_draft_free(&draft);
    return ok;
}
