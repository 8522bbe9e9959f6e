/* A feed of changes as an Arrow stream. */
#include "base/memory.h"
#include "lamina_history.h"
#include "lamina_private.h"
#include "read/batch.h"

#include <stdio.h>

enum { OPERATION, VERSION, TIME, ROW_ID, MESSAGE, ADDED_COLUMNS };

typedef struct {
    lamina_feed *feed;
    lamina_txn *owned_txn;
    const lamina_change *half_given; /* An update whose second row is still to come. */
    size_t table_width;
    bool has_messages;
    lamina_column *columns;
    lamina_value *row;
    char added_names[ADDED_COLUMNS][LAMINA_TEXT_SIZE];
} changes;

static void close_changes(void *context) {
    changes *self = context;
    lamina_feed_close(self->feed);
    lamina_txn_close(self->owned_txn);
    free(self->columns);
    free(self->row);
    free(self);
}

static const char *operation_name(const lamina_change *change, bool second_half) {
    if (change->kind != LAMINA_OP_UPDATE) return lamina_operation_name(change->kind);
    return second_half ? "update_after" : "update_before";
}

static lamina_code next_row(void *context, const lamina_value **row, lamina_status *status) {
    changes *self = context;
    const lamina_change *change = self->half_given;
    bool second_half = change != NULL;
    *row = NULL;
    if (!second_half && lamina_feed_next(self->feed, &change, status) != LAMINA_OK) return status->code;
    if (change == NULL) return LAMINA_OK;
    second_half = second_half || change->before == NULL;
    self->half_given = change->kind == LAMINA_OP_UPDATE && !second_half ? change : NULL;

    const lamina_value *values = second_half || change->before == NULL ? change->after : change->before;
    for (size_t i = 0; i < self->table_width; i++)
        self->row[i] = values == NULL ? (lamina_value){0} : values[i];
    const char *operation = operation_name(change, second_half);
    lamina_value *added = self->row + self->table_width;
    added[OPERATION] = lamina_string(operation, strlen(operation));
    added[VERSION] = lamina_bigint((int64_t)change->version);
    added[TIME] = (lamina_value){.type.kind = LAMINA_TIMESTAMP, .integer = change->time};
    if (change->version == 0) added[VERSION] = added[TIME] = (lamina_value){0}; /* It is not committed. */
    added[ROW_ID] = lamina_bigint((int64_t)change->row_id);
    const char *message = NULL;
    if (self->has_messages && lamina_feed_message(self->feed, &message, status) != LAMINA_OK)
        return status->code;
    added[MESSAGE] = message == NULL ? (lamina_value){0} : lamina_string(message, strlen(message));
    *row = self->row;
    return LAMINA_OK;
}

static bool describe_columns(changes *self, const lamina_table *table, lamina_status *status) {
    static const lamina_column added[ADDED_COLUMNS] = {
        [OPERATION] = {.name = "_op", .type.kind = LAMINA_STRING},
        [VERSION] = {.name = "_version", .type.kind = LAMINA_BIGINT},
        [TIME] = {.name = "_time", .type.kind = LAMINA_TIMESTAMP},
        [ROW_ID] = {.name = "_row_id", .type.kind = LAMINA_BIGINT},
        [MESSAGE] = {.name = "_message", .type.kind = LAMINA_STRING}};
    const lamina_definition *definition = lamina_table_definition(table);
    size_t width = self->table_width = definition->column_count;
    if (!LM_NEW(self->columns, width + ADDED_COLUMNS, status) ||
        !LM_NEW(self->row, width + ADDED_COLUMNS, status)) {
        return false;
    }
    for (size_t i = 0; i < width; i++) {
        const lamina_column *column = &definition->columns[i];
        self->columns[i] = (lamina_column){.name = column->name, .type = column->type};
    }
    /* A column of the table keeps its name, and the added one takes a number. */
    for (size_t i = 0; i < ADDED_COLUMNS; i++) {
        char *name = self->added_names[i];
        size_t place = 0;
        lamina_status ignored;
        snprintf(name, LAMINA_TEXT_SIZE, "%s", added[i].name);
        for (int number = 2; lamina_table_column(table, name, &place, &ignored) == LAMINA_OK; number++)
            snprintf(name, LAMINA_TEXT_SIZE, "%s_%d", added[i].name, number);
        self->columns[width + i] = (lamina_column){.name = name, .type = added[i].type};
    }
    return true;
}

lamina_code lamina_feed_stream(lamina_table *table, const lamina_feed_options *options, bool has_messages,
                               struct ArrowArrayStream *stream, lamina_status *status) {
    changes *self = NULL;
    *stream = (struct ArrowArrayStream){0};
    if (!LM_NEW(self, 1, status)) return status->code;
    self->has_messages = has_messages;
    if (lamina_feed_select(table, options, &self->feed, status) == LAMINA_OK &&
        describe_columns(self, table, status)) {
        const lamina_row_source source = {self->columns, self->table_width + MESSAGE + has_messages, next_row,
                                          close_changes, self};
        if (lamina_rows_arrow(&source, stream, status) == LAMINA_OK) {
            self->owned_txn = options->has_own_writes ? NULL : lamina_table_txn(table);
            return LAMINA_OK;
        }
    }
    close_changes(self);
    return status->code;
}
