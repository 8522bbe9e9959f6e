/* Merges tallies, and turns them into results. */
#include "query/tally.h"

#include "base/decimal.h"

#include <stdlib.h>

lm_tally_kind lm_tally_kind_of(const lm_measure *measure) {
    lm_storage storage = lm_type_storage(measure->type);
    switch (measure->function) {
    case LAMINA_SUM:
    case LAMINA_AVG:
        return storage == LM_REALS ? LM_SUMMING_REALS : LM_SUMMING_INTEGERS;
    case LAMINA_MIN:
    case LAMINA_MAX:
        return storage == LM_BYTES ? LM_PICKING_TEXT : LM_PICKING_NUMBER;
    default:
        return LM_COUNTING;
    }
}

static int64_t number_from_order(const lm_measure *measure, int64_t order) {
    int64_t number = measure->function == LAMINA_MAX ? ~order : order;
    return lm_type_storage(measure->type) == LM_REALS ? lm_flip_negative(number) : number;
}

static bool keep_text(lm_tally *total, lm_bytes text, lamina_status *status) {
    char *copy = realloc((void *)total->best_text.data, text.size + 1);
    if (copy == NULL) return lm_no_memory(status);
    total->best_text = (lm_bytes){memcpy(copy, text.data, text.size), text.size};
    return true;
}

bool lm_tallies_merge(const lm_measure *measure, lm_tally *totals, const uint32_t *groups,
                      const lm_tally *parts, const uint16_t *picks, size_t count, lamina_status *status) {
    lm_tally_kind kind = lm_tally_kind_of(measure);
    for (size_t i = 0; i < count; i++) {
        if (i + LM_PREFETCH_DISTANCE < count) __builtin_prefetch(&totals[groups[i + LM_PREFETCH_DISTANCE]]);
        const lm_tally *part = &parts[picks == NULL ? i : picks[i]];
        lm_tally *total = &totals[groups[i]];
        if (part->count == 0) continue;
        switch (kind) {
        case LM_COUNTING:
            break;
        case LM_SUMMING_INTEGERS:
            total->integer_sum += part->integer_sum;
            break;
        case LM_SUMMING_REALS:
            lm_real_sum_add(&total->real_sum, part->real_sum.sum);
            total->real_sum.error += part->real_sum.error;
            break;
        case LM_PICKING_NUMBER:
            if (total->count == 0 || part->best_number < total->best_number)
                total->best_number = part->best_number;
            break;
        case LM_PICKING_TEXT:
            if (total->count > 0 && !lm_tally_prefers(measure, part->best_text, total->best_text)) break;
            if (!keep_text(total, part->best_text, status)) return false;
            break;
        }
        total->count += part->count;
    }
    return true;
}

void lm_tallies_release(const lm_measure *measure, lm_tally *totals, size_t count) {
    if (lm_tally_kind_of(measure) != LM_PICKING_TEXT) return;
    for (size_t i = 0; i < count; i++) free((void *)totals[i].best_text.data);
}

static lamina_value integer_mean(const lm_measure *measure, const lm_tally *tally, const lm_tally *high) {
    lm_int128 sum = tally->integer_sum;
    double total = sum == (int64_t)sum ? (double)(int64_t)sum : (double)sum;
    if (high != NULL) {
        lm_int128 upper = high->integer_sum + (sum >> 64);
        lm_int128 whole = (lm_int128)((lm_uint128)upper << 64 | (uint64_t)sum);
        total = upper == (int64_t)upper ? (double)whole : (double)upper * 0x1p64;
    }
    return lamina_double(total / ((double)tally->count * (double)lm_wide_power_of_ten(measure->type.scale)));
}

static bool fail_to_sum(const lm_measure *measure, lamina_type type, lamina_status *status) {
    char name[LAMINA_TEXT_SIZE];
    return lm_fail(status, LAMINA_LIMIT, "the sum of column '%s' overflows %s", measure->column,
                   lamina_type_name(type, name));
}

static bool decimal_sum(const lm_measure *measure, const lm_tally *tally, const lm_tally *high,
                        lamina_value *value, char room[LAMINA_WIDE_BYTES], lamina_status *status) {
    enum { EXTRA_DIGITS = 10 };
    lm_int128 sum = tally->integer_sum;
    lamina_type type = measure->type;
    type.precision += EXTRA_DIGITS;
    if (type.precision > LAMINA_MAX_PRECISION) type.precision = LAMINA_MAX_PRECISION;
    if (high != NULL) {
        lm_int128 upper = high->integer_sum + (sum >> 64);
        if (upper != (int64_t)upper) return fail_to_sum(measure, type, status);
        sum = (lm_int128)((lm_uint128)upper << 64 | (uint64_t)sum);
    } else if (lm_wide_fits(sum, LAMINA_NARROW_PRECISION)) {
        type.precision = LAMINA_NARROW_PRECISION;
    }
    if (!lm_wide_fits(sum, type.precision)) return fail_to_sum(measure, type, status);
    *value = lm_value_of_units(type, sum, room);
    return true;
}

static lamina_value real_sum_value(const lm_measure *measure, const lm_tally *tally) {
    /* Once the sum is infinite, its error is NaN and means nothing. */
    double sum = tally->real_sum.sum;
    if (isfinite(tally->real_sum.error)) sum += tally->real_sum.error;
    return lamina_double(measure->function == LAMINA_AVG ? sum / (double)tally->count : sum);
}

bool lm_tally_value(const lm_measure *measure, const lm_tally *tally, const lm_tally *high,
                    lamina_value *value, char room[LAMINA_WIDE_BYTES], lamina_status *status) {
    lm_tally_kind kind = lm_tally_kind_of(measure);
    if (kind == LM_COUNTING) {
        *value = lamina_bigint((int64_t)tally->count);
    } else if (tally->count == 0) {
        *value = (lamina_value){0};
    } else if (kind == LM_SUMMING_INTEGERS && measure->function == LAMINA_AVG) {
        *value = integer_mean(measure, tally, high);
    } else if (kind == LM_SUMMING_INTEGERS && measure->type.kind == LAMINA_DECIMAL) {
        return decimal_sum(measure, tally, high, value, room, status);
    } else if (kind == LM_SUMMING_INTEGERS) {
        *value = lamina_bigint((int64_t)tally->integer_sum);
        return value->integer == tally->integer_sum || fail_to_sum(measure, value->type, status);
    } else if (kind == LM_SUMMING_REALS) {
        *value = real_sum_value(measure, tally);
    } else if (kind == LM_PICKING_NUMBER) {
        *value =
            (lamina_value){.type = measure->type, .integer = number_from_order(measure, tally->best_number)};
    } else {
        *value =
            (lamina_value){measure->type, (uint32_t)tally->best_text.size, .bytes = tally->best_text.data};
    }
    return true;
}
