#include "table/ranges.h"

#include "part/ordered.h"

enum { MAX_RANGES = 16384 };

/* The values that a filter lists for a column, in order. */
typedef struct {
    bool has_null;
    const lamina_value *values;
    size_t count; /* With NULL. */
} choices;

/* Takes the shortest list. */
static bool list_choices(const lm_filter *filter, size_t column, choices *shortest) {
    static const lamina_value NULL_VALUE;
    bool listed = false;
    for (size_t i = 0; i < filter->count; i++) {
        const lm_term *term = &filter->terms[i];
        choices these = {0};
        if (term->column != column || !lm_predicate_listed(term->predicate, &these.values, &these.count))
            continue;
        bool in_key = column < filter->schema->width && filter->schema->columns[column].key_position > 0;
        these.has_null = !in_key && lm_predicate_passes(term->predicate, &NULL_VALUE);
        these.count += these.has_null;
        if (!listed || these.count < shortest->count) *shortest = these;
        listed = true;
    }
    return listed;
}

static lamina_value choose(choices list, uint64_t number) {
    return list.has_null && number == 0 ? (lamina_value){0} : list.values[number - list.has_null];
}

bool lm_filter_fixes(const lm_filter *filter, size_t column, lamina_value *value) {
    choices list = {0};
    if (!list_choices(filter, column, &list) || list.count != 1) return false;
    *value = choose(list, 0);
    return true;
}

typedef struct {
    const lamina_value *value; /* NULL if there is none. */
    bool past;
} bound;

static bool find_bounds(const lm_filter *filter, size_t column, bound *low, bound *high) {
    *low = (bound){NULL, false};
    *high = (bound){NULL, true};
    for (size_t i = 0; i < filter->count; i++) {
        lamina_test test;
        const lamina_value *value = NULL;
        if (filter->terms[i].column != column ||
            !lm_predicate_compares(filter->terms[i].predicate, &test, &value))
            continue;
        const bound found = {value, test == LAMINA_GT || test == LAMINA_LE};
        if (test == LAMINA_GT || test == LAMINA_GE) {
            if (low->value == NULL || lm_value_compare(value, low->value) > 0) *low = found;
        } else if (high->value == NULL || lm_value_compare(value, high->value) < 0) {
            *high = found;
        }
    }
    return low->value != NULL || high->value != NULL;
}

lm_ranges lm_ranges_plan(const lm_filter *filter, const lm_index *index) {
    lm_ranges ranges = {.filter = filter, .index = index, .count = 1};
    for (; ranges.listed < index->width; ranges.listed++) {
        size_t column = index->columns[ranges.listed];
        choices list = {0};
        if (!list_choices(filter, column, &list) || ranges.count * list.count > MAX_RANGES) {
            bound low;
            bound high;
            ranges.bounded = find_bounds(filter, column, &low, &high);
            break;
        }
        ranges.count *= list.count;
        ranges.lists_null |= list.has_null;
    }
    return ranges;
}

void lm_ranges_free(lm_ranges *ranges) {
    lm_buffer_free(&ranges->low);
    lm_buffer_free(&ranges->high);
}

bool lm_ranges_leave_conditions(const lm_ranges *ranges) {
    for (size_t i = 0; i < ranges->filter->count; i++) {
        size_t at = 0;
        while (at < lm_ranges_depth(ranges) && ranges->index->columns[at] != ranges->filter->terms[i].column)
            at++;
        if (at == lm_ranges_depth(ranges)) return true;
    }
    return false;
}

static void put_bounds(lm_ranges *ranges, lm_key_range *range) {
    size_t place = ranges->index->columns[ranges->listed];
    const lm_column *column = &ranges->filter->schema->columns[place];
    bound low;
    bound high;
    find_bounds(ranges->filter, place, &low, &high);
    if (low.value != NULL) {
        lm_put_index_value(&ranges->low, column, low.value);
    } else if (column->key_position == 0) {
        /* No comparison passes NULL. */
        lm_put_index_value(&ranges->low, column, &(lamina_value){0});
        low.past = true;
    }
    if (high.value != NULL) lm_put_index_value(&ranges->high, column, high.value);
    range->low.past = low.past;
    range->high.past = high.past;
}

bool lm_ranges_get(lm_ranges *ranges, uint64_t number, lm_key_range *range, lamina_status *status) {
    lm_assert(number < ranges->count);
    const lm_index *index = ranges->index;
    lm_buffer_clear(&ranges->low);
    lm_buffer_clear(&ranges->high);
    uint64_t step = ranges->count;
    for (size_t i = 0; i < ranges->listed; i++) {
        choices list = {0};
        list_choices(ranges->filter, index->columns[i], &list);
        lm_assert(list.count > 0 && step >= list.count);
        step /= list.count;
        const lamina_value value = choose(list, number / step % list.count);
        lm_put_index_value(&ranges->low, &ranges->filter->schema->columns[index->columns[i]], &value);
    }
    *range = (lm_key_range){.high.past = true, .is_one_key = ranges->listed == index->width};
    if (range->is_one_key) lm_pad_key(&ranges->low);
    if (ranges->bounded) {
        lm_put(&ranges->high, ranges->low.data, ranges->low.size);
        put_bounds(ranges, range);
    }
    range->low.prefix = lm_buffer_bytes(&ranges->low);
    range->high.prefix = lm_buffer_bytes(ranges->bounded ? &ranges->high : &ranges->low);
    return lm_buffer_ok(&ranges->low, status) && lm_buffer_ok(&ranges->high, status);
}
