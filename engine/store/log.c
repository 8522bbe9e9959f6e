/* A log is blocks of 32 KiB, each of records, and of padding where no header fits. A record has a checksum
 * (4 bytes), a length (2), a type (1), and a batch or a piece of one. */
#include "store/log.h"

#include "base/files.h"
#include "store/keys.h"

#include <pthread.h>

enum { BLOCK_BYTES = 32 * 1024, LENGTH_AT = 4, TYPE_AT = 6, HEADER_BYTES = 7 };
enum { WHOLE_BATCH = 1, FIRST_PIECE = 2, MIDDLE_PIECE = 3, LAST_PIECE = 4 };

/* A batch has a sequence number (8 bytes) and a count (4), and then that many writes. Each is a tag, the
 * sized key, and for a put the sized value. */
enum { BATCH_HEADER_BYTES = 12, DELETE = 0, PUT = 1 };

static uint32_t crc_table[256];
static pthread_once_t crc_table_once = PTHREAD_ONCE_INIT;

static void fill_crc_table(void) {
    const uint32_t castagnoli = 0x82f63b78;
    for (uint32_t byte = 0; byte < LM_LENGTH(crc_table); byte++) {
        uint32_t crc = byte;
        for (unsigned bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? castagnoli : 0);
        crc_table[byte] = crc;
    }
}

/* The checksum is the CRC-32C of the type and the content, rotated and offset. */
static uint32_t checksum_of(const char *record, size_t length) {
    const uint32_t offset = 0xa282ead8;
    uint32_t crc = UINT32_MAX;
    for (size_t i = TYPE_AT; i < HEADER_BYTES + length; i++) {
        crc = crc >> 8 ^ crc_table[(crc ^ (uint8_t)record[i]) & UINT8_MAX];
    }
    crc = ~crc;
    return (crc >> 15 | crc << 17) + offset;
}

static bool checksum_holds(const char *record, size_t length) {
    uint32_t stored = 0;
    memcpy(&stored, record, sizeof stored);
    return stored == checksum_of(record, length);
}

static size_t length_of(const char *record) {
    return (uint8_t)record[LENGTH_AT] | (size_t)(uint8_t)record[LENGTH_AT + 1] << 8;
}

static size_t rest_of_block(size_t at) {
    return BLOCK_BYTES - at % BLOCK_BYTES;
}

static bool has_plausible_header(lm_bytes log, size_t at) {
    const char *record = log.data + at;
    return log.size - at >= HEADER_BYTES && record[TYPE_AT] >= WHOLE_BATCH && record[TYPE_AT] <= LAST_PIECE &&
           HEADER_BYTES + length_of(record) <= rest_of_block(at);
}

static bool is_intact(lm_bytes log, size_t at) {
    const char *record = log.data + at;
    return has_plausible_header(log, at) && HEADER_BYTES + length_of(record) <= log.size - at &&
           checksum_holds(record, length_of(record));
}

static bool is_blank(lm_bytes log, size_t at) {
    while (at < log.size && log.data[at] == 0) at++;
    return at == log.size;
}

/* If the checksum fits what is there, the record is whole and its length is wrong. */
static bool looks_torn(lm_bytes log, size_t at) {
    size_t left = log.size - at;
    if (left < HEADER_BYTES || is_blank(log, at)) return true;
    return has_plausible_header(log, at) && HEADER_BYTES + length_of(log.data + at) > left &&
           !checksum_holds(log.data + at, left - HEADER_BYTES);
}

/* Joins the pieces from `at` to the end of the log, of which the last may be shorter than it says. */
static void join_pieces(lm_bytes log, size_t at, lm_buffer *batch) {
    while (at + HEADER_BYTES <= log.size) {
        if (rest_of_block(at) < HEADER_BYTES) {
            at += rest_of_block(at);
            continue;
        }
        size_t length = length_of(log.data + at);
        at += HEADER_BYTES;
        lm_put(batch, log.data + at, length < log.size - at ? length : log.size - at);
        at += length;
    }
}

static uint64_t sequence_of(const char *batch) {
    uint64_t sequence = 0;
    memcpy(&sequence, batch, sizeof sequence);
    return sequence;
}

/* A batch says itself where it ends. If it is sound as far as it goes, and goes on past the end of the log,
 * then all that is left belongs to it, however much a value in it may look like more records. */
static bool is_cut_short(lm_bytes batch, uint64_t earlier_sequence) {
    if (batch.size < BATCH_HEADER_BYTES) return false;
    if (earlier_sequence != 0 && sequence_of(batch.data) - earlier_sequence > UINT32_MAX) return false;
    uint32_t count = 0;
    memcpy(&count, batch.data + sizeof(uint64_t), sizeof count);
    lm_parser writes = {.rest = batch};
    lm_take(&writes, BATCH_HEADER_BYTES);
    for (; count > 0 && !writes.failed; count--) {
        uint8_t tag = lm_take_byte(&writes);
        uint64_t key_size = lm_take_varint(&writes);
        if (tag > PUT || key_size > sizeof(lm_key)) return false;
        lm_take(&writes, key_size);
        if (tag == PUT) lm_take_sized(&writes);
    }
    return writes.failed;
}

/* A commit puts its own record first. */
static uint64_t commit_in(const char *record) {
    if (record[TYPE_AT] != WHOLE_BATCH && record[TYPE_AT] != FIRST_PIECE) return 0;
    lm_parser batch = {.rest = {record + HEADER_BYTES, length_of(record)}};
    lm_take(&batch, BATCH_HEADER_BYTES);
    if (lm_take_byte(&batch) != PUT) return 0;
    lm_bytes key = lm_take_sized(&batch);
    return key.size > 0 && key.data[0] == LM_KEY_COMMIT ? lm_key_number(key, 0) : 0;
}

/* Past a flaw it looks for a record at every byte, to learn whether the log goes on. */
static lm_log_survey walk(lm_bytes log, lm_log_kind kind, lm_buffer *last_batch) {
    lm_log_survey survey = {0};
    uint64_t sequence = 0;
    bool flawed = false;
    for (size_t at = 0; at < log.size;) {
        const char *record = log.data + at;
        if (rest_of_block(at) < HEADER_BYTES) {
            at += rest_of_block(at);
        } else if (is_intact(log, at)) {
            at += HEADER_BYTES + length_of(record);
            bool ends_batch = record[TYPE_AT] == WHOLE_BATCH || record[TYPE_AT] == LAST_PIECE;
            if (record[TYPE_AT] == WHOLE_BATCH && length_of(record) >= BATCH_HEADER_BYTES)
                sequence = sequence_of(record + HEADER_BYTES);
            if (flawed) survey.state = LM_LOG_DAMAGED;
            if (!flawed && ends_batch) survey.sound_bytes = at;
            if (commit_in(record) > survey.last_commit) survey.last_commit = commit_in(record);
        } else if (flawed) {
            at++;
        } else {
            flawed = true;
            survey.state = looks_torn(log, at) ? LM_LOG_TORN : LM_LOG_DAMAGED;
            if (survey.state == LM_LOG_DAMAGED || kind != LM_OF_BATCHES) continue;
            join_pieces(log, survey.sound_bytes, last_batch);
            if (is_cut_short(lm_buffer_bytes(last_batch), sequence)) break;
        }
    }
    if (!flawed && survey.sound_bytes + HEADER_BYTES <= log.size) survey.state = LM_LOG_TORN;
    return survey;
}

bool lm_log_examine(const char *path, lm_log_kind kind, lm_log_survey *survey, lamina_status *status) {
    lm_buffer content = {0};
    lm_buffer last_batch = {0};
    pthread_once(&crc_table_once, fill_crc_table);
    bool ok = lm_read_file(path, &content, status);
    if (ok) *survey = walk(lm_buffer_bytes(&content), kind, &last_batch);
    ok = ok && lm_buffer_ok(&last_batch, status);
    lm_buffer_free(&last_batch);
    lm_buffer_free(&content);
    return ok;
}

void lm_log_frame(lm_bytes batch, lm_buffer *log) {
    enum { PIECE_BYTES = BLOCK_BYTES - HEADER_BYTES };
    pthread_once(&crc_table_once, fill_crc_table);
    for (size_t at = 0; at < batch.size; at += PIECE_BYTES) {
        bool last = batch.size - at <= PIECE_BYTES;
        uint16_t length = last ? (uint16_t)(batch.size - at) : PIECE_BYTES;
        char header[HEADER_BYTES] = {0};
        memcpy(header + LENGTH_AT, &length, sizeof length);
        header[TYPE_AT] = last ? LAST_PIECE : MIDDLE_PIECE;
        if (at == 0) header[TYPE_AT] = last ? WHOLE_BATCH : FIRST_PIECE;
        size_t start = log->size;
        lm_put(log, header, sizeof header);
        lm_put(log, batch.data + at, length);
        if (log->failed) return;
        uint32_t checksum = checksum_of(log->data + start, length);
        memcpy(log->data + start, &checksum, sizeof checksum);
    }
}
