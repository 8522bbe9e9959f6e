/* Rows are sorted by radix on one word of their first key, and those that tie by the next word, and so on. */
#include "query/order.h"

#include "base/parallel.h"

enum { FEW_ROWS = 6, FEW_WORDS = 48, TEXT_STEP = 7, MOST_TEXT_STEPS = 8, MOST_DIGIT_BITS = 11 };
enum { ROWS_PER_THREAD = 4 * LM_BATCH_ROWS, TASKS_PER_THREAD = 8, MOST_TASKS = 64, AHEAD = 16 };

int lm_compare_rows(lm_ordering ordering, const lm_array *left, uint32_t left_row, const lm_array *right,
                    uint32_t right_row) {
    for (const lamina_sort_key *key = ordering.keys; key < ordering.keys + ordering.count; key++) {
        const lm_array *first = &left[key->column];
        const lm_array *second = &right[key->column];
        bool first_is_null = lm_array_is_null(first, left_row);
        bool second_is_null = lm_array_is_null(second, right_row);
        if (first_is_null != second_is_null) return first_is_null == key->nulls_first ? -1 : 1;
        if (first_is_null) continue;
        int order = 0;
        if (lm_array_has_integers(first) && !second->boxed) {
            int64_t x = first->words[lm_array_item(first, left_row)];
            int64_t y = second->words[lm_array_item(second, right_row)];
            order = (x > y) - (x < y);
        } else {
            const lamina_value x = lm_array_value(first, left_row);
            const lamina_value y = lm_array_value(second, right_row);
            order = lm_scalar_compare(&x, &y);
        }
        if (order != 0) return (order < 0) != key->descending ? -1 : 1;
    }
    return 0;
}

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t word;
    uint32_t row;
} item;

typedef struct {
    const lamina_query *query;
    const lm_array *columns;
    item *spare;
    lamina_status *status;
    unsigned threads;
} sorting;

typedef struct {
    const lm_array *columns;
    lm_ordering ordering;
} comparing;

static int compare_items(const void *left_item, const void *right_item, void *context) {
    const comparing *by = context;
    uint32_t left = ((const item *)left_item)->row;
    uint32_t right = ((const item *)right_item)->row;
    int order = lm_compare_rows(by->ordering, by->columns, left, by->columns, right);
    return order != 0 ? order : (left > right) - (left < right);
}

static void sort_by_comparing(comparing by, item *items, size_t count) {
    if (count > FEW_ROWS) qsort_r(items, count, sizeof *items, compare_items, &by);
    for (size_t i = 1; count <= FEW_ROWS && i < count; i++) {
        const item moved = items[i];
        size_t place = i;
        for (; place > 0 && compare_items(&items[place - 1], &moved, &by) > 0; place--)
            items[place] = items[place - 1];
        items[place] = moved;
    }
}

static void insert_words(item *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        const item moved = items[i];
        size_t place = i;
        for (; place > 0 && items[place - 1].word > moved.word; place--) items[place] = items[place - 1];
        items[place] = moved;
    }
}

/* Sorts by the highest bits in which the words differ, and then each bucket by the rest. So only the first
 * pass leaves the processor's cache. */
static void sort_words(item *items, item *spare, size_t count) {
    if (count <= FEW_WORDS) {
        insert_words(items, count);
        return;
    }
    uint64_t least = items->word;
    uint64_t most = least;
    bool in_order = true;
    for (size_t i = 1; i < count; i++) {
        in_order &= items[i].word >= most;
        if (items[i].word < least) least = items[i].word;
        if (items[i].word > most) most = items[i].word;
    }
    if (in_order) return;
    int digit_bits = 63 - __builtin_clzll(count);
    if (digit_bits > MOST_DIGIT_BITS) digit_bits = MOST_DIGIT_BITS;
    int spread_bits = 64 - __builtin_clzll(most - least);
    int shift = spread_bits > digit_bits ? spread_bits - digit_bits : 0;
    size_t buckets = ((most - least) >> shift) + 1;
    uint32_t ends[(1 << MOST_DIGIT_BITS) + 1];
    memset(ends, 0, (buckets + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++) ends[((items[i].word - least) >> shift) + 1]++;
    for (size_t bucket = 1; bucket < buckets; bucket++) ends[bucket] += ends[bucket - 1];
    for (size_t i = 0; i < count; i++) spare[ends[(items[i].word - least) >> shift]++] = items[i];
    memcpy(items, spare, count * sizeof *items);
    for (size_t bucket = 0, first = 0; shift > 0 && bucket < buckets; first = ends[bucket++]) {
        if (ends[bucket] - first > 1) sort_words(items + first, spare, ends[bucket] - first);
    }
}

/* Seven bytes from `offset` on, and then how many are left, up to eight. */
static uint64_t text_word(const lamina_value *text, size_t offset) {
    size_t left = text->size - offset;
    return (lm_bytes_head((lm_bytes){text->bytes + offset, left}) & ~UINT64_C(0xff)) | (left < 8 ? left : 8);
}

static void load_words(const lm_array *column, size_t offset, bool descending, item *items, size_t count) {
    uint64_t flip = (descending ? UINT64_MAX : 0) ^ (column->boxed ? 0 : UINT64_C(1) << 63);
    if (column->boxed) {
        for (size_t i = 0; i < count; i++) {
            if (i + 2 * AHEAD < count) __builtin_prefetch(&column->values[items[i + 2 * AHEAD].row]);
            if (i + AHEAD < count) __builtin_prefetch(column->values[items[i + AHEAD].row].bytes + offset);
            items[i].word = text_word(&column->values[items[i].row], offset) ^ flip;
        }
    } else if (lm_type_is_real(column->type)) {
        for (size_t i = 0; i < count; i++)
            items[i].word = (uint64_t)lm_real_rank(column->reals[items[i].row]) ^ flip;
    } else {
        for (size_t i = 0; i < count; i++) items[i].word = (uint64_t)column->words[items[i].row] ^ flip;
    }
}

/* Moves the NULLs to their end, and returns how many there are. */
static size_t part_nulls(const sorting *self, const lamina_sort_key *key, item *items, size_t count) {
    const uint8_t *nulls = self->columns[key->column].nulls;
    size_t front = 0;
    size_t back = 0;
    if (nulls == NULL) return 0;
    for (size_t i = 0; i < count; i++) {
        const item moved = items[i];
        bool leads = (nulls[moved.row] != 0) == key->nulls_first;
        items[front] = self->spare[back] = moved;
        front += leads;
        back += !leads;
    }
    memcpy(items + front, self->spare, back * sizeof *items);
    return key->nulls_first ? front : back;
}

static bool sort_items(const sorting *self, lm_ordering ordering, size_t offset, item *items, size_t count);

/* The items are in the order of one word of the first key, which starts at `offset`. */
static bool sort_ties(const sorting *self, lm_ordering ordering, size_t offset, item *items, size_t count) {
    const lm_array *column = &self->columns[ordering.keys->column];
    const lm_ordering later = {ordering.keys + 1, ordering.count - 1};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && items[end].word == items[first].word) end++;
        if (end - first == 1) continue;
        bool goes_on = column->boxed && column->values[items[first].row].size > offset + TEXT_STEP;
        if (!sort_items(self, goes_on ? ordering : later, goes_on ? offset + TEXT_STEP : 0, items + first,
                        end - first)) {
            return false;
        }
    }
    return true;
}

typedef struct {
    const sorting *sorting;
    lm_ordering ordering;
    size_t offset;
    item *items;
    size_t starts[MOST_TASKS + 1]; /* No task starts within a tie. */
} tie_tasks;

static bool sort_ties_of_task(void *context, size_t task, lamina_status *status) {
    const tie_tasks *tasks = context;
    const sorting *shared = tasks->sorting;
    size_t first = tasks->starts[task];
    const sorting own = {shared->query, shared->columns, shared->spare + first, status, 1};
    return sort_ties(&own, tasks->ordering, tasks->offset, tasks->items + first,
                     tasks->starts[task + 1] - first);
}

static __attribute__((noinline)) bool sort_ties_on_threads(const sorting *self, lm_ordering ordering,
                                                           size_t offset, item *items, size_t count) {
    tie_tasks tasks = {self, ordering, .offset = offset, .items = items};
    size_t task_count =
        self->threads * TASKS_PER_THREAD < MOST_TASKS ? self->threads * TASKS_PER_THREAD : MOST_TASKS;
    for (size_t task = 1, end = 1; task <= task_count; task++) {
        if (end < count * task / task_count) end = count * task / task_count;
        while (end < count && items[end].word == items[end - 1].word) end++;
        tasks.starts[task] = end;
    }
    return lm_run_tasks(sort_ties_of_task, &tasks, task_count, self->threads, self->status);
}

/* The items tie on all earlier keys, and on the first `offset` bytes of this one. */
static bool sort_items(const sorting *self, lm_ordering ordering, size_t offset, item *items, size_t count) {
    if (ordering.count == 0 || count < 2) return true;
    const lamina_sort_key *key = ordering.keys;
    const lm_array *column = &self->columns[key->column];
    const lm_ordering later = {key + 1, ordering.count - 1};
    if (!lm_not_interrupted(self->query, self->status)) return false;
    if (count <= FEW_ROWS || (column->boxed && !lm_type_is_text(column->type)) ||
        offset > MOST_TEXT_STEPS * TEXT_STEP) {
        sort_by_comparing((comparing){self->columns, ordering}, items, count);
        return true;
    }
    size_t null_count = offset > 0 ? 0 : part_nulls(self, key, items, count);
    count -= null_count;
    if (!sort_items(self, later, 0, key->nulls_first ? items : items + count, null_count)) return false;
    if (key->nulls_first) items += null_count;
    load_words(column, offset, key->descending, items, count);
    sort_words(items, self->spare, count);
    if (!column->boxed && later.count == 0) return true;
    bool has_threads =
        self->threads > 1 && count >= 2 * ROWS_PER_THREAD && items->word != items[count - 1].word;
    return (has_threads ? sort_ties_on_threads : sort_ties)(self, ordering, offset, items, count);
}

bool lm_order_rows(const lamina_query *query, lm_ordering ordering, const lm_rows *rows, uint32_t **order,
                   lamina_status *status) {
    size_t count = rows->count;
    item *items = malloc(2 * count * sizeof *items);
    *order = items == NULL ? NULL : malloc(count * sizeof **order);
    bool ok = *order != NULL || lm_no_memory(status);
    for (uint32_t row = 0; ok && row < count; row++) items[row] = (item){0, row};
    ok = ok && sort_items(&(sorting){query, rows->columns, items + count, status,
                                     query->threaded ? 1 : lm_query_threads(query)},
                          ordering, 0, items, count);
    for (size_t i = 0; ok && i < count; i++) (*order)[i] = items[i].row;
    free(items);
    if (ok) return true;
    free(*order);
    *order = NULL;
    return false;
}
