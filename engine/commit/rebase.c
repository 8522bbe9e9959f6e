#include "commit/rebase.h"

#include <inttypes.h>

typedef struct {
    const lm_write_set *writes;
    const lm_schema *base;
    const lm_schema *mine;
    const lm_schema *tip;
    uint64_t tip_version;
    lm_draft draft;
    uint32_t *new_ids;
} rebase;

static bool refuse(const rebase *self, const lm_column *column, uint64_t version, const char *what,
                   lamina_status *status) {
    return lm_fail(status, LAMINA_SCHEMA_CONFLICT, "table '%s', column '%s': version %" PRIu64 " %s",
                   self->tip->definition.name, column->declared.name, version, what);
}

static bool refuse_over(const rebase *self, const lm_column *column, const char *what,
                        lamina_status *status) {
    return refuse(self, column, lm_write_set_culprit(self->writes, column->declared.id, self->tip_version),
                  what, status);
}

/* The wider of the two types wins. If it is mine, my steps beyond theirs join the chain. */
static bool merge_types(rebase *self, const lm_column *mine, lm_column *merged, lamina_status *status) {
    if (lm_column_reads(merged, mine->declared.type)) return true;
    if (!lm_column_reads(mine, merged->declared.type)) {
        return refuse_over(self, mine, "changed it to another type, and neither widens to the other", status);
    }
    for (size_t step = 0; step <= mine->earlier_count; step++) {
        lamina_type type = step < mine->earlier_count ? mine->earlier_types[step] : mine->declared.type;
        if (lm_type_equal(merged->declared.type, type) || !lm_type_widens(merged->declared.type, type))
            continue;
        if (!lm_column_widen(merged, type, &self->draft.arena, status)) return false;
    }
    return true;
}

static bool merge_column(rebase *self, const lm_column *base, lamina_status *status) {
    const lm_column *mine = lm_schema_column(self->mine, base->declared.id);
    bool renamed = mine != NULL && !lm_text_equal(mine->declared.name, base->declared.name);
    bool commented = mine != NULL && !lm_text_equal(mine->declared.comment, base->declared.comment);
    bool retyped = mine != NULL && !lm_column_same_types(mine, base);
    if (mine != NULL && !renamed && !commented && !retyped && self->tip != self->base) return true;

    lm_column *merged = lm_draft_column(&self->draft, base->declared.id);
    if (merged == NULL) return refuse_over(self, base, "dropped it, so it does not exist", status);
    if (mine == NULL) {
        lm_draft_remove(&self->draft, merged);
        return true;
    }
    /* Defaults, NOT NULL and checks change only where nobody else has changed the schema: see new_rules.h. */
    if (self->tip == self->base) {
        *merged = *mine;
        return true;
    }
    if (renamed) merged->declared.name = mine->declared.name;
    if (commented) merged->declared.comment = mine->declared.comment;
    return !retyped || merge_types(self, mine, merged, status);
}

static bool definitions_agree(const lamina_column *left, const lamina_column *right) {
    return lm_type_equal(left->type, right->type) && left->not_null == right->not_null &&
           left->default_now == right->default_now && left->json == right->json &&
           lm_value_identical(&left->default_value, &right->default_value) &&
           lm_text_equal(left->comment, right->comment);
}

static bool add_column(rebase *self, const lm_column *mine, lamina_status *status) {
    uint32_t *id = &self->new_ids[mine->declared.id - self->base->next_column_id];
    const lm_column *twin = lm_draft_named(&self->draft, mine->declared.name);
    if (twin != NULL && twin->declared.id >= self->base->next_column_id) {
        *id = twin->declared.id;
        return (definitions_agree(&twin->declared, &mine->declared) &&
                lm_value_identical(&twin->filler, &mine->filler)) ||
               refuse_over(self, twin, "added a column of that name with another definition", status);
    }
    if (lm_column_needs_a_value(mine) && self->writes->rival_birth != 0) {
        return refuse(self, mine, self->writes->rival_birth,
                      "wrote rows that would be NULL in this NOT NULL column", status);
    }
    lm_column added = *mine;
    added.declared.id = *id;
    return lm_draft_add(&self->draft, &added, status);
}

static bool merge_columns(rebase *self, lamina_status *status) {
    uint32_t first_new = self->base->next_column_id;
    uint32_t new_count = self->mine->next_column_id - first_new;
    if (!LM_NEW(self->new_ids, new_count, status)) return false;
    for (uint32_t i = 0; i < new_count; i++) self->new_ids[i] = self->draft.next_column_id++;
    for (size_t i = 0; i < self->base->width; i++) {
        if (!merge_column(self, &self->base->columns[i], status)) return false;
    }
    for (size_t i = 0; i < self->mine->width; i++) {
        const lm_column *mine = &self->mine->columns[i];
        if (mine->declared.id >= first_new && !add_column(self, mine, status)) return false;
    }
    return self->draft.columns.count > 0 || refuse(self, &self->tip->columns[0], self->tip_version,
                                                   "left it as the table's last column", status);
}

static bool merge_properties(rebase *self, lamina_status *status) {
    const lm_schema *sides[] = {self->base, self->mine};
    for (size_t side = 0; side < LM_LENGTH(sides); side++) {
        for (size_t i = 0; i < sides[side]->definition.property_count; i++) {
            const char *name = sides[side]->definition.properties[i].name;
            const char *value = lm_schema_property(self->mine, name);
            if (lm_text_equal(value, lm_schema_property(self->base, name))) continue;
            if (!lm_draft_set(&self->draft, name, value, status)) return false;
        }
    }
    return true;
}

static bool refuse_index(const rebase *self, const char *name, const char *what, lamina_status *status) {
    return lm_fail(status, LAMINA_SCHEMA_CONFLICT, "table '%s', index '%s': version %" PRIu64 " %s",
                   self->tip->definition.name, name, self->tip_version, what);
}

static bool add_index(rebase *self, lm_index_draft mine, lamina_status *status) {
    uint32_t first_new = self->base->next_column_id;
    uint32_t *ids = NULL;
    if (!LM_ARENA_NEW(&self->draft.arena, ids, mine.count, status)) return false;
    for (size_t i = 0; i < mine.count; i++)
        ids[i] = mine.column_ids[i] < first_new ? mine.column_ids[i]
                                                : self->new_ids[mine.column_ids[i] - first_new];
    mine.column_ids = ids;
    const lm_index_draft *twin = lm_draft_index(&self->draft, mine.name);
    if (twin == NULL) return lm_draft_add_index(&self->draft, mine, status);
    return lm_indexes_agree(twin, &mine) ||
           refuse_index(self, mine.name, "made another index of that name", status);
}

static bool merge_indexes(rebase *self, lamina_status *status) {
    for (size_t i = 0; i < self->base->definition.index_count; i++) {
        const lm_index_draft *base = &self->base->indexes[i].declared;
        lm_index_draft *merged = lm_draft_index(&self->draft, base->name);
        if (!lm_schema_has_index(self->mine, base, true) && merged != NULL && lm_indexes_agree(merged, base))
            lm_draft_remove_index(&self->draft, merged);
    }
    for (size_t i = 0; i < self->mine->definition.index_count; i++) {
        const lm_index_draft *mine = &self->mine->indexes[i].declared;
        if (!lm_schema_has_index(self->base, mine, true) && !add_index(self, *mine, status)) return false;
    }
    for (size_t i = 0; i < self->draft.indexes.count; i++) {
        const lm_index_draft *index = &self->draft.indexes.items[i];
        for (size_t at = 0; at < index->count; at++) {
            if (lm_draft_column(&self->draft, index->column_ids[at]) == NULL)
                return refuse_index(self, index->name, "and this transaction leave it without a column",
                                    status);
        }
    }
    return true;
}

/* My column that ends up with the id, or NULL. */
static const lm_column *my_column(const rebase *self, uint32_t id) {
    uint32_t first_new = self->base->next_column_id;
    if (id < first_new) return lm_schema_column(self->mine, id);
    for (uint32_t own = first_new; own < self->mine->next_column_id; own++) {
        if (self->new_ids[own - first_new] == id) return lm_schema_column(self->mine, own);
    }
    return NULL;
}

static bool check_column(const rebase *self, const lm_column *column, lamina_status *status) {
    const lm_column *namesake = lm_draft_named(&self->draft, column->declared.name);
    if (namesake != column) {
        const lm_column *theirs = lm_schema_column(self->tip, column->declared.id);
        bool named_by_them = theirs != NULL && lm_name_equal(theirs->declared.name, column->declared.name);
        return refuse_over(self, named_by_them ? column : namesake, "gave that name to another column",
                           status);
    }
    if (!lm_write_set_has_births(self->writes)) return true;
    const lm_column *mine = my_column(self, column->declared.id);
    if (mine == NULL && column->declared.id < self->base->next_column_id &&
        self->writes->counts.updated > 0) {
        return refuse_over(self, column,
                           "restored it, and the rows that this transaction updates would lose their values",
                           status);
    }
    if (mine == NULL) {
        return !lm_column_needs_a_value(column) ||
               refuse_over(self, column, "added it as NOT NULL, and this transaction's rows lack it", status);
    }
    return lm_column_reads(column, mine->declared.type) ||
           refuse_over(self, column, "restored a type that cannot hold this transaction's rows", status);
}

bool lm_rebase(const lm_write_set *writes, lm_schema *tip, uint64_t tip_version, lm_rebased *rebased,
               lamina_status *status) {
    *rebased = (lm_rebased){0};
    if (tip == writes->base && (writes->now.schema == tip || writes->rival_birth == 0)) {
        rebased->schema = lm_schema_hold(writes->now.schema);
        return true;
    }
    rebase self = {writes, writes->base, writes->now.schema, tip, tip_version, {0}, NULL};
    bool ok = lm_draft_start(&self.draft, tip, status) && merge_columns(&self, status) &&
              merge_properties(&self, status) && merge_indexes(&self, status) &&
              (tip != self.base || lm_draft_take_checks(&self.draft, self.mine, status));
    for (size_t i = 0; ok && i < self.draft.columns.count; i++)
        ok = check_column(&self, &self.draft.columns.items[i], status);
    if (!lm_text_equal(self.mine->definition.name, self.base->definition.name))
        self.draft.name = self.mine->definition.name;
    if (ok && self.mine == self.base) {
        rebased->schema = lm_schema_hold(tip);
    } else {
        ok = ok && lm_schema_build(&self.draft, &rebased->schema, status);
    }
    rebased->first_new_id = self.base->next_column_id;
    rebased->new_ids = self.new_ids;
    lm_draft_free(&self.draft);
    return ok;
}

void lm_rebased_free(lm_rebased *rebased) {
    lm_schema_release(rebased->schema);
    free(rebased->new_ids);
    *rebased = (lm_rebased){0};
}

static bool renumber_layout(const lm_rebased *rebased, lm_layout *layout, lm_layout **renumbered,
                            lamina_status *status) {
    if (rebased->new_ids == NULL) {
        *renumbered = lm_layout_hold(layout);
        return true;
    }
    if (!lm_layout_create(layout->count, renumbered, status)) return false;
    for (size_t i = 0; i < layout->count; i++) {
        lm_stored_column column = layout->columns[i];
        if (column.id >= rebased->first_new_id)
            column.id = rebased->new_ids[column.id - rebased->first_new_id];
        (*renumbered)->columns[i] = column;
    }
    return true;
}

bool lm_rebased_part(const lm_rebased *rebased, const lm_part *own, lm_numbering numbering,
                     lm_part **numbered, lamina_status *status) {
    lm_descriptor descriptor = own->descriptor;
    /* A part that was written elsewhere already has an offset among the provisional ids. */
    if (descriptor.numbering.version != 0)
        numbering.first_row_id = lm_number_row(numbering, descriptor.numbering.first_row_id);
    descriptor.numbering = numbering;
    if (!LM_NEW(descriptor.layouts, descriptor.layout_count, status)) return false;
    bool ok = true;
    for (size_t i = 0; ok && i < descriptor.layout_count; i++) {
        ok = renumber_layout(rebased, own->descriptor.layouts[i], &descriptor.layouts[i], status);
    }
    ok = ok && lm_part_open(own->env, &descriptor, numbered, status);
    for (size_t i = 0; i < descriptor.layout_count; i++) lm_layout_release(descriptor.layouts[i]);
    free(descriptor.layouts);
    return ok;
}

bool lm_rebased_entry(const lm_rebased *rebased, const lm_entry *own, lm_numbering numbering,
                      lm_entry **numbered, lamina_status *status) {
    lm_address address = {numbering.version, lm_number_row(numbering, own->sort_key.address.row_id)};
    lm_entry draft = {.sort_key = {own->sort_key.partition, address},
                      .killed_version = own->killed_version,
                      .key = own->key,
                      .values = own->values};
    if (own->layout != NULL && !renumber_layout(rebased, own->layout, &draft.layout, status)) return false;
    bool ok = lm_entry_copy(&draft, numbered, status);
    lm_layout_release(draft.layout);
    return ok;
}
