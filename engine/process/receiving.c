/* The holder's side: makes a transaction of the frames that shipping.c lays out.
 *
 * Counts and operations are worked out again here, and each schema, kill and small row is checked as a
 * statement would check it. The rows of a part are taken as those of a staged segment are: by their checksum
 * and layout. */
#include "commit/conflicts.h"
#include "database/segment.h"
#include "part/ordered.h"
#include "process/shipping.h"
#include "store/signals.h"
#include "table/events.h"

/* Far beyond what a transaction uses, and far from where the numbers would overflow. */
static const uint64_t MAX_NEW_ROWS = UINT64_C(1) << 40;
static const uint64_t MAX_NEW_IDS = UINT64_C(1) << 20;

typedef struct {
    lamina_txn *txn;
    lm_catalog *catalog;
    lm_line *line;
    lm_write_set *writes; /* The one being read. The rest belongs to it. */
    lm_view *committed;   /* The table at the version that it has been checked against. */
    LM_LIST(lm_source) sources;
    uint64_t births;
    uint64_t kills;
    lamina_value *row;
    lm_buffer encoded;
} receiver;

static bool refuse(const char *what, lamina_status *status) {
    return lm_fail(status, LAMINA_INVALID, "a commit from another process is damaged: %s", what);
}

/* A follower may have found a commit in the log while it was still being installed here. */
static bool is_written(lm_engine *engine, uint64_t version) {
    if (version <= lm_catalog_tip(&engine->catalog).version) return true;
    lm_lock(&engine->commit_lock);
    lm_unlock(&engine->commit_lock);
    return version <= lm_catalog_tip(&engine->catalog).version;
}

static uint64_t take_checked(const receiver *self, lm_parser *frame) {
    uint64_t version = lm_take_varint(frame);
    if (version < self->txn->pin.version || !is_written(self->txn->engine, version)) lm_reject(frame);
    return version;
}

/* ---- Schemas ----------------------------------------------------------------------------------------- */

static bool is_valid(const lamina_value *value) {
    lamina_value same;
    char room[LAMINA_WIDE_BYTES];
    lamina_status ignored;
    return lm_is_null(value) ||
           (lm_value_convert(value, value->type, &same, room, &ignored) && lm_value_identical(value, &same));
}

static bool column_is_sound(const lm_schema *schema, size_t index) {
    const lm_column *column = &schema->columns[index];
    const lamina_column *declared = &column->declared;
    lamina_status ignored;
    for (size_t i = 0; i < index; i++) {
        const lamina_column *other = &schema->columns[i].declared;
        if (other->id == declared->id || lm_name_equal(other->name, declared->name)) return false;
    }
    for (size_t i = 0; i < column->earlier_count; i++) {
        lamina_type next = i + 1 < column->earlier_count ? column->earlier_types[i + 1] : declared->type;
        if (!lm_type_widens(column->earlier_types[i], next)) return false;
    }
    return declared->id > 0 && declared->id < schema->next_column_id &&
           column->partitions == (index >= schema->first_partition) &&
           (column->key_position == 0 || declared->not_null) && is_valid(&declared->default_value) &&
           is_valid(&column->filler) && lm_check_name(declared->name, "column", &ignored) &&
           lm_check_note(declared->comment, "", &ignored);
}

static bool only_widens(const lm_schema *schema, const lm_schema *base) {
    for (size_t i = 0; i < base->width; i++) {
        const lm_column *old = &base->columns[i];
        const lm_column *now = lm_schema_column(schema, old->declared.id);
        if (now != NULL && !lm_column_reads(now, old->declared.type)) return false;
    }
    return true;
}

/* `*schema` stays NULL if the record is empty. Release it even if this fails. */
static bool take_schema(lm_parser *frame, lm_schema **schema, lamina_status *status) {
    lm_bytes record = lm_take_sized(frame);
    if (record.size == 0) return true;
    if (!lm_schema_parse(record, schema, status))
        return status->code == LAMINA_CORRUPT && refuse("a schema", status);
    const lamina_definition *definition = &(*schema)->definition;
    bool sound = (*schema)->width > 0 && (*schema)->width <= LAMINA_MAX_COLUMNS &&
                 definition->property_count <= LAMINA_MAX_PROPERTIES &&
                 lm_check_name(definition->name, "table", status);
    for (size_t i = 0; sound && i < (*schema)->width; i++) sound = column_is_sound(*schema, i);
    for (size_t i = 0; sound && i < definition->property_count; i++) {
        sound = lm_check_name(definition->properties[i].name, "property", status) &&
                lm_check_note(definition->properties[i].value, "value", status);
    }
    return sound || refuse("a schema", status);
}

static bool check_layout(const lm_schema *schema, const lm_layout *layout, lamina_status *status) {
    bool sound = layout->count <= LAMINA_MAX_COLUMNS && lm_schema_reads(schema, layout);
    size_t at = 0;
    for (size_t i = 0; sound && i < layout->count; i++) {
        uint32_t id = layout->columns[i].id;
        sound = id < schema->next_column_id &&
                (layout == schema->layout || lm_layout_equal(layout, schema->layout) ||
                 (lm_layout_has(layout, id, 0, &at) && at == i));
    }
    for (size_t i = 0; sound && i < schema->width; i++) {
        const lm_column *column = &schema->columns[i];
        bool is_needed = column->key_position > 0 || column->partitions || lm_column_needs_a_value(column);
        sound = !is_needed || lm_layout_has(layout, column->declared.id, i, &at);
    }
    return sound || refuse("the columns of its rows", status);
}

/* ---- Rows -------------------------------------------------------------------------------------------- */

static bool is_given_out(const receiver *self, uint64_t row_id) {
    return !lm_is_provisional(row_id) || row_id - LM_PROVISIONAL < self->writes->now.new_rows;
}

/* Only a restore brings back a row id without replacing its row. */
static bool may_have_row_id(const receiver *self, const lm_entry *entry) {
    const lm_write_set *writes = self->writes;
    uint64_t row_id = entry->sort_key.address.row_id;
    if (lm_is_provisional(row_id)) return entry->killed_version == 0 && is_given_out(self, row_id);
    if (entry->killed_version != 0) return true;
    lm_catalog_lock(self->catalog);
    bool is_old = writes->table != NULL && row_id > 0 && row_id < writes->table->next_row_id;
    lm_catalog_unlock(self->catalog);
    return is_old && (lm_table_state_did(&writes->now, LAMINA_OP_RESTORE) ||
                      lm_table_state_did(&writes->now, LAMINA_OP_REVERT));
}

static bool check_values(receiver *self, const lm_entry *entry, lamina_status *status) {
    const lm_schema *schema = self->writes->now.schema;
    const lamina_definition *definition = &schema->definition;
    for (size_t i = 0; i < entry->layout->count; i++) {
        if (!is_valid(&entry->values[i])) return refuse("a value", status);
    }
    for (size_t i = 0; i < schema->width; i++) {
        const lamina_column *column = &definition->columns[i];
        size_t at = 0;
        bool stored = lm_layout_has(entry->layout, column->id, i, &at);
        self->row[i] = stored ? entry->values[at] : schema->columns[i].filler;
        if (column->not_null && lm_is_null(&self->row[i])) return refuse("a NULL", status);
    }
    lm_buffer *encoded = &self->encoded;
    if (!lm_encode_key(encoded, self->row, schema->key_columns, definition->key_count, status)) return false;
    if (encoded->size > LAMINA_MAX_KEY_BYTES || !lm_bytes_equal(lm_buffer_bytes(encoded), entry->key))
        return refuse("a key", status);
    if (!lm_encode_partition(encoded, self->row + schema->first_partition, NULL, definition->partition_count,
                             status))
        return false;
    return lm_bytes_equal(lm_buffer_bytes(encoded), entry->sort_key.partition) ||
           refuse("a partition", status);
}

static bool add_entry(receiver *self, lm_tail *tail, lm_entry *entry, lamina_status *status) {
    uint32_t count = lm_tail_count(tail);
    const lm_entry *previous = count == 0 ? NULL : lm_tail_entry(tail, count - 1);
    uint32_t twin = 0;
    if ((previous != NULL && previous->sort_key.address.row_id >= entry->sort_key.address.row_id) ||
        (entry->layout == NULL && entry->killed_version == 0) || !may_have_row_id(self, entry)) {
        return refuse("a row id", status);
    }
    if (entry->layout != NULL) {
        bool is_checked = previous != NULL && previous->layout == entry->layout;
        if (!is_checked && !check_layout(self->writes->now.schema, entry->layout, status)) return false;
        if (!check_values(self, entry, status)) return false;
        if (entry->key.size > 0 && lm_tail_find_key(tail, entry->key, UINT64_MAX, &twin))
            return refuse("a key comes twice", status);
        self->births++;
    }
    lm_tail_append(tail, entry);
    return true;
}

static bool take_entries(receiver *self, lm_parser *frame, lamina_status *status) {
    size_t count = lm_take_count(frame);
    lm_source source = {0};
    if (count == 0) return true;
    if (count > LM_TAIL_ENTRIES) return refuse("too many rows", status);
    if (!LM_RESERVE(&self->sources, 1, status) || !lm_tail_create(count, &source.tail, status)) return false;
    self->sources.items[self->sources.count++] = source;
    lm_layout *layout = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        const lm_key key = LM_KEY(LM_KEY_TAIL, 0, 0, LM_PROVISIONAL, lm_take_varint(frame));
        lm_entry *entry = NULL;
        ok = lm_entry_parse((lm_bytes){key.data, key.size}, lm_take_sized(frame), &layout, &entry, status) &&
             add_entry(self, source.tail, entry, status);
        lm_entry_release(entry);
    }
    lm_layout_release(layout);
    return ok || (status->code == LAMINA_CORRUPT && refuse("a row", status));
}

static bool is_published(const receiver *self, lm_segment_name name) {
    for (size_t i = 0; i < self->txn->published.count; i++) {
        const lm_segment_name *listed = &self->txn->published.items[i].name;
        if (listed->id == name.id && listed->table == name.table) return true;
    }
    return false;
}

static bool take_segment(receiver *self, uint64_t id, lm_descriptor *descriptor, lamina_status *status) {
    const lm_segment_name name = {self->writes->id, id};
    lm_segment_paths paths;
    lm_segment segment = {0};
    if (!is_published(self, name)) return refuse("a segment", status);
    if (!LM_NEW(descriptor->layouts, 1, status)) return false;
    bool ok = lm_segment_read_finished(&self->txn->engine->directory, name, &paths, &segment, status);
    descriptor->layouts[descriptor->layout_count++] = segment.layout;
    descriptor->chunks = segment.chunks;
    return ok && (segment.chunks.count > 0 || refuse("a segment", status)) &&
           lm_segment_verify(&segment, paths.part.text, status) &&
           lm_chunks_adopt(&self->catalog->env, &descriptor->chunks, paths.part.text, status);
}

static bool take_chunks(receiver *self, lm_parser *frame, lm_descriptor *descriptor, lamina_status *status) {
    size_t layout_count = lm_take_count(frame);
    if (!LM_NEW(descriptor->layouts, layout_count, status)) return false;
    while (descriptor->layout_count < layout_count) {
        if (!lm_take_layout(frame, &descriptor->layouts[descriptor->layout_count++], status)) return false;
    }
    uint64_t count = lm_take_varint(frame);
    if (count == 0) lm_reject(frame);
    lm_chunk_sink sink = {.env = &self->catalog->env};
    bool ok = lm_frame_done(frame, status);
    for (uint64_t i = 0; ok && i < count; i++) {
        ok = lm_frame_take(self->line, LM_FRAME_CHUNK, frame, status) &&
             (frame->rest.size > 0 || refuse("a part", status)) &&
             lm_sink_add(&sink, &(lm_buffer){.data = (char *)frame->rest.data, .size = frame->rest.size},
                         status);
    }
    descriptor->chunks = sink.chunks;
    ok = ok && lm_sink_store(&sink, status);
    lm_sink_free(&sink);
    return ok;
}

static bool check_part(const receiver *self, const lm_part *part, lamina_status *status) {
    const lm_descriptor *descriptor = &part->descriptor;
    for (size_t i = 0; i < descriptor->layout_count; i++) {
        if (!check_layout(self->writes->now.schema, descriptor->layouts[i], status)) return false;
    }
    bool sound = lm_is_provisional(part->first_version) && part->first_version == part->last_version &&
                 part->first_version == lm_source_first(self->sources.items[0]) &&
                 (part->index_count > 0) ==
                     (part->rows.rows > 0 && self->writes->now.schema->definition.key_count > 0);
    for (size_t i = 0; sound && i < part->rows.count; i++)
        sound = is_given_out(self, part->rows.blocks[i].last.row_id);
    return sound || refuse("a part", status);
}

static bool take_part(receiver *self, lamina_status *status) {
    lm_parser frame;
    if (!lm_frame_take(self->line, LM_FRAME_PART, &frame, status) || !LM_RESERVE(&self->sources, 1, status))
        return false;
    lm_descriptor descriptor = {.open = true, .numbering.version = lm_take_varint(&frame)};
    descriptor.numbering.first_row_id = lm_take_varint(&frame);
    if (descriptor.numbering.version != 0 && !lm_is_provisional(descriptor.numbering.first_row_id))
        lm_reject(&frame);
    uint64_t segment = lm_take_varint(&frame);
    lm_part *part = NULL;
    bool ok =
        (segment == 0 ? take_chunks(self, &frame, &descriptor, status)
                      : lm_frame_done(&frame, status) && take_segment(self, segment, &descriptor, status)) &&
        lm_part_open_pending(&self->catalog->env, &descriptor, &part, status);
    for (size_t i = 0; i < descriptor.layout_count; i++) lm_layout_release(descriptor.layouts[i]);
    free(descriptor.layouts);
    if (!ok) return false;
    self->sources.items[self->sources.count++] = (lm_source){.part = part};
    self->births += part->rows.rows;
    return check_part(self, part, status);
}

static lm_horizon checked_horizon(const receiver *self) {
    return (lm_horizon){.commit = self->writes->checked};
}

static lm_step check_kill(void *context, const lm_event *death, lamina_status *status) {
    receiver *self = context;
    const lm_sort_key target = death->row.sort_key;
    lm_lookup row = {0};
    uint64_t end = 0;
    self->kills++;
    if (target.address.version <= self->writes->checked &&
        (!lm_lookup_sort_key(self->committed, target, &row, status) ||
         (row.found && !lm_lookup_end(self->committed, checked_horizon(self), &row, &end, status)))) {
        return LM_FAILED;
    }
    return lm_continue_if((row.found && end == 0) || refuse("it changes a row that is not there", status));
}

static bool check_keys(const receiver *self, const lm_tail *tail, lamina_status *status) {
    for (uint32_t i = 0; tail != NULL && i < lm_tail_count(tail); i++) {
        lm_bytes key = lm_tail_entry(tail, i)->key;
        lm_lookup holder = {0};
        if (key.size > 0 && !lm_lookup_key(self->committed, checked_horizon(self), key, &holder, status))
            return false;
        if (holder.found && lm_tail_end_of(tail, holder.sort_key.address) == 0)
            return refuse("a key is there already", status);
    }
    return true;
}

static bool take_rows(receiver *self, lm_parser *frame, lamina_status *status) {
    lm_write_set *writes = self->writes;
    if (!LM_NEW(self->row, writes->now.schema->width, status) || !take_entries(self, frame, status))
        return false;
    uint64_t part_count = lm_take_varint(frame);
    if (part_count > 0 && self->sources.count > 0) lm_reject(frame);
    if (!lm_frame_done(frame, status)) return false;
    for (uint64_t i = 0; i < part_count; i++) {
        if (!take_part(self, status)) return false;
    }
    if (self->sources.count > 0 && writes->now.schema->dropped)
        return refuse("rows of a dropped table", status);
    if (!lm_view_create(self->sources.items, self->sources.count, &writes->now.view, status)) return false;

    bool replaces = writes->table == NULL || writes->now.reach == LM_REPLACES_ROWS;
    lm_generation generation = {.view = lm_view_empty()};
    if (!replaces && self->sources.count > 0 &&
        !lm_table_generation(self->catalog, writes->table, writes->checked, &generation, status)) {
        return false;
    }
    self->committed = generation.view;
    /* An erasure that the caller has not heard of may have taken a row that it changes. */
    uint64_t erasure = replaces ? 0 : lm_table_last_erasure(self->catalog, writes->table);
    if (!lm_write_set_check_erasures(writes, self->catalog->env.store, erasure, status)) return false;
    const lm_event_range deaths = {.until = UINT64_MAX, .deaths = true};
    if (!lm_events_visit(writes->now.view, deaths, check_kill, self, status)) return false;
    writes->now.rows = (replaces ? 0 : writes->base_rows) + self->births - self->kills;
    return check_keys(self, lm_view_last_tail(writes->now.view), status);
}

/* ---- Tables ------------------------------------------------------------------------------------------ */

static bool open_write_set(receiver *self, lm_parser *frame, lamina_status *status) {
    lamina_txn *txn = self->txn;
    lamina_table_id id = lm_take_varint(frame);
    bool is_new = lm_take_varint(frame) != 0;
    lm_schema *schema = NULL;
    bool ok = take_schema(frame, &schema, status);
    if (ok && (lm_txn_find_write_set(txn, id) != NULL || id == 0 || id > MAX_NEW_ROWS ||
               (is_new ? schema == NULL : lm_txn_schema(txn, id) == NULL))) {
        ok = refuse("a table", status);
    }
    ok = ok && lm_txn_write_set(txn, id, is_new ? schema : NULL, &self->writes, status);
    if (ok && schema != NULL) {
        lm_schema_release(self->writes->now.schema);
        self->writes->now.schema = lm_schema_hold(schema);
    }
    lm_schema_release(schema);
    return ok;
}

static bool check_schema(const lm_write_set *writes, lamina_status *status) {
    const lm_schema *schema = writes->now.schema;
    const lm_schema *base = writes->base;
    if (schema == base) return true;
    uint32_t first_new_id = base == NULL ? 1 : base->next_column_id;
    bool restores = lm_table_state_did(&writes->now, LAMINA_OP_RESTORE);
    bool may_rekey = writes->now.reach == LM_REPLACES_ROWS &&
                     (restores || lm_table_state_did(&writes->now, LAMINA_OP_REPLACE_TABLE));
    bool sound = schema->next_column_id >= first_new_id &&
                 schema->next_column_id - first_new_id <= MAX_NEW_IDS &&
                 (!schema->dropped || writes->now.reach == LM_REPLACES_ROWS) &&
                 (base == NULL || may_rekey || lm_schemas_keyed_alike(schema, base)) &&
                 (base == NULL || restores || only_widens(schema, base));
    for (size_t i = 0; sound && base != NULL && !restores && i < schema->width; i++) {
        const lm_column *column = &schema->columns[i];
        sound = column->declared.id >= first_new_id || lm_schema_column(base, column->declared.id) != NULL;
    }
    return sound || refuse("a change of schema", status);
}

static bool take_set(lm_parser *frame, lm_set *set, lamina_status *status) {
    for (size_t left = lm_take_count(frame); left > 0; left--) {
        if (!lm_set_add(set, lm_take_sized(frame), status)) return false;
    }
    return true;
}

/* The caller's policy has admitted these. */
static bool take_rivals(lm_write_set *writes, lm_parser *frame, lamina_status *status) {
    writes->rival_birth = lm_take_varint(frame);
    for (size_t left = lm_take_count(frame); left > 0 && !frame->failed; left--) {
        uint64_t kind = lm_take_varint(frame);
        lamina_operation operation = {.kind = (lamina_operation_kind)(uint8_t)kind};
        operation.column_id = (uint32_t)lm_take_varint(frame);
        operation.column = lm_take_text(frame);
        if (!lm_write_set_add_rival(writes, operation, lm_take_varint(frame), status)) return false;
    }
    if (writes->table == NULL && (writes->rival_birth != 0 || writes->rivals.count > 0)) lm_reject(frame);
    writes->rivals_judged = writes->rivals.count;
    return true;
}

static bool take_erased(receiver *self, lm_parser *frame, lamina_status *status) {
    lm_write_set *writes = self->writes;
    if (!lm_take_row_ids(frame, &writes->erased, status)) return false;
    if (writes->erased.count > 0) self->txn->erases = true;
    for (size_t left = lm_take_count(frame); left > 0 && !frame->failed; left--) {
        uint64_t id = lm_take_varint(frame);
        if (!lm_is_segment_id(id)) lm_reject(frame);
        if (!LM_PUSH(&writes->erased_segments, id, status)) return false;
    }
    return true;
}

static bool read_table(receiver *self, lamina_status *status) {
    lm_parser frame;
    if (!lm_frame_take(self->line, LM_FRAME_TABLE, &frame, status) || !open_write_set(self, &frame, status))
        return false;
    lm_write_set *writes = self->writes;
    uint64_t reach = lm_take_varint(&frame);
    writes->now.reach = reach <= LM_REPLACES_ROWS ? (lm_reach)reach : LM_UNTOUCHED;
    writes->now.kinds = (unsigned)lm_take_varint(&frame);
    writes->now.reverted = lm_take_varint(&frame);
    writes->now.new_rows = lm_take_varint(&frame);
    writes->now.highest_number = (int64_t)(lm_take_varint(&frame) & INT64_MAX);
    writes->checked = take_checked(self, &frame);
    writes->reviewed = lm_take_varint(&frame);
    if (writes->now.reverted > self->txn->pin.version) lm_reject(&frame);
    if (reach > LM_REPLACES_ROWS || writes->now.new_rows > MAX_NEW_ROWS) lm_reject(&frame);
    return check_schema(writes, status) && take_rivals(writes, &frame, status) &&
           take_set(&frame, &writes->partitions, status) && take_erased(self, &frame, status) &&
           take_rows(self, &frame, status);
}

static bool take_table(lamina_txn *txn, lm_line *line, lamina_status *status) {
    receiver self = {.txn = txn, .catalog = lm_txn_catalog(txn), .line = line};
    bool ok = read_table(&self, status);
    for (size_t i = 0; i < self.sources.count; i++) lm_source_release(self.sources.items[i]);
    free(self.sources.items);
    lm_view_release(self.committed);
    free(self.row);
    lm_buffer_free(&self.encoded);
    return ok;
}

/* ---- Reads ------------------------------------------------------------------------------------------- */

static bool take_filters(lm_read_set *reads, lm_parser *frame, lamina_status *status) {
    lm_schema *schema = NULL;
    bool ok = true;
    for (size_t left = lm_take_count(frame); ok && left > 0; left--) {
        lm_schema *next = NULL;
        ok = take_schema(frame, &next, status);
        if (next != NULL) {
            lm_schema_release(schema);
            schema = next;
        }
        ok = ok && (schema != NULL || refuse("a filter", status)) &&
             lm_read_set_add_recorded(reads, schema, lm_take_sized(frame), status);
    }
    lm_schema_release(schema);
    return ok;
}

static bool take_reads(lamina_txn *txn, lm_line *line, lamina_status *status) {
    const receiver self = {.txn = txn, .catalog = lm_txn_catalog(txn)};
    lm_parser frame;
    if (!lm_frame_take(line, LM_FRAME_READS, &frame, status)) return false;
    lamina_table_id id = lm_take_varint(&frame);
    lm_read_set first = {.checked = take_checked(&self, &frame)};
    first.table = lm_catalog_table(self.catalog, id);
    first.everything = lm_take_varint(&frame) != 0;
    first.columns = lm_take_varint(&frame) != 0;
    if (first.table == NULL) return refuse("a table", status);
    if (!LM_PUSH(&txn->reads, first, status)) return false;
    lm_read_set *reads = &txn->reads.items[txn->reads.count - 1];
    return take_set(&frame, &reads->keys, status) && take_filters(reads, &frame, status) &&
           lm_frame_done(&frame, status);
}

/* ---- The transaction --------------------------------------------------------------------------------- */

/* The caller's lease has kept the evidence for conflicts so far, and the pin keeps it if the caller dies. */
static bool begin(lm_engine *engine, const lm_origin *origin, uint64_t version, uint64_t lease,
                  lamina_txn **txn, lamina_status *status) {
    if (!is_written(engine, version) || lease >> LM_LEASE_BITS != version)
        return refuse("its version", status);
    if (!LM_NEW(*txn, 1, status)) return false;
    **txn = (lamina_txn){.references = 1,
                         .engine = engine,
                         .pin = {.version = version, .may_write = true, .upkeep = true},
                         .origin = origin,
                         .writer.state = LM_CHECKING,
                         .claims_fd = -1};
    lm_catalog_lock(&engine->catalog);
    lm_pin_add(&engine->catalog, &(*txn)->pin);
    lm_catalog_unlock(&engine->catalog);
    return lm_signal_raised(engine->directory.signals_fd, LM_WRITER, lease) ||
           refuse("it has no lease", status);
}

static bool take_options(lamina_txn *txn, lm_parser *frame, lamina_status *status) {
    txn->durable = lm_take_varint(frame) != 0;
    lamina_txn_options options = {.serializable = lm_take_varint(frame) != 0};
    options.has_time = lm_take_varint(frame) != 0;
    options.time = lm_take_signed(frame);
    options.message = lm_take_text(frame);
    options.job = lm_take_text(frame);
    if (!lm_txn_take_options(txn, &options, status)) return false;
    txn->first_commit =
        (lamina_commit_info){0}; /* The commit looks for the job again, and compares its tables. */

    lm_parser tables = {.rest = lm_take_sized(frame)};
    lm_put(&txn->job_tables, tables.rest.data, tables.rest.size);
    while (tables.rest.size > 0) {
        lm_take_varint(&tables);
        if (lm_take_text(&tables) == NULL) return refuse("the tables of its job", status);
    }
    return lm_buffer_ok(&txn->job_tables, status);
}

static bool take_published(lamina_txn *txn, lm_parser *frame, lamina_status *status) {
    for (size_t left = lm_take_count(frame); left > 0; left--) {
        lm_published segment = {.name.table = lm_take_varint(frame)};
        segment.name.id = lm_take_varint(frame);
        const char *job = lm_take_text(frame);
        if (job == NULL || (job[0] != '\0' && !lm_check_name(job, "job", status)) ||
            !lm_is_segment_id(segment.name.id) || lm_txn_schema(txn, segment.name.table) == NULL) {
            return refuse("a segment", status);
        }
        memcpy(segment.job, job, strlen(job));
        if (!LM_PUSH(&txn->published, segment, status)) return false;
    }
    return true;
}

static bool check_names(const lamina_txn *txn, lamina_status *status) {
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        const lm_write_set *writes = txn->write_sets.items[i];
        const lm_schema *schema = writes->now.schema;
        if (!schema->dropped && lm_txn_named(txn, schema->definition.name) != writes->id)
            return refuse("two tables have one name", status);
    }
    return true;
}

static bool check_erasure(const lamina_txn *txn, lamina_status *status) {
    for (size_t i = 0; txn->erases && i < txn->write_sets.count; i++) {
        const lm_write_set *writes = txn->write_sets.items[i];
        if (writes->now.schema != writes->base || writes->now.view->count > 0 ||
            writes->now.reach > LM_SHARES_ROWS || writes->now.kinds != 0 || writes->now.new_rows > 0) {
            return refuse("an erasure", status);
        }
    }
    return true;
}

bool lm_receive_commit(lm_engine *engine, lm_line *line, lm_origin *origin, lamina_txn **txn,
                       lamina_status *status) {
    lm_parser frame;
    *txn = NULL;
    if (!lm_frame_take(line, LM_FRAME_COMMIT, &frame, status)) return false;
    origin->caller = lm_take_varint(&frame);
    uint64_t version = lm_take_varint(&frame);
    if (!begin(engine, origin, version, lm_take_varint(&frame), txn, status)) return false;
    if (!take_options(*txn, &frame, status) || !take_published(*txn, &frame, status)) return false;
    uint64_t tables = lm_take_varint(&frame);
    uint64_t reads = lm_take_varint(&frame);
    bool ok = lm_frame_done(&frame, status);
    for (uint64_t i = 0; ok && i < tables; i++) ok = take_table(*txn, line, status);
    for (uint64_t i = 0; ok && i < reads; i++) ok = take_reads(*txn, line, status);
    return ok && check_names(*txn, status) && check_erasure(*txn, status);
}
