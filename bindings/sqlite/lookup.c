#include "lookup.h"

#include "convert.h"
#include "hash.h"
#include "spill.h"

#include <errno.h>
#include <math.h>
#include <stdalign.h>
#include <stdlib.h>

#define MOST_BYTES ((size_t)48 * 1024 * 1024)
#define CHUNK_BYTES (256 * 1024)
#define NULL_HASH 1
#define LONGEST_NUMBER 64
#define PAST_INTEGERS 0x1p63

/* The bytes of its strings follow its values. */
struct lq_entry {
    lq_entry *next;
    uint64_t hash;
    uint64_t version;
    uint64_t id;
    lamina_value values[];
};

typedef struct chunk {
    struct chunk *older;
    size_t free_bytes;
    alignas(lq_entry) char memory[];
} chunk;

struct lq_lookup {
    chunk *newest_chunk;
    size_t bytes;
    lq_entry **buckets; /* NULL if the entries are on disk. */
    size_t mask;
    lq_spill spill;
};

/* ---- Hashes ------------------------------------------------------------------------------------ */

static bool is_within_integers(double real) {
    return real >= -PAST_INTEGERS && real < PAST_INTEGERS;
}

/* A whole number hashes as an integer. The other way round, long ids would share a hash by the thousand. */
static uint64_t hash_double(double real) {
    bool is_integer = is_within_integers(real) && real == (double)(int64_t)real;
    return is_integer ? lq_hash_bits((uint64_t)(int64_t)real) : lq_hash_real(real);
}

static bool is_read_whole(const char *text, const char *end) {
    return end != text && end[strspn(end, " \t\n\v\f\r")] == '\0';
}

/* Beside a column of integers, the texts '05' and '5.0' equal 5. */
static uint64_t hash_text(const char *bytes, size_t size) {
    if (size == 0 || size >= LONGEST_NUMBER || bytes[0] > '9') return lq_hash_bytes(bytes, size);
    char text[LONGEST_NUMBER];
    char *end = NULL;
    memcpy(text, bytes, size);
    text[size] = '\0';
    errno = 0;
    long long integer = strtoll(text, &end, 10);
    if (errno == 0 && is_read_whole(text, end)) return lq_hash_bits((uint64_t)integer);
    double real = strtod(text, &end);
    return is_read_whole(text, end) && is_within_integers(real) ? hash_double(real)
                                                                : lq_hash_bytes(bytes, size);
}

static uint64_t hash_value(const lamina_value *value) {
    switch (value->type.kind) {
    case LAMINA_NULL:
        return NULL_HASH;
    case LAMINA_FLOAT:
    case LAMINA_DOUBLE:
        return isnan(value->real) ? NULL_HASH : hash_double(value->real);
    case LAMINA_STRING:
        return hash_text(value->bytes, value->size);
    case LAMINA_BINARY:
        return lq_hash_bytes(value->bytes, value->size);
    case LAMINA_DATE:
        return lq_hash_bits((uint64_t)(value->integer * LQ_MICROSECONDS_PER_DAY));
    case LAMINA_TIMESTAMP:
        return lq_hash_bits((uint64_t)value->integer);
    default:
        if (value->type.scale > 0) return hash_double(lq_decimal_real(value));
        return lq_hash_bits((uint64_t)value->integer);
    }
}

static bool hash_argument(sqlite3_value *argument, lamina_type type, uint64_t *hash, lamina_status *status) {
    lamina_value value = lq_plain_value(argument);
    int64_t time = 0;
    if (value.type.kind == LAMINA_STRING && lq_is_time(type)) {
        if (lq_parse_time(value.bytes, value.size, &time)) {
            value = (lamina_value){.type.kind = LAMINA_TIMESTAMP, .integer = time};
        }
    } else if (value.type.kind == LAMINA_STRING && !lq_is_bytes(type)) {
        if (!lq_numeric_value(argument, &value, status)) return false;
    }
    *hash = hash_value(&value);
    return true;
}

static uint64_t combine(uint64_t hash, uint64_t next) {
    return hash * 31 + next;
}

/* False for a row that no arguments can match. */
static bool hash_row(const lq_access *access, const lq_row *row, uint64_t *hash) {
    *hash = 0;
    for (size_t i = 0; i < access->term_count; i++) {
        const lq_term *term = &access->terms[i];
        if (!lq_is_equality(term)) continue;
        const lamina_value value = lq_row_value(access, row, term->column);
        if (value.type.kind == LAMINA_NULL && term->comparison == LQ_EQ) return false;
        *hash = combine(*hash, hash_value(&value));
    }
    return true;
}

/* ---- Entries ----------------------------------------------------------------------------------- */

static size_t entry_size(const lq_row *row, size_t width) {
    size_t size = sizeof(lq_entry) + width * sizeof(lamina_value);
    for (size_t i = 0; i < width; i++) size += lq_is_bytes(row->values[i].type) ? row->values[i].size : 0;
    return size;
}

static void point_to_own_bytes(lq_entry *entry, size_t width) {
    const char *bytes = (const char *)(entry->values + width);
    for (size_t i = 0; i < width; i++) {
        if (!lq_is_bytes(entry->values[i].type)) continue;
        entry->values[i].bytes = bytes;
        bytes += entry->values[i].size;
    }
}

static void fill_entry(lq_entry *entry, const lq_row *row, size_t width, uint64_t hash) {
    *entry = (lq_entry){.hash = hash, .version = row->version, .id = row->id};
    char *bytes = (char *)(entry->values + width);
    for (size_t i = 0; i < width; i++) {
        const lamina_value *value = &row->values[i];
        entry->values[i] = *value;
        if (lq_is_bytes(value->type) && value->size > 0) bytes = mempcpy(bytes, value->bytes, value->size);
    }
    point_to_own_bytes(entry, width);
}

/* Skips the rows that nothing can match. */
static bool read_hashed(lq_reader *reader, lq_row *row, uint64_t *hash, lamina_status *status) {
    do {
        if (!lq_reader_next(reader, row, status)) return false;
    } while (row->values != NULL && !hash_row(reader->access, row, hash));
    return true;
}

/* ---- Building ---------------------------------------------------------------------------------- */

static void *allocate(lq_lookup *lookup, size_t size) {
    size = (size + alignof(lq_entry) - 1) / alignof(lq_entry) * alignof(lq_entry);
    if (lookup->newest_chunk == NULL || lookup->newest_chunk->free_bytes < size) {
        size_t bytes = size > CHUNK_BYTES / 4 ? size : CHUNK_BYTES;
        chunk *fresh = malloc(sizeof *fresh + bytes);
        if (fresh == NULL) return NULL;
        fresh->older = lookup->newest_chunk;
        fresh->free_bytes = bytes;
        lookup->newest_chunk = fresh;
        lookup->bytes += bytes;
    }
    lookup->newest_chunk->free_bytes -= size;
    return lookup->newest_chunk->memory + lookup->newest_chunk->free_bytes;
}

/* `newest` lists the entries backwards, so each bucket ends up in the order of the scan. */
static bool fill_buckets(lq_lookup *lookup, lq_entry *newest, size_t count) {
    size_t size = 1;
    while (size < count * 2) size *= 2;
    lookup->buckets = calloc(size, sizeof *lookup->buckets);
    if (lookup->buckets == NULL) return false;
    lookup->mask = size - 1;
    while (newest != NULL) {
        lq_entry *entry = newest;
        lq_entry **bucket = &lookup->buckets[entry->hash & lookup->mask];
        newest = entry->next;
        entry->next = *bucket;
        *bucket = entry;
    }
    return true;
}

/* Leaves the lookup without buckets if the rows take too much memory. */
static bool fill_memory(lq_lookup *lookup, lq_reader *reader, lamina_status *status) {
    size_t width = reader->access->width;
    lq_entry *newest = NULL;
    for (size_t count = 0; lookup->bytes <= MOST_BYTES; count++) {
        lq_row row = {0};
        uint64_t hash = 0;
        if (!read_hashed(reader, &row, &hash, status)) return false;
        if (row.values == NULL) return fill_buckets(lookup, newest, count) || lq_no_memory(status);
        lq_entry *entry = allocate(lookup, entry_size(&row, width));
        if (entry == NULL) return lq_no_memory(status);
        fill_entry(entry, &row, width, hash);
        entry->next = newest;
        newest = entry;
    }
    return true;
}

static bool fill_disk(lq_lookup *lookup, lq_reader *reader, lamina_status *status) {
    size_t width = reader->access->width;
    lq_entry *entry = NULL;
    size_t capacity = 0;
    lq_row row = {0};
    uint64_t hash = 0;
    bool ok = lq_spill_open(&lookup->spill, status) && read_hashed(reader, &row, &hash, status);
    while (ok && row.values != NULL) {
        size_t size = entry_size(&row, width);
        ok = lq_reserve(&entry, &capacity, size, 1) || lq_no_memory(status);
        if (ok) fill_entry(entry, &row, width, hash);
        ok = ok && lq_spill_add(&lookup->spill, hash, entry, size, status) &&
             read_hashed(reader, &row, &hash, status);
    }
    free(entry);
    return ok && lq_spill_finish(&lookup->spill, status);
}

static bool build(const lq_access *access, bool (*fill)(lq_lookup *, lq_reader *, lamina_status *),
                  lq_lookup **lookup, lamina_status *status) {
    *lookup = calloc(1, sizeof **lookup);
    if (*lookup == NULL) return lq_no_memory(status);
    lq_reader reader;
    bool ok = lq_reader_open(&reader, access, NULL, status) && fill(*lookup, &reader, status);
    lq_reader_close(&reader);
    if (!ok || ((*lookup)->buckets == NULL && (*lookup)->spill.connection == NULL)) {
        lq_lookup_free(*lookup);
        *lookup = NULL;
    }
    return ok;
}

bool lq_lookup_build(const lq_access *access, lq_lookup **lookup, lamina_status *status) {
    if (!build(access, fill_memory, lookup, status)) return false;
    return *lookup != NULL || access->by_key || build(access, fill_disk, lookup, status);
}

void lq_lookup_free(lq_lookup *lookup) {
    if (lookup == NULL) return;
    while (lookup->newest_chunk != NULL) {
        chunk *freed = lookup->newest_chunk;
        lookup->newest_chunk = freed->older;
        free(freed);
    }
    lq_spill_close(&lookup->spill);
    free(lookup->buckets);
    free(lookup);
}

/* ---- Finding ----------------------------------------------------------------------------------- */

bool lq_lookup_serves(const lq_access *access, sqlite3_value **arguments) {
    for (size_t i = 0; i < access->term_count; i++) {
        const lq_term *term = &access->terms[i];
        if (!lq_is_equality(term) || access->source->columns[term->column].type.kind != LAMINA_STRING)
            continue;
        /* SQLite may compare a double with text by its first 15 digits. */
        if (sqlite3_value_type(arguments[i]) == SQLITE_FLOAT) return false;
    }
    return true;
}

bool lq_lookup_find(const lq_access *access, sqlite3_value **arguments, lq_matches *matches,
                    lamina_status *status) {
    lq_lookup *lookup = access->lookup;
    *matches = (lq_matches){.access = access};
    for (size_t i = 0; i < access->term_count; i++) {
        const lq_term *term = &access->terms[i];
        uint64_t hash = 0;
        if (!lq_is_equality(term)) continue;
        if (!hash_argument(arguments[i], access->source->columns[term->column].type, &hash, status))
            return false;
        matches->hash = combine(matches->hash, hash);
    }
    if (lookup->buckets == NULL)
        return lq_spill_search(&lookup->spill, matches->hash, &matches->search, status);
    matches->next = lookup->buckets[matches->hash & lookup->mask];
    return true;
}

static bool next_on_disk(lq_matches *matches, const lq_entry **entry, lamina_status *status) {
    const void *record = NULL;
    size_t size = 0;
    if (!lq_spill_next(&matches->access->lookup->spill, matches->search, &record, &size, status))
        return false;
    if (record == NULL) return true;
    if (!lq_reserve(&matches->copy, &matches->copy_capacity, size, 1)) return lq_no_memory(status);
    *entry = memcpy(matches->copy, record, size);
    point_to_own_bytes(matches->copy, matches->access->width);
    return true;
}

bool lq_matches_next(lq_matches *matches, lq_row *row, lamina_status *status) {
    const lq_entry *entry = matches->next;
    while (entry != NULL && entry->hash != matches->hash) entry = entry->next;
    matches->next = entry != NULL ? entry->next : NULL;
    if (matches->search != NULL && !next_on_disk(matches, &entry, status)) return false;
    *row = entry != NULL ? (lq_row){entry->values, entry->version, entry->id} : (lq_row){0};
    return true;
}

void lq_matches_close(lq_matches *matches) {
    if (matches->search != NULL) lq_spill_end_search(&matches->access->lookup->spill, matches->search);
    free(matches->copy);
    *matches = (lq_matches){0};
}
