#include "txn/stored.h"

#include "table/events.h"
#include "table/slice.h"

#include <unistd.h>

/* A dropped column whose name another has taken since. Its values are shown under that name too, in further
 * twins: those of depth 1 show, of the columns that a row is stored with, the last that had each name before,
 * and so on. */
typedef struct {
    uint32_t id;
    uint32_t heir;
} namesake;

typedef struct {
    const lm_directory *directory;
    uint64_t version;
    lm_catalog *catalog;
    lm_table *table;
    lm_stored *stored;
    LM_LIST(lm_source) sources; /* Borrowed from `stored`. */
    LM_LIST(lm_schema *) schemas;
    lm_draft draft;
    LM_LIST(namesake) namesakes; /* The newest first. */
    LM_LIST(lm_source) twins;
    uint64_t rows;
} builder;

/* ---- The sources ------------------------------------------------------------------------------------- */

static bool open_segment(builder *self, const lm_segment_paths *paths, lm_segment *segment,
                         lamina_status *status) {
    lm_stored *stored = self->stored;
    lm_stored_segment opened = {.id = segment->chunks.id, .first_row_id = LM_PROVISIONAL};
    if (stored->segments.count > 0) {
        const lm_stored_segment *last = &stored->segments.items[stored->segments.count - 1];
        opened.first_row_id = last->first_row_id + last->part->rows.rows;
    }
    lm_descriptor descriptor = {
        segment->chunks, true, {LM_PROVISIONAL, opened.first_row_id}, &segment->layout, 1};
    return LM_RESERVE(&stored->segments, 1, status) && lm_segment_verify(segment, paths->part.text, status) &&
           lm_stash_open_segment(paths->part.text, segment->chunks.count, &descriptor.chunks.stash, status) &&
           lm_part_open_pending(&self->catalog->env, &descriptor, &opened.part, status) &&
           LM_PUSH(&stored->segments, opened, status) &&
           LM_PUSH(&self->sources, (lm_source){.part = opened.part}, status);
}

static bool add_segment(builder *self, lm_segment_name name, lamina_status *status) {
    const lm_directory *directory = self->directory;
    /* Asked before the note is read, so a writer that finishes meanwhile is never taken for dead. */
    bool alive = lm_signal_raised(directory->signals_fd, LM_STAGING, name.id);
    lm_segment_paths paths;
    lm_segment segment = {0};
    lamina_commit_info commit;
    bool has_note = false;
    bool published = false;
    bool ok =
        lm_segment_locate(directory, name, &paths, status) &&
        lm_segment_read(&paths, name, &segment, &has_note, status) &&
        lm_job_find(self->catalog->env.store, LM_KEY(LM_KEY_PUBLISHED, name.id), &commit, &published, status);
    bool is_sound = ok && segment.finished && !(published && commit.version <= self->version);
    if (is_sound && segment.chunks.count > 0 && !open_segment(self, &paths, &segment, status)) {
        is_sound = false;
        ok = status->code == LAMINA_CORRUPT || access(paths.note.text, F_OK) != 0;
    }
    lm_layout_release(segment.layout);
    if (!ok || is_sound) return ok;
    if (!alive || segment.finished) return LM_PUSH(&self->stored->remains, name.id, status);
    self->stored->open_stages += has_note;
    return true;
}

static bool add_segments(builder *self, lamina_status *status) {
    lm_segment_names names = {0};
    bool ok = lm_segments_list(self->directory, &names, status);
    for (size_t i = 0; ok && i < names.count; i++) {
        bool repeated = i > 0 && names.items[i - 1].id == names.items[i].id;
        ok = repeated || names.items[i].table != self->table->id || add_segment(self, names.items[i], status);
    }
    free(names.items);
    return ok;
}

static bool add_generations(builder *self, lamina_status *status) {
    lm_generation generation = {0};
    do {
        if (!LM_RESERVE(&self->stored->generations, 1, status) ||
            !lm_table_generation(self->catalog, self->table, generation.end, &generation, status) ||
            !LM_PUSH(&self->stored->generations, generation, status)) {
            return false;
        }
        for (size_t i = 0; i < generation.view->count; i++) {
            if (!LM_PUSH(&self->sources, generation.view->sources[i], status)) return false;
        }
    } while (generation.end != 0 && generation.end <= self->version);
    return true;
}

static size_t count_layouts(lm_source source) {
    return source.part != NULL ? source.part->descriptor.layout_count : lm_tail_count(source.tail);
}

/* NULL for a tail's record of a delete. */
static lm_layout *layout_at(lm_source source, size_t index) {
    if (source.part != NULL) return source.part->descriptor.layouts[index];
    return lm_tail_entry(source.tail, (uint32_t)index)->layout;
}

/* ---- The columns ------------------------------------------------------------------------------------- */

static const namesake *find_namesake(const builder *self, uint32_t id) {
    for (size_t i = 0; i < self->namesakes.count; i++) {
        if (self->namesakes.items[i].id == id) return &self->namesakes.items[i];
    }
    return NULL;
}

static bool add_dropped(builder *self, const lm_column *dropped, lamina_status *status) {
    const lm_column *heir = lm_draft_named(&self->draft, dropped->declared.name);
    if (heir == NULL) {
        lm_column column = *dropped;
        column.filler = (lamina_value){0}; /* The rows that came after it never had its default. */
        return self->draft.columns.count == LAMINA_MAX_COLUMNS || lm_draft_add(&self->draft, &column, status);
    }
    const namesake added = {dropped->declared.id, heir->declared.id};
    return LM_PUSH(&self->namesakes, added, status);
}

static bool add_dropped_columns(builder *self, lamina_status *status) {
    lm_catalog_lock(self->catalog);
    bool ok = LM_RESERVE(&self->schemas, self->table->schemas.count, status);
    for (size_t i = self->table->schemas.count; ok && i-- > 0;) {
        const lm_schema_version *entry = &self->table->schemas.items[i];
        if (entry->version <= self->version)
            self->schemas.items[self->schemas.count++] = lm_schema_hold(entry->schema);
    }
    lm_catalog_unlock(self->catalog);
    for (size_t i = 0; ok && i < self->schemas.count; i++) {
        const lm_schema *schema = self->schemas.items[i];
        for (const lm_column *column = schema->columns; ok && column < schema->columns + schema->width;
             column++) {
            uint32_t id = column->declared.id;
            bool is_known = (i > 0 && lm_schema_column(self->schemas.items[i - 1], id) != NULL) ||
                            lm_draft_column(&self->draft, id) != NULL || find_namesake(self, id) != NULL;
            ok = is_known || add_dropped(self, column, status);
        }
    }
    return ok;
}

/* True if a condition finds the same values after that widening. A float's 0.1 is not a double's, and a
 * function gets decimals and timestamps as other text. */
static bool looks_the_same(lamina_type from, lamina_type to) {
    return from.kind == LAMINA_INT ? to.kind == LAMINA_BIGINT || to.kind == LAMINA_DOUBLE
                                   : from.kind == to.kind && from.scale == to.scale;
}

/* A restore can take a type back, and leave dead rows of the wider one. A namesake's values may be wider too,
 * but must not hide those of its heir; nor must doubles hide the floats of their own column. */
static bool widen_for(builder *self, lm_stored_column stored, lamina_status *status) {
    const namesake *former = find_namesake(self, stored.id);
    lm_column *column = lm_draft_column(&self->draft, former != NULL ? former->heir : stored.id);
    if (column == NULL || lm_column_reads(column, stored.type)) return true;
    lamina_type type = stored.type;
    if (!lm_type_widens(column->declared.type, type)) type = (lamina_type){.kind = LAMINA_STRING};
    bool must_stay = former != NULL || type.kind == LAMINA_DOUBLE;
    if (must_stay && !looks_the_same(column->declared.type, type)) return true;
    return lm_column_widen(column, type, &self->draft.arena, status);
}

static bool widen_columns(builder *self, lamina_status *status) {
    const lm_layout *last = NULL;
    for (size_t i = 0; i < self->sources.count; i++) {
        for (size_t at = 0; at < count_layouts(self->sources.items[i]); at++) {
            const lm_layout *layout = layout_at(self->sources.items[i], at);
            if (layout == NULL || (last != NULL && lm_layout_equal(layout, last))) continue;
            last = layout;
            for (size_t column = 0; column < layout->count; column++) {
                if (!widen_for(self, layout->columns[column], status)) return false;
            }
        }
    }
    return true;
}

static bool draft_schema(builder *self, lamina_status *status) {
    lm_draft *draft = &self->draft;
    if (!lm_draft_start(draft, lm_table_schema(self->catalog, self->table, self->version), status))
        return false;
    if (!add_dropped_columns(self, status) || !widen_columns(self, status)) return false;
    draft->dropped = false;
    draft->indexes.count = draft->checks.count = 0;
    for (size_t i = 0; i < draft->columns.count; i++) {
        lm_column *column = &draft->columns.items[i];
        column->key_position = 0;
        column->partitions = false;
        column->declared.not_null = column->declared.automatic = false;
    }
    return true;
}

/* ---- The twins --------------------------------------------------------------------------------------- */

/* NULL unless that column of the layout is a namesake of that depth. */
static const namesake *stands_in(const builder *self, const lm_layout *layout, size_t column,
                                 unsigned depth) {
    const namesake *former = depth == 0 ? NULL : find_namesake(self, layout->columns[column].id);
    if (former == NULL) return NULL;
    unsigned own = 1;
    size_t at = 0;
    for (const namesake *newer = self->namesakes.items; newer < former; newer++)
        own += newer->heir == former->heir && lm_layout_has(layout, newer->id, 0, &at);
    return own == depth ? former : NULL;
}

static bool has_stand_in(const builder *self, const lm_layout *layout, unsigned depth) {
    for (size_t i = 0; layout != NULL && depth > 0 && i < layout->count; i++) {
        if (stands_in(self, layout, i, depth) != NULL) return true;
    }
    return false;
}

/* Each namesake of that depth changes ids with its heir. `*shown` is held. */
static bool show_layout(const builder *self, lm_layout *layout, unsigned depth, lm_layout **shown,
                        lamina_status *status) {
    if (!has_stand_in(self, layout, depth)) {
        *shown = lm_layout_hold(layout);
        return true;
    }
    if (!lm_layout_create(layout->count, shown, status)) return false;
    memcpy((*shown)->columns, layout->columns, layout->count * sizeof *layout->columns);
    for (size_t i = 0; i < layout->count; i++) {
        const namesake *former = stands_in(self, layout, i, depth);
        size_t at = 0;
        if (former == NULL) continue;
        if (lm_layout_has(layout, former->heir, 0, &at)) (*shown)->columns[at].id = former->id;
        (*shown)->columns[i].id = former->heir;
    }
    return true;
}

static bool twin_part(const builder *self, const lm_part *part, unsigned depth, lm_part **twin,
                      lamina_status *status) {
    lm_descriptor descriptor = part->descriptor;
    if (!LM_NEW(descriptor.layouts, descriptor.layout_count, status)) return false;
    bool ok = true;
    for (size_t i = 0; ok && i < descriptor.layout_count; i++)
        ok = show_layout(self, part->descriptor.layouts[i], depth, &descriptor.layouts[i], status);
    ok = ok && lm_part_open(part->env, &descriptor, twin, status);
    for (size_t i = 0; i < descriptor.layout_count; i++) lm_layout_release(descriptor.layouts[i]);
    free(descriptor.layouts);
    if (!ok) return false;
    (*twin)->descriptor.open = true;
    (*twin)->kills = (lm_blocks){0};
    for (size_t i = 0; i < (*twin)->rows.count; i++)
        (*twin)->rows.blocks[i].min_end = (*twin)->rows.blocks[i].max_end = 0;
    return true;
}

static bool twin_entry(const builder *self, const lm_entry *entry, unsigned depth, lm_tail *twin,
                       lamina_status *status) {
    lm_entry shown = {.sort_key = entry->sort_key, .values = entry->values};
    lm_entry *copy = NULL;
    bool ok = show_layout(self, entry->layout, depth, &shown.layout, status) &&
              lm_entry_copy(&shown, &copy, status);
    if (ok) lm_tail_append(twin, copy);
    lm_entry_release(copy);
    lm_layout_release(shown.layout);
    return ok;
}

static bool twin_tail(const builder *self, const lm_tail *tail, unsigned depth, lm_tail **twin,
                      lamina_status *status) {
    uint32_t count = lm_tail_count(tail);
    bool ok = lm_tail_create(count, twin, status);
    for (uint32_t i = 0; ok && i < count; i++) {
        const lm_entry *entry = lm_tail_entry(tail, i);
        if (entry->sort_key.address.version > self->version) break;
        ok = entry->layout == NULL || twin_entry(self, entry, depth, *twin, status);
    }
    return ok;
}

static bool has_depth(const builder *self, lm_source source, unsigned depth) {
    bool has = depth == 0;
    for (size_t i = 0; !has && self->namesakes.count > 0 && i < count_layouts(source); i++)
        has = has_stand_in(self, layout_at(source, i), depth);
    return has;
}

static bool add_twin(builder *self, lm_source source, unsigned depth, lamina_status *status) {
    lm_source twin = {0};
    bool ok = LM_RESERVE(&self->twins, 1, status) &&
              (source.part != NULL ? twin_part(self, source.part, depth, &twin.part, status)
                                   : twin_tail(self, source.tail, depth, &twin.tail, status));
    if (!ok || lm_source_size(twin) == 0) {
        lm_source_release(twin);
        return ok;
    }
    self->rows += lm_source_size(twin);
    self->twins.items[self->twins.count++] = twin;
    return true;
}

static bool build_view(builder *self, lm_view **view, lamina_status *status) {
    for (size_t i = 0; i < self->sources.count; i++) {
        for (unsigned depth = 0; has_depth(self, self->sources.items[i], depth); depth++) {
            if (!add_twin(self, self->sources.items[i], depth, status)) return false;
        }
    }
    return lm_view_create(self->twins.items, self->twins.count, view, status);
}

/* ---- Values of other types --------------------------------------------------------------------------- */

static void mark_other_types(builder *self) {
    const lm_layout *last = NULL;
    for (size_t i = 0; i < self->twins.count; i++) {
        for (size_t at = 0; at < count_layouts(self->twins.items[i]); at++) {
            const lm_layout *layout = layout_at(self->twins.items[i], at);
            if (last != NULL && lm_layout_equal(layout, last)) continue;
            last = layout;
            for (const lm_stored_column *each = layout->columns; each < layout->columns + layout->count;
                 each++) {
                lm_column *column = lm_draft_column(&self->draft, each->id);
                if (column != NULL && !lm_column_reads(column, each->type)) column->recasts = true;
            }
        }
    }
}

typedef struct {
    const lm_view *view;
    lm_slice slice; /* Its schema does not recast, so such values come as they are stored. */
    size_t column;
    bool is_unshown;
} trial;

static lm_step try_value(void *context, const lm_event *birth, lamina_status *status) {
    trial *self = context;
    const lamina_type type = lm_schema_type_at(self->slice.schema, self->column);
    char room[LAMINA_WIDE_BYTES];
    lamina_value value;
    if (!lm_slice_seek(&self->slice, self->view, &birth->row, status) ||
        !lm_slice_value(&self->slice, self->column, birth->row.position.row, &value, status))
        return LM_FAILED;
    if (lm_is_null(&value) || lm_type_equal(value.type, type) || lm_value_recast(&value, type, room))
        return LM_CONTINUE;
    self->is_unshown = true;
    return LM_STOP;
}

static bool try_column(builder *self, const lm_schema *plain, size_t column, lamina_status *status) {
    const lm_snapshot *snapshot = &self->stored->snapshot;
    const lm_event_range births = {.until = UINT64_MAX, .births = true};
    trial each = {snapshot->view, {.env = snapshot->env, .schema = plain}, column, false};
    bool ok = lm_events_visit(snapshot->view, births, try_value, &each, status);
    lm_slice_free(&each.slice);
    const char *name = lm_schema_name_at(snapshot->schema, column);
    return ok && (!each.is_unshown || LM_PUSH(&self->stored->unshown, name, status));
}

static bool build_schema(builder *self, lm_schema **schema, lamina_status *status) {
    lm_column *columns = self->draft.columns.items;
    lm_schema *plain = NULL;
    if (!lm_schema_build(&self->draft, &plain, status)) return false;
    mark_other_types(self);
    bool ok = lm_schema_build(&self->draft, schema, status);
    for (size_t i = 0; ok && i < plain->width; i++)
        ok = !columns[i].recasts || try_column(self, plain, i, status);
    lm_schema_release(plain);
    return ok;
}

static bool build(builder *self, lamina_status *status) {
    lm_snapshot *snapshot = &self->stored->snapshot;
    *snapshot = (lm_snapshot){.env = &self->catalog->env,
                              .blocks = &self->catalog->blocks,
                              .horizon = {self->version, LM_PROVISIONAL}};
    bool ok = add_generations(self, status) && add_segments(self, status) && draft_schema(self, status) &&
              build_view(self, &snapshot->view, status) && build_schema(self, &snapshot->schema, status);
    snapshot->rows = self->rows;
    for (size_t i = 0; i < self->twins.count; i++) lm_source_release(self->twins.items[i]);
    for (size_t i = 0; i < self->schemas.count; i++) lm_schema_release(self->schemas.items[i]);
    lm_draft_free(&self->draft);
    free(self->sources.items);
    free(self->schemas.items);
    free(self->namesakes.items);
    free(self->twins.items);
    return ok;
}

const lm_stored *lm_stored_find(const lm_stored *list, lamina_table_id id) {
    while (list != NULL && list->id != id) list = list->next;
    return list;
}

bool lm_stored_open(lm_stored **list, lm_engine *engine, lm_table *table, uint64_t version,
                    const lm_stored **stored, lamina_status *status) {
    builder self = {&engine->directory, version, &engine->catalog, .table = table};
    *stored = lm_stored_find(*list, table->id);
    if (*stored != NULL) return true;
    if (!LM_NEW(self.stored, 1, status)) return false;
    if (!build(&self, status)) {
        lm_stored_free_all(self.stored);
        return false;
    }
    self.stored->id = table->id;
    self.stored->table = table;
    self.stored->next = *list;
    *stored = *list = self.stored;
    return true;
}

void lm_stored_free_all(lm_stored *list) {
    while (list != NULL) {
        lm_stored *stored = list;
        list = stored->next;
        lm_snapshot_free(&stored->snapshot);
        for (size_t i = 0; i < stored->generations.count; i++)
            lm_view_release(stored->generations.items[i].view);
        for (size_t i = 0; i < stored->segments.count; i++) lm_part_release(stored->segments.items[i].part);
        free(stored->generations.items);
        free(stored->segments.items);
        free(stored->remains.items);
        free(stored->unshown.items);
        free(stored);
    }
}
