/* Primary keys and partitions as bytes that compare as their values do.
 *   number     its rank, big-endian with the top bit flipped; so int and bigint keys are the same bytes
 *   text       its bytes, each 00 followed by 01, and then 00 00
 *   wide       the 16 bytes of a decimal of more than 18 digits
 *   key        its values, padded with zeros to eight bytes
 *   partition  for each value 00 if it is NULL, or else 01 and the value */
#ifndef LM_PART_ORDERED_H
#define LM_PART_ORDERED_H

#include "base/buffer.h"
#include "column/statistics.h"

void lm_put_key_text(lm_buffer *buffer, lm_bytes text);

/* Appends a value that is not NULL. No such form is a prefix of another of its type. */
static inline void lm_put_key_value(lm_buffer *buffer, const lamina_value *value) {
    if (lm_type_is_text(value->type)) {
        lm_put_key_text(buffer, lm_value_bytes(value));
    } else if (lm_type_is_wide(value->type)) {
        lm_put(buffer, value->bytes, LAMINA_WIDE_BYTES);
    } else {
        lm_put_ordered(buffer, (uint64_t)lm_value_rank(value) ^ UINT64_C(1) << 63);
    }
}

static inline void lm_pad_key(lm_buffer *key) {
    static const char padding[sizeof(uint64_t)] = {0};
    if (key->size < sizeof padding) lm_put(key, padding, sizeof padding - key->size);
}

/* Both replace the buffer's content by the form of row[columns[0]], row[columns[1]] and so on. If
 * `columns` is NULL, of the row's first `count` values. */
bool lm_encode_key(lm_buffer *key, const lamina_value *row, const size_t *columns, size_t count,
                   lamina_status *status);
bool lm_encode_partition(lm_buffer *partition, const lamina_value *row, const size_t *columns, size_t count,
                         lamina_status *status);

/* Both take the next value. Text is borrowed, so it is false, and `*value` is only fit for a message,
 * if the text has a zero byte. */
bool lm_take_key_value(lm_parser *key, lamina_type type, lamina_value *value);
bool lm_take_partition_value(lm_parser *partition, lamina_type type, lamina_value *value);

#endif
