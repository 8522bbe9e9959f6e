#include "table/entry.h"

static size_t width_of(const lm_entry *entry) {
    return entry->layout == NULL ? 0 : entry->layout->count;
}

static bool has_text(const lamina_value *value) {
    return lm_type_storage(value->type) == LM_BYTES;
}

size_t lm_entry_bytes(const lm_entry *entry) {
    size_t bytes = sizeof *entry + entry->sort_key.partition.size + entry->key.size;
    for (size_t i = 0; i < width_of(entry); i++) {
        bytes += sizeof(lamina_value) + (has_text(&entry->values[i]) ? entry->values[i].size : 0);
    }
    return bytes;
}

static lm_bytes move_text(lm_bytes text, char **space) {
    lm_bytes moved = {*space, text.size};
    if (text.size > 0) memcpy(*space, text.data, text.size);
    *space += text.size;
    return moved;
}

bool lm_entry_copy(const lm_entry *entry, lm_entry **copy, lamina_status *status) {
    size_t bytes = lm_entry_bytes(entry);
    *copy = lm_allocate(1, bytes, status);
    if (*copy == NULL) return false;
    lamina_value *values = (lamina_value *)(*copy + 1);
    char *space = (char *)(values + width_of(entry));
    for (size_t i = 0; i < width_of(entry); i++) {
        values[i] = entry->values[i];
        if (has_text(&values[i])) values[i].bytes = move_text(lm_value_bytes(&values[i]), &space).data;
    }
    atomic_init(&(*copy)->references, 1);
    (*copy)->sort_key = (lm_sort_key){move_text(entry->sort_key.partition, &space), entry->sort_key.address};
    (*copy)->killed_version = entry->killed_version;
    (*copy)->layout = entry->layout == NULL ? NULL : lm_layout_hold(entry->layout);
    (*copy)->key = move_text(entry->key, &space);
    (*copy)->values = values;
    (*copy)->bytes = bytes;
    return true;
}

lm_entry *lm_entry_hold(lm_entry *entry) {
    lm_reference(&entry->references);
    return entry;
}

void lm_entry_release(lm_entry *entry) {
    if (entry == NULL || !lm_unreference(&entry->references)) return;
    lm_layout_release(entry->layout);
    free(entry);
}

int lm_entry_order(const void *left, const void *right) {
    return lm_address_compare((*(lm_entry *const *)left)->sort_key.address,
                              (*(lm_entry *const *)right)->sort_key.address);
}

lm_key lm_entry_key(const lm_entry *entry, uint64_t table, uint64_t generation) {
    return LM_KEY(LM_KEY_TAIL, table, generation, entry->sort_key.address.version,
                  entry->sort_key.address.row_id);
}

/* killed version, partition (sized); and unless it is a delete: key (sized), layout, values. */
void lm_put_entry(lm_buffer *buffer, const lm_entry *entry) {
    lm_put_varint(buffer, entry->killed_version);
    lm_put_sized(buffer, entry->sort_key.partition);
    if (entry->layout == NULL) return;
    lm_put_sized(buffer, entry->key);
    lm_put_layout(buffer, entry->layout);
    lm_put_values(buffer, entry->values, entry->layout->count);
}

static bool take_shared_layout(lm_parser *parser, lm_layout **shared, lamina_status *status) {
    lm_layout *layout = NULL;
    if (!lm_take_layout(parser, &layout, status)) return false;
    if (*shared != NULL && lm_layout_equal(*shared, layout)) {
        lm_layout_release(layout);
    } else {
        lm_layout_release(*shared);
        *shared = layout;
    }
    return true;
}

bool lm_entry_parse(lm_bytes key, lm_bytes record, lm_layout **layout, lm_entry **entry,
                    lamina_status *status) {
    lm_parser parser = {.rest = record};
    lm_entry parsed = {.sort_key.address = {lm_key_number(key, 2), lm_key_number(key, 3)}};
    lamina_value *values = NULL;
    parsed.killed_version = lm_take_varint(&parser);
    parsed.sort_key.partition = lm_take_sized(&parser);
    if (parser.rest.size > 0) {
        parsed.key = lm_take_sized(&parser);
        if (parsed.key.size > 0 && parsed.key.size < sizeof(uint64_t))
            lm_reject(&parser); /* Keys are padded. */
        if (!take_shared_layout(&parser, layout, status) || !LM_NEW(values, (*layout)->count, status))
            return false;
        lm_take_values(&parser, *layout, values);
        parsed.layout = *layout;
        parsed.values = values;
    }
    bool ok =
        lm_parser_done(&parser, "a row of a recent commit", status) && lm_entry_copy(&parsed, entry, status);
    free(values);
    return ok;
}
