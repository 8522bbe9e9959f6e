#include "part/addresses.h"

void lm_addresses_release(lm_addresses *addresses) {
    for (unsigned chunk = 0; chunk < LM_LENGTH(addresses->chunks); chunk++) {
        lm_cache_release(addresses->chunks[chunk]);
    }
    *addresses = (lm_addresses){0};
}

bool lm_addresses_load(lm_addresses *addresses, lm_part *part, const lm_block *block, lamina_status *status) {
    lm_addresses_release(addresses);
    bool one_version = block->first.version == block->last.version;
    const bool known[LM_FIRST_COLUMN_CHUNK] = {
        [LM_VERSION_CHUNK] = one_version,
        [LM_ROW_ID_CHUNK] = one_version && block->last.row_id - block->first.row_id == block->rows - 1,
        [LM_END_CHUNK] = block->min_end == block->max_end,
    };
    for (unsigned chunk = 0; chunk < LM_LENGTH(known); chunk++) {
        if (known[chunk] || lm_block_numbers(part, block, chunk, &addresses->chunks[chunk], status)) continue;
        lm_addresses_release(addresses);
        return false;
    }
    addresses->block = block;
    return true;
}

/* It has no branch that depends on the rows, for the processor would guess half of them wrong. */
static uint32_t seek_within(const lm_addresses *addresses, lm_address address, uint32_t low, uint32_t high) {
    for (uint32_t count = high - low; count > 0; count /= 2) {
        const lm_address middle = lm_address_at(addresses, low + count / 2);
        bool is_below = (middle.version < address.version) |
                        ((middle.version == address.version) & (middle.row_id < address.row_id));
        low += is_below * ((count + 1) / 2);
    }
    return low;
}

static bool is_consecutive_to(const lm_addresses *addresses, lm_address address) {
    const lm_block *block = addresses->block;
    return addresses->chunks[LM_ROW_ID_CHUNK] == NULL && address.version == block->first.version &&
           address.row_id - block->first.row_id < block->rows;
}

uint32_t lm_addresses_seek(const lm_addresses *addresses, lm_address address) {
    if (is_consecutive_to(addresses, address))
        return (uint32_t)(address.row_id - addresses->block->first.row_id);
    return seek_within(addresses, address, 0, addresses->block->rows);
}

bool lm_addresses_find_from(const lm_addresses *addresses, lm_address address, uint32_t *row) {
    enum { STRIDE = 127 };
    const uint32_t rows = addresses->block->rows;
    if (is_consecutive_to(addresses, address)) return lm_addresses_find(addresses, address, row);
    uint32_t low = *row;
    uint32_t stride = STRIDE;
    for (; low + stride < rows && lm_address_compare(lm_address_at(addresses, low + stride), address) < 0;
         stride = 2 * stride + 1) {
        low += stride + 1;
    }
    *row = seek_within(addresses, address, low, low + stride < rows ? low + stride : rows);
    return *row < rows && lm_address_compare(lm_address_at(addresses, *row), address) == 0;
}

bool lm_addresses_find(const lm_addresses *addresses, lm_address address, uint32_t *row) {
    *row = lm_addresses_seek(addresses, address);
    return *row < addresses->block->rows && lm_address_compare(lm_address_at(addresses, *row), address) == 0;
}

/* The first block that does not end before the sort key. */
static size_t seek_block(const lm_blocks *list, lm_sort_key sort_key) {
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (lm_sort_key_compare(lm_block_last(&list->blocks[middle]), sort_key) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool starts_by(const lm_blocks *list, size_t block, lm_sort_key sort_key) {
    return block < list->count && lm_sort_key_compare(lm_block_first(&list->blocks[block]), sort_key) <= 0;
}

bool lm_part_find(lm_part *part, const lm_blocks *list, lm_sort_key sort_key, lm_match *match,
                  lamina_status *status) {
    size_t block = seek_block(list, sort_key);
    *match = (lm_match){.position.block = (uint32_t)block};
    if (!starts_by(list, block, sort_key)) return true;
    lm_addresses addresses = {0};
    if (!lm_addresses_load(&addresses, part, &list->blocks[block], status)) return false;
    match->found = lm_addresses_find(&addresses, sort_key.address, &match->position.row);
    if (match->found) match->end = lm_end_at(&addresses, match->position.row);
    lm_addresses_release(&addresses);
    return true;
}

/* Both blocks are of one partition. Goes on from `*row`, and adds to the `*count` ends so far. */
static void match_kills(const lm_addresses *rows, const lm_addresses *kills, uint32_t *row, lm_killed *killed,
                        uint32_t *count) {
    uint32_t kill = lm_addresses_seek(kills, rows->block->first);
    while (*row < rows->block->rows && kill < kills->block->rows) {
        const lm_address target = lm_address_at(kills, kill);
        if (lm_address_compare(rows->block->last, target) < 0) return;
        const uint32_t place = is_consecutive_to(rows, target) ? lm_addresses_seek(rows, target) : 0;
        if (place > *row) *row = place;
        int order = lm_address_compare(lm_address_at(rows, *row), target);
        if (order == 0) {
            uint64_t end = lm_end_at(kills, kill);
            lm_mask_add(&killed->rows, *row);
            killed->ends[(*count)++] = end;
            if (end > killed->max_end) killed->max_end = end;
        }
        if (order <= 0) (*row)++;
        if (order >= 0) kill++;
    }
}

static bool derive_killed(lm_part *part, const lm_block *block, lm_part *killer, lm_killed *killed,
                          uint32_t *count, lamina_status *status) {
    const lm_blocks *list = &killer->kills;
    lm_addresses rows = {0};
    lm_addresses kills = {0};
    uint32_t row = 0;
    bool ok = lm_addresses_load(&rows, part, block, status);
    for (size_t i = seek_block(list, lm_block_first(block)); ok && starts_by(list, i, lm_block_last(block));
         i++) {
        ok = lm_addresses_load(&kills, killer, &list->blocks[i], status);
        if (ok) match_kills(&rows, &kills, &row, killed, count);
    }
    lm_addresses_release(&rows);
    lm_addresses_release(&kills);
    return ok;
}

bool lm_part_killed(lm_part *part, const lm_block *block, lm_part *killer, lm_cached **killed,
                    lamina_status *status) {
    *killed = NULL;
    if (!starts_by(&killer->kills, seek_block(&killer->kills, lm_block_first(block)), lm_block_last(block))) {
        return true;
    }
    lm_cache_key key = lm_part_cache_key(part, block->first_chunk, LM_KILLED, killer->serial);
    *killed = lm_cache_find(part->env->cache, key);
    if (*killed != NULL) return true;

    uint32_t count = 0;
    lm_killed *roomy = malloc(sizeof *roomy + block->rows * sizeof(uint64_t));
    if (roomy == NULL) return lm_no_memory(status);
    memset(roomy, 0, sizeof *roomy);
    bool ok = derive_killed(part, block, killer, roomy, &count, status);
    size_t bytes = sizeof *roomy + count * sizeof(uint64_t);
    lm_killed *exact = ok ? lm_allocate(1, bytes, status) : NULL;
    if (exact != NULL) memcpy(exact, roomy, bytes);
    free(roomy);
    return exact != NULL && lm_cache_insert(part->env->cache, key, exact, bytes, killed, status);
}
