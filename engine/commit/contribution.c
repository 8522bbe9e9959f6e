#include "commit/contribution.h"

bool lm_contribution_plan(lm_contribution *contribution, lm_write_set *writes, lm_catalog *catalog,
                          lamina_status *status) {
    lm_table_summary tip = {0};
    contribution->writes = writes;
    if (writes->table != NULL) {
        contribution->table = writes->table;
        tip = lm_table_tip(catalog, writes->table);
        contribution->tip_schema = lm_table_schema(catalog, writes->table, tip.version);
    } else if (lm_table_create(writes->id, &contribution->created, status)) {
        contribution->table = contribution->created;
    } else {
        return false;
    }
    lm_table_commit *record = &contribution->record;
    record->commit = writes->counts;
    record->rows = tip.rows + writes->counts.inserted - writes->counts.deleted;
    record->next_row_id = contribution->table->next_row_id + writes->now.new_rows;
    /* Replacing no rows needs no new generation. */
    contribution->starts_generation = writes->table == NULL || (writes->now.replaces && tip.rows > 0);
    return lm_rebase(writes, contribution->tip_schema, tip.version, &contribution->rebased, status) &&
           lm_operations_between(contribution->tip_schema, contribution->rebased.schema, &record->operations,
                                 status) &&
           lm_write_set_row_operations(writes, &record->operations, status);
}

static bool number_part(const lm_contribution *self, const lm_part *own, lm_numbering numbering,
                        lm_part **numbered, lamina_status *status) {
    lm_descriptor descriptor = own->descriptor;
    /* A part that was written elsewhere has been given its place among the provisional ids already. */
    if (descriptor.numbering.version != 0)
        numbering.first_row_id = lm_number_row(numbering, descriptor.numbering.first_row_id);
    descriptor.numbering = numbering;
    if (!LM_NEW(descriptor.layouts, descriptor.layout_count, status)) return false;
    bool ok = true;
    for (size_t i = 0; ok && i < descriptor.layout_count; i++) {
        ok = lm_rebased_layout(&self->rebased, own->descriptor.layouts[i], &descriptor.layouts[i], status);
    }
    ok = ok && lm_part_open(own->env, &descriptor, numbered, status);
    for (size_t i = 0; i < descriptor.layout_count; i++) lm_layout_release(descriptor.layouts[i]);
    free(descriptor.layouts);
    return ok;
}

static bool put_parts(lm_contribution *self, const lm_view *view, const lm_view *own, lm_numbering numbering,
                      lm_store_batch *batch, lamina_status *status) {
    lm_source *numbered = NULL;
    if (!LM_NEW(numbered, own->count, status)) return false;
    bool ok = true;
    for (size_t i = 0; ok && i < own->count; i++) {
        ok = number_part(self, own->sources[i].part, numbering, &numbered[i].part, status);
        if (ok) lm_part_enlist(numbered[i].part, self->table->id, self->generation, batch);
    }
    ok = ok && lm_view_edit(view, NULL, numbered, own->count, &self->view, status);
    for (size_t i = 0; i < own->count; i++) lm_source_release(numbered[i]);
    free(numbered);
    return ok;
}

static bool put_entry(lm_contribution *self, const lm_entry *own, lm_numbering numbering, lm_buffer *record,
                      lm_store_batch *batch, lamina_status *status) {
    lm_address address = {numbering.version, lm_number_row(numbering, own->sort_key.address.row_id)};
    lm_entry draft = {.sort_key = {own->sort_key.partition, address},
                      .killed_version = own->killed_version,
                      .key = own->key,
                      .values = own->values};
    lm_entry *entry = NULL;
    bool ok =
        (own->layout == NULL || lm_rebased_layout(&self->rebased, own->layout, &draft.layout, status)) &&
        lm_entry_copy(&draft, &entry, status);
    if (ok) {
        lm_tail_append(self->entries, entry);
        lm_buffer_clear(record);
        lm_put_entry(record, entry);
        lm_store_batch_put(batch, lm_entry_key(entry, self->table->id, self->generation), record);
    }
    lm_entry_release(entry);
    lm_layout_release(draft.layout);
    return ok;
}

static bool put_tail(lm_contribution *self, lm_view *view, const lm_tail *own, lm_numbering numbering,
                     lm_store_batch *batch, lamina_status *status) {
    uint32_t count = lm_tail_count(own);
    lm_buffer record = {0};
    bool ok =
        lm_tail_create(count, &self->entries, status) && lm_view_make_room(view, count, &self->view, status);
    for (uint32_t i = 0; ok && i < count; i++) {
        ok = put_entry(self, lm_tail_entry(own, i), numbering, &record, batch, status);
    }
    lm_buffer_free(&record);
    return ok;
}

static bool put_rows(lm_contribution *self, lm_catalog *catalog, uint64_t version, lm_store_batch *batch,
                     lamina_status *status) {
    const lm_view *own = self->writes->now.view;
    const lm_numbering numbering = {version, self->table->next_row_id};
    lm_generation generation = {.start = version, .view = lm_view_empty()};
    if (self->starts_generation) {
        lm_store_batch_put_bytes(batch, LM_KEY(LM_KEY_GENERATION, self->table->id, version), lm_bytes_of(""));
    } else if (own->count == 0) {
        return true;
    } else if (!lm_table_generation(catalog, self->table, version, &generation, status)) {
        return false;
    }
    self->generation = generation.start;
    bool ok = true;
    if (own->count == 0) {
        self->view = lm_view_empty();
    } else if (own->sources[0].part != NULL) {
        ok = put_parts(self, generation.view, own, numbering, batch, status);
    } else {
        ok = put_tail(self, generation.view, own->sources[0].tail, numbering, batch, status);
    }
    lm_view_release(generation.view); /* The catalog still holds it. */
    return ok;
}

static bool make_room(lm_catalog *catalog, lm_table *table, lamina_status *status) {
    lm_catalog_lock(catalog);
    bool ok = LM_RESERVE(&table->schemas, 1, status) && LM_RESERVE(&table->generations, 1, status) &&
              LM_RESERVE(&table->loaded, 1, status);
    lm_catalog_unlock(catalog);
    return ok;
}

bool lm_contribution_put(lm_contribution *contribution, lm_catalog *catalog, lm_moment moment,
                         const char *message, lm_store_batch *batch, lamina_status *status) {
    lm_table_commit *record = &contribution->record;
    const lm_schema *schema = contribution->rebased.schema;
    record->commit.version = moment.version;
    record->commit.time = moment.time;
    record->message = message;
    lm_table_commit_put(batch, contribution->table->id, record);
    if (schema != contribution->tip_schema)
        lm_schema_put(batch, contribution->table->id, moment.version, schema);
    return put_rows(contribution, catalog, moment.version, batch, status) &&
           make_room(catalog, contribution->table, status);
}

static void show_rows(lm_contribution *self) {
    lm_table *table = self->table;
    if (self->starts_generation) {
        if (table->generations.count > 0)
            table->generations.items[table->generations.count - 1].end = self->generation;
        table->generations.items[table->generations.count++] = (lm_generation){.start = self->generation};
        table->loaded.items[table->loaded.count++] = self->generation;
    }
    if (self->view == NULL) return;
    if (self->entries != NULL) lm_tail_append_all(lm_view_last_tail(self->view), self->entries);
    lm_generation *generation = &table->generations.items[table->generations.count - 1];
    lm_view *replaced = generation->view;
    generation->view = self->view;
    self->view = replaced;
    /* The chunks now belong to the numbered parts. */
    lm_view_set_pending(self->writes->now.view, false);
}

void lm_contribution_show(lm_contribution *contribution, lm_catalog *catalog) {
    lm_table *table = contribution->table;
    const lm_table_commit *record = &contribution->record;
    lm_schema *schema = contribution->rebased.schema;
    if (contribution->created != NULL) lm_catalog_add_table(catalog, table);
    contribution->created = NULL;
    contribution->writes->table = table;
    if (schema != contribution->tip_schema) {
        lm_catalog_add_schema(catalog, table,
                              (lm_schema_version){record->commit.version, lm_schema_hold(schema)});
    }
    show_rows(contribution);
    memmove(&table->recent[1], &table->recent[0], sizeof table->recent - sizeof table->recent[0]);
    table->recent[0] = lm_table_summarise(record);
    table->next_row_id = record->next_row_id;
}

void lm_contribution_free(lm_contribution *contribution) {
    lm_table_free(contribution->created);
    lm_rebased_free(&contribution->rebased);
    free(contribution->record.operations.items);
    lm_view_release(contribution->view);
    lm_tail_release(contribution->entries);
    *contribution = (lm_contribution){0};
}
