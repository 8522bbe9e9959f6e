#include "base/sorter.h"

#include "harness.h"

/* Keys that share a start, end in zeros and repeat, so that every way of settling a tie is needed. */
static size_t random_key(char *key, size_t shared, size_t longest, unsigned letters) {
    size_t size = random_below(20) == 0 ? random_below(shared + 1) : shared + random_below(longest + 1);
    for (size_t i = 0; i < size; i++) key[i] = (char)(i < shared ? i % 2 : random_below(letters) * 51);
    return size;
}

static void sort_and_verify(uint32_t count, size_t shared, size_t longest, unsigned letters) {
    lamina_status status;
    lm_sorter sorter = {.directory = "/tmp"};
    uint64_t digest = 0;
    char key[1024];
    for (uint32_t number = 0; number < count; number++) {
        const lm_bytes bytes = {key, random_key(key, shared, longest, letters)};
        digest += lm_hash_bytes(bytes) ^ number;
        CHECK(lm_sorter_add(&sorter, bytes, (lm_bytes){(const char *)&number, sizeof number}, &status));
    }
    CHECK(lm_sorter_sort(&sorter, &status));

    lm_bytes last = {key, 0};
    int64_t last_number = -1;
    for (;;) {
        lm_record record;
        bool found = false;
        uint32_t number = 0;
        CHECK(lm_sorter_next(&sorter, &record, &found, &status));
        if (!found) break;
        memcpy(&number, record.payload.data, sizeof number);
        int order = lm_bytes_compare(last, record.key);
        CHECK(order < 0 || (order == 0 && last_number < number));
        digest -= lm_hash_bytes(record.key) ^ number;
        memcpy(key, record.key.data, last.size = record.key.size);
        last_number = number;
    }
    CHECK_EQUAL(digest, 0);
    lm_sorter_free(&sorter);
}

TEST(keys_come_in_order_and_equal_ones_as_they_were_added) {
    static const size_t SIZES[] = {0, 1, 7, 8, 9, 17, 40, 400};
    for (unsigned round = 0; round < 200; round++) {
        sort_and_verify((uint32_t)random_below(round % 2 == 0 ? 60 : 2000), SIZES[random_below(8)],
                        SIZES[random_below(8)], (unsigned)random_between(1, 6));
    }
}

TEST(so_they_do_when_they_spill) {
    sort_and_verify(120000, 600, 6, 4);
}
