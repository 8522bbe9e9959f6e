/* The operators against plain loops, on enough rows for threads (pthread_create), and with a budget so small
 * that everything spills. SQL's specs cover the meaning of each function. */
#include "harness.h"

#include "base/files.h"
#include "base/memory.h"
#include "base/value.h"
#include "lamina_query.h"

#include <math.h>

enum { ID, SMALL, SPARSE, TEXT, REAL, MONEY, WIDE, COLUMNS };
enum { BIG, LITTLE, TABLES };

/* TSan is ten times slower, and a race shows in the first rounds. */
#ifdef __SANITIZE_THREAD__
enum { JOIN_ROUNDS = 8, EXPRESSION_ROUNDS = 10 };
#else
enum { JOIN_ROUNDS = 24, EXPRESSION_ROUNDS = 150 };
#endif

static const size_t ROW_COUNTS[TABLES] = {70000, 40};
static const size_t PLACES[COLUMNS] = {ID, SMALL, SPARSE, TEXT, REAL, MONEY, WIDE};
static const lamina_type BOOLEAN = {.kind = LAMINA_BOOLEAN};
static const lamina_type BIGINT = {.kind = LAMINA_BIGINT};
static const lamina_type TYPES[COLUMNS] = {
    {.kind = LAMINA_BIGINT}, {.kind = LAMINA_INT},   {.kind = LAMINA_BIGINT}, {.kind = LAMINA_STRING},
    {.kind = LAMINA_DOUBLE}, {LAMINA_DECIMAL, 9, 2}, {LAMINA_DECIMAL, 30, 1}};

static lamina_status status;
static lm_arena arena;
static char directory[PATH_MAX];
static lamina_db *roomy, *cramped;
static lamina_txn *reader;
static lamina_table *tables[TABLES];
static lamina_value *stored[TABLES];

#define OK(call) ((call) == LAMINA_OK ? (void)0 : FAIL("%s", status.message))

static void *copy_of(const void *items, size_t size) {
    void *copy = lm_arena_allocate(&arena, size, &status);
    CHECK(copy != NULL);
    return items == NULL ? copy : memcpy(copy, items, size);
}

#define LIST(type, ...) ((type *)copy_of((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})))
#define COUNT(type, ...) LM_LENGTH(((type[]){__VA_ARGS__}))

static lamina_value random_value(size_t column, size_t row) {
    lamina_value value = {.type = TYPES[column], .integer = (int64_t)row};
    char text[40];
    int64_t pick = random_between(0, random_below(2) == 0 ? 20 : 9000);
    if (column == ID) return value;
    if (random_below(12) == 0) return (lamina_value){0};
    if (column == SMALL) value.integer = pick % 23 - 5;
    if (column == SPARSE) value.integer = pick == 3 ? INT64_MIN : (pick - 9) * 1000003;
    if (column == REAL) value.real = pick == 4 ? NAN : (double)(pick - 9) / 8;
    if (column == MONEY) value.integer = (pick - 9) * 37;
    if (column == WIDE) {
        lm_int128 units = (pick - 9) * lm_wide_power_of_ten(row % 20000 > 15000 ? 20 : 1);
        value = lm_value_of_units(value.type, units, copy_of(NULL, LAMINA_WIDE_BYTES));
    }
    if (column != TEXT) return value;
    size_t size =
        pick == 0 ? 0 : (size_t)sprintf(text, "%s%d", pick % 3 == 0 ? "a longer text " : "", (int)pick);
    return lamina_string(copy_of(text, size), size);
}

static void fill(lamina_txn *txn, size_t table) {
    static const char *const NAMES[] = {"id", "small", "sparse", "text", "real", "money", "wide"};
    lamina_column columns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) columns[i] = (lamina_column){.name = NAMES[i], .type = TYPES[i]};
    const lamina_definition definition = {table == BIG ? "big" : "little", columns, COLUMNS, NAMES,
                                          .key_count = 1};
    lamina_table_id id = 0;
    lamina_write *write = NULL;
    OK(lamina_create_table(txn, &definition, &id, &status));
    OK(lamina_write_open(txn, id, &(lamina_write_options){0}, &write, &status));
    stored[table] = copy_of(NULL, ROW_COUNTS[table] * COLUMNS * sizeof(lamina_value));
    for (size_t row = 0; row < ROW_COUNTS[table]; row++) {
        for (size_t i = 0; i < COLUMNS; i++) stored[table][row * COLUMNS + i] = random_value(i, row);
        OK(lamina_write_row(write, &stored[table][row * COLUMNS], &status));
    }
    OK(lamina_write_finish(write, &status));
    lamina_write_close(write);
    OK(lamina_table_open(txn, id, &tables[table], &status));
}

static void open_all(void) {
    if (roomy != NULL) return;
    snprintf(directory, sizeof directory, "%s/lamina-query-XXXXXX", lm_temporary_directory());
    CHECK(mkdtemp(directory) != NULL);
    OK(lamina_open(directory, &(lamina_options){.no_sync = true, .threads = 3}, &roomy, &status));
    OK(lamina_open(directory, &(lamina_options){.memory_mb = 0.001F}, &cramped, &status));
    OK(lamina_begin(roomy, NULL, &reader, &status));
    for (size_t table = 0; table < TABLES; table++) fill(reader, table);
}

/* ---- Building plans ------------------------------------------------------------------------------ */

typedef const lamina_expr *expr;
typedef const lamina_plan *plan;

static expr column(size_t index) {
    return LIST(lamina_expr, {LAMINA_EXPR_COLUMN, TYPES[index % COLUMNS], .index = index});
}

static expr constant(lamina_value value) {
    return LIST(lamina_expr, {LAMINA_EXPR_CONSTANT, value.type, .value = value});
}

#define CALL(name, type, ...)                                                                                \
    LIST(lamina_expr,                                                                                        \
         {LAMINA_EXPR_CALL, type, LIST(expr, __VA_ARGS__), COUNT(expr, __VA_ARGS__), .function = (name)})

static plan scan(size_t table) {
    open_all();
    return LIST(lamina_plan, {LAMINA_PLAN_SCAN, TYPES, COLUMNS, .table = table, .columns = PLACES});
}

static plan project(plan input, const expr *expressions, size_t count) {
    lamina_type *types = copy_of(NULL, count * sizeof *types);
    for (size_t i = 0; i < count; i++) types[i] = expressions[i]->type;
    return LIST(lamina_plan, {LAMINA_PLAN_PROJECT, types, count, LIST(plan, input), 1, expressions,
                              .expression_count = count});
}

/* ---- Comparing results --------------------------------------------------------------------------- */

typedef LM_LIST(uint64_t) digests;

static void add_digest(digests *rows, const lamina_value *row, size_t width) {
    uint64_t digest = 0;
    for (const lamina_value *value = row; value < row + width; value++) {
        bool has_bytes = lm_type_storage(value->type) == LM_BYTES;
        digest = lm_hash_integer(digest + value->type.kind) ^
                 (has_bytes ? lm_hash_bytes(lm_value_bytes(value)) : (uint64_t)value->integer);
    }
    CHECK(LM_PUSH(rows, digest, &status));
}

static lamina_code run(plan root, lamina_db *db, digests *rows, uint64_t *spilled_bytes) {
    lamina_query *query = NULL;
    lamina_cursor *cursor = NULL;
    const lamina_value *row = NULL;
    OK(lamina_query_open(&root, 1, COLUMNS, NULL, &query, &status));
    OK(lamina_query_start(query, &(lamina_run_options){tables, TABLES, .db = db, .timed = true}, &status));
    OK(lamina_query_cursor(query, 0, &cursor, &status));
    while (lamina_cursor_next(cursor, &row, &status) == LAMINA_OK && row != NULL)
        add_digest(rows, row, root->width);
    for (; spilled_bytes != NULL && root->input_count > 0; root = root->inputs[0]) {
        *spilled_bytes += lamina_query_profile(query, root).spilled_bytes;
    }
    lamina_query_close(query);
    return status.code;
}

static int compare_digests(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* Frees the expected rows, and returns how many bytes spilled with the small budget. */
static uint64_t check_rows(plan root, digests *expected, bool keeps_order_in_spilling) {
    uint64_t spilled_bytes = 0;
    for (int spills = 0; spills < 2; spills++) {
        digests rows = {0};
        CHECK_EQUAL(spilled_bytes, 0);
        OK(run(root, spills ? cramped : roomy, &rows, &spilled_bytes));
        CHECK_EQUAL(rows.count, expected->count);
        if (spills && !keeps_order_in_spilling && rows.count > 0) {
            qsort(rows.items, rows.count, sizeof *rows.items, compare_digests);
            qsort(expected->items, rows.count, sizeof *rows.items, compare_digests);
        }
        for (size_t i = 0; i < rows.count; i++) CHECK_EQUAL(rows.items[i], expected->items[i]);
        free(rows.items);
    }
    free(expected->items);
    return spilled_bytes;
}

/* ---- Joins --------------------------------------------------------------------------------------- */

static bool rows_match(plan join, const lamina_value *left, const lamina_value *right) {
    for (const lamina_join_key *key = join->keys; key < join->keys + join->key_count; key++) {
        size_t at = key->left->index;
        if (lm_value_compare(&left[at], &right[at]) != 0 || (lm_is_null(&left[at]) && !key->null_matches))
            return false;
    }
    return join->condition == NULL || (!lm_is_null(&left[MONEY]) && !lm_is_null(&right[MONEY]) &&
                                       left[MONEY].integer < right[MONEY].integer);
}

static void join_by_loops(plan join, size_t left, size_t right, digests *rows) {
    lamina_join_kind kind = join->join;
    bool *matched = copy_of(NULL, ROW_COUNTS[right]);
    const lamina_value null = {0};
    for (size_t i = 0; i < ROW_COUNTS[left]; i++) {
        const lamina_value *row = &stored[left][i * COLUMNS];
        bool found = false;
        for (size_t j = 0; j < ROW_COUNTS[right]; j++) {
            if (!rows_match(join, row, &stored[right][j * COLUMNS])) continue;
            found = matched[j] = true;
            if (kind <= LAMINA_JOIN_FULL)
                add_digest(rows, (lamina_value[]){*row, stored[right][j * COLUMNS + TEXT]}, 2);
        }
        if (!found && (kind == LAMINA_JOIN_LEFT || kind == LAMINA_JOIN_FULL))
            add_digest(rows, (lamina_value[]){*row, null}, 2);
        if (kind == (found ? LAMINA_JOIN_SEMI : LAMINA_JOIN_ANTI)) add_digest(rows, row, 1);
    }
    for (size_t j = 0; j < ROW_COUNTS[right]; j++) {
        const lamina_value *row = &stored[right][j * COLUMNS];
        if (!matched[j] && (kind == LAMINA_JOIN_RIGHT || kind == LAMINA_JOIN_FULL)) {
            add_digest(rows, (lamina_value[]){null, row[TEXT]}, 2);
        }
        if (kind == (matched[j] ? LAMINA_JOIN_RIGHT_SEMI : LAMINA_JOIN_RIGHT_ANTI)) add_digest(rows, row, 1);
    }
}

TEST(joins_of_every_kind_agree_with_loops) {
    for (size_t round = 0; round < JOIN_ROUNDS; round++) {
        lamina_join_kind kind = round % 8;
        size_t left = random_below(3) == 0 ? LITTLE : BIG;
        size_t width = kind <= LAMINA_JOIN_FULL ? 2 * COLUMNS : COLUMNS;
        lamina_type *types = copy_of(NULL, width * sizeof *types);
        for (size_t i = 0; i < width; i++) types[i] = TYPES[i % COLUMNS];
        lamina_join_key *keys = copy_of(NULL, 2 * sizeof *keys);
        for (size_t i = 0; i < 2; i++) {
            expr key = column(random_below(COLUMNS));
            keys[i] = (lamina_join_key){key, key, random_below(4) == 0};
        }
        lamina_plan *join =
            LIST(lamina_plan, {LAMINA_PLAN_JOIN, types, width, LIST(plan, scan(left), scan(1 - left)), 2,
                               .join = kind, .keys = keys, .key_count = 1 + (random_below(4) == 0)});
        if (random_below(2) == 0)
            join->condition = CALL("<", BOOLEAN, column(MONEY), column(COLUMNS + MONEY));
        digests expected = {0};
        join_by_loops(join, left, 1 - left, &expected);
        CHECK(check_rows(project(join, LIST(expr, column(ID), column(COLUMNS + TEXT)), width / COLUMNS),
                         &expected, false) > 0);
    }
}

/* ---- Sorts and groups ---------------------------------------------------------------------------- */

static int compare_by_keys(plan sort, size_t count, const lamina_value *left, const lamina_value *right) {
    for (const lamina_sort_key *key = sort->order; key < sort->order + count; key++) {
        int order = lm_value_compare(&left[key->column], &right[key->column]);
        bool has_null = lm_is_null(&left[key->column]) || lm_is_null(&right[key->column]);
        if (order != 0) return (has_null ? !key->nulls_first : key->descending) ? -order : order;
    }
    return 0;
}

static int compare_rows(const void *left_row, const void *right_row, void *sort) {
    const lamina_value *left = *(lamina_value *const *)left_row;
    const lamina_value *right = *(lamina_value *const *)right_row;
    int order = compare_by_keys(sort, ((plan)sort)->order_count, left, right);
    return order != 0 ? order : left < right ? -1 : 1;
}

static lamina_plan *random_sort(const lamina_value ***sorted) {
    lamina_sort_key *keys = copy_of(NULL, 3 * sizeof *keys);
    for (size_t i = 0; i < 3; i++) {
        keys[i] = (lamina_sort_key){random_between(SMALL, WIDE), random_below(2) == 0, random_below(2) == 0};
    }
    lamina_plan *sort = LIST(lamina_plan, {LAMINA_PLAN_SORT, TYPES, COLUMNS, LIST(plan, scan(BIG)), 1,
                                           .order = keys, .order_count = random_between(1, 3)});
    *sorted = copy_of(NULL, ROW_COUNTS[BIG] * sizeof **sorted);
    for (size_t row = 0; row < ROW_COUNTS[BIG]; row++) (*sorted)[row] = &stored[BIG][row * COLUMNS];
    qsort_r(*sorted, ROW_COUNTS[BIG], sizeof **sorted, compare_rows, sort);
    return sort;
}

TEST(sorts_are_stable_with_and_without_a_limit) {
    for (size_t round = 0; round < 6; round++) {
        const lamina_value **sorted = NULL;
        plan sort = random_sort(&sorted);
        int64_t most = round % 3 == 0 ? -1 : random_between(1, round % 3 == 1 ? 30 : 12000);
        int64_t skipped = random_between(0, 50);
        digests expected = {0};
        for (size_t row = skipped; row < (most < 0 ? ROW_COUNTS[BIG] : (size_t)(skipped + most)); row++) {
            add_digest(&expected, sorted[row], COLUMNS);
        }
        const expr *bounds = LIST(expr, constant(lamina_bigint(most)), constant(lamina_bigint(skipped)));
        plan limit = LIST(lamina_plan, {LAMINA_PLAN_LIMIT, TYPES, COLUMNS, LIST(plan, sort), 1, bounds,
                                        .expression_count = 2});
        CHECK(check_rows(limit, &expected, true) > 0 || most >= 0);
    }
}

TEST(ranks_count_within_their_partitions) {
    for (size_t round = 0; round < 6; round++) {
        const lamina_value **sorted = NULL;
        lamina_plan *rank = random_sort(&sorted);
        lamina_type *types = copy_of(NULL, (COLUMNS + 3) * sizeof *types);
        for (size_t i = 0; i < COLUMNS + 3; i++) types[i] = i < COLUMNS ? TYPES[i] : BIGINT;
        rank->kind = LAMINA_PLAN_RANK;
        rank->types = types;
        rank->width = COLUMNS + 3;
        rank->partition_count = random_below(rank->order_count + 1);
        rank->row_count = round % 3 == 0 ? 0 : random_between(1, 4);
        digests expected = {0};
        lamina_value row[COLUMNS + 3];
        lamina_value *ranks = row + COLUMNS;
        for (size_t i = 0; i < ROW_COUNTS[BIG]; i++) {
            memcpy(row, sorted[i], COLUMNS * sizeof *row);
            if (i == 0 || compare_by_keys(rank, rank->partition_count, sorted[i - 1], row) != 0) {
                ranks[0] = ranks[1] = ranks[2] = lamina_bigint(1);
            } else if (ranks[0].integer++,
                       compare_by_keys(rank, rank->order_count, sorted[i - 1], row) != 0) {
                ranks[1] = ranks[0];
                ranks[2].integer++;
            }
            if (rank->row_count == 0 || ranks[1].integer <= (int64_t)rank->row_count)
                add_digest(&expected, row, COLUMNS + 3);
        }
        check_rows(rank, &expected, true);
    }
}

enum { ROWS, MONEY_SUM, GREATEST_TEXT, LEAST_REAL, FIRST_ID, DISTINCT_SMALL, REAL_SUM, MEASURES };

static void measure_by_loops(const lamina_value *const *rows, size_t count, lamina_value *measures) {
    uint64_t smalls = 0;
    measures[ROWS] = lamina_bigint((int64_t)count);
    measures[FIRST_ID] = rows[0][ID];
    for (size_t i = 0; i < count; i++) {
        const lamina_value *row = rows[i];
        if (!lm_is_null(&row[SMALL])) smalls |= UINT64_C(1) << (row[SMALL].integer + 5);
        if (!lm_is_null(&row[MONEY])) measures[MONEY_SUM].type = TYPES[MONEY];
        measures[MONEY_SUM].integer += row[MONEY].integer;
        if (lm_value_compare(&row[TEXT], &measures[GREATEST_TEXT]) > 0) measures[GREATEST_TEXT] = row[TEXT];
        if (lm_is_null(&row[REAL])) continue;
        if (lm_is_null(&measures[LEAST_REAL]) || lm_value_compare(&row[REAL], &measures[LEAST_REAL]) < 0) {
            measures[LEAST_REAL] = row[REAL];
        }
        if (row[SMALL].integer > 0)
            measures[REAL_SUM] = lamina_double(measures[REAL_SUM].real + row[REAL].real);
    }
    measures[DISTINCT_SMALL] = lamina_bigint(__builtin_popcountll(smalls));
}

TEST(groups_agree_with_loops) {
    const lamina_measure_plan measures[MEASURES] = {
        {"count", .type = BIGINT},
        {"sum", {LAMINA_DECIMAL, 18, 2}, LIST(expr, column(MONEY)), .argument_count = 1},
        {"max", TYPES[TEXT], LIST(expr, column(TEXT)), .argument_count = 1},
        {"min", TYPES[REAL], LIST(expr, column(REAL)), .argument_count = 1},
        {"first", BIGINT, LIST(expr, column(ID)), .argument_count = 1},
        {"count", BIGINT, LIST(expr, column(SMALL)), 1, .distinct = true},
        {"sum", TYPES[REAL], LIST(expr, column(REAL)), 1,
         .filter = CALL(">", BOOLEAN, column(SMALL), constant(lamina_bigint(0)))},
    };
    for (size_t round = 0; round < 8; round++) {
        const lamina_value **sorted = NULL;
        plan sort = random_sort(&sorted);
        size_t key_count = sort->order_count;
        lamina_type types[3 + MEASURES];
        expr keys[3];
        for (size_t i = 0; i < key_count; i++) types[i] = (keys[i] = column(sort->order[i].column))->type;
        for (size_t i = 0; i < MEASURES; i++) types[key_count + i] = measures[i].type;
        size_t *ends =
            copy_of(NULL, 2 * ROW_COUNTS[BIG] * sizeof *ends); /* Of the group that each row starts. */
        for (size_t first = 0, end = 0; first < ROW_COUNTS[BIG]; first = end) {
            while (end < ROW_COUNTS[BIG] && compare_by_keys(sort, key_count, sorted[first], sorted[end]) == 0)
                end++;
            memcpy(&ends[2 * sorted[first][ID].integer], (size_t[]){first, end}, 2 * sizeof *ends);
        }
        digests expected = {0};
        for (const size_t *group = ends; group < ends + 2 * ROW_COUNTS[BIG]; group += 2) {
            lamina_value row[3 + MEASURES] = {0};
            if (group[1] == 0) continue;
            for (size_t i = 0; i < key_count; i++) row[i] = sorted[group[0]][keys[i]->index];
            measure_by_loops(sorted + group[0], group[1] - group[0], row + key_count);
            add_digest(&expected, row, key_count + MEASURES);
        }
        const lamina_plan aggregate = {LAMINA_PLAN_AGGREGATE,
                                       types,
                                       key_count + MEASURES,
                                       sort->inputs,
                                       1,
                                       keys,
                                       key_count,
                                       .measures = measures,
                                       .measure_count = MEASURES};
        check_rows(&aggregate, &expected, false);
    }
}

/* ---- Expressions --------------------------------------------------------------------------------- */

static expr random_number(unsigned depth);

static expr random_test(unsigned depth) {
    static const char *const COMPARISONS[] = {"=", "<>", "<", "<=", ">", ">=", "is"};
    size_t pick = depth == 0 ? 9 : random_below(9);
    if (pick < 2)
        return CALL(pick == 0 ? "and" : "or", BOOLEAN, random_test(depth - 1), random_test(depth - 1));
    if (pick == 2) return CALL("not", BOOLEAN, random_test(depth - 1));
    if (pick == 3) return CALL("is_null", BOOLEAN, random_number(depth - 1));
    if (pick == 4) return CALL("in", BOOLEAN, column(SPARSE), column(ID), constant(lamina_bigint(1000003)));
    const char *comparison = COMPARISONS[random_below(LM_LENGTH(COMPARISONS))];
    if (pick == 5)
        return CALL(comparison, BOOLEAN, column(REAL), column(random_below(2) == 0 ? REAL : SMALL));
    return CALL(comparison, BOOLEAN, random_number(depth / 2), random_number(depth / 2));
}

static expr cast(expr argument, lamina_type type) {
    return LIST(lamina_expr, {LAMINA_EXPR_CAST, type, LIST(expr, argument), 1, .mode = LAMINA_TRY_CAST});
}

static expr random_number(unsigned depth) {
    static const char *const OPERATORS[] = {"+", "-", "*", "/", "%"};
    static const size_t NUMBERS[] = {ID, SMALL, SMALL, MONEY, MONEY, WIDE};
    if (depth == 0) {
        return random_below(3) == 0 ? constant(lamina_bigint(random_between(-3, 9)))
                                    : column(NUMBERS[random_below(6)]);
    }
    expr x = random_number(depth - 1);
    expr y = random_below(5) == 0 ? x : random_number(depth - 1);
    size_t pick = random_below(10);
    uint8_t scale = x->type.scale > y->type.scale ? x->type.scale : y->type.scale;
    lamina_type type = {LAMINA_DECIMAL, LAMINA_MAX_PRECISION,
                        pick == 2 ? x->type.scale + y->type.scale : scale};
    if (x->type.kind != LAMINA_DECIMAL && y->type.kind != LAMINA_DECIMAL) type = BIGINT;
    if (pick < 5) return CALL(OPERATORS[pick], type, x, y);
    if (pick == 5) return cast(x, (lamina_type){LAMINA_DECIMAL, random_between(5, 20), random_between(0, 4)});
    if (pick == 8) return CALL(random_below(2) == 0 ? "negate" : "abs", x->type, x);
    if (pick == 9) return CALL("round", x->type, x, constant(lamina_bigint(random_between(-1, 2))));
    if (pick == 6) return CALL("coalesce", type, cast(x, type), cast(y, type));
    return CALL("case", type, random_test(depth - 1), cast(x, type), random_test(0), cast(y, type),
                cast(x, type));
}

static expr with_parameters(expr original) {
    lamina_expr *copy = LIST(lamina_expr, *original);
    expr *arguments = copy_of(NULL, copy->argument_count * sizeof *arguments);
    for (size_t i = 0; i < copy->argument_count; i++) arguments[i] = with_parameters(original->arguments[i]);
    copy->arguments = arguments;
    if (copy->kind == LAMINA_EXPR_COLUMN) copy->kind = LAMINA_EXPR_PARAMETER;
    return copy;
}

/* A subplan that takes the columns as its parameters works on one row, and so without any kernel. */
TEST(whole_arrays_give_what_single_rows_give) {
    expr columns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) columns[i] = column(i);
    for (size_t round = 0; round < EXPRESSION_ROUNDS; round++) {
        expr whole = round % 2 == 0 ? random_number(3) : random_test(3);
        plan one_row =
            LIST(lamina_plan, {LAMINA_PLAN_VALUES, &whole->type, 1,
                               .expressions = LIST(expr, with_parameters(whole)), 1, .row_count = 1});
        expr single = LIST(lamina_expr, {LAMINA_EXPR_SCALAR, whole->type, columns, COLUMNS, .plan = one_row});
        const expr *bounds =
            LIST(expr, constant(lamina_bigint(600)), constant(lamina_bigint(random_between(0, 20000))));
        plan some = LIST(lamina_plan, {LAMINA_PLAN_LIMIT, TYPES, COLUMNS, LIST(plan, scan(BIG)), 1, bounds,
                                       .expression_count = 2});
        digests rows[2] = {0};
        lamina_code code = run(project(some, &whole, 1), roomy, &rows[0], NULL);
        CHECK_EQUAL(run(project(some, &single, 1), roomy, &rows[1], NULL), code);
        CHECK(code == LAMINA_OK || strstr(status.message, "overflow") != NULL);
        for (size_t i = 0; code == LAMINA_OK && i < 600; i++) CHECK_EQUAL(rows[0].items[i], rows[1].items[i]);
        for (size_t i = 0; i < 2; i++) free(rows[i].items);
    }
}

/* ---- Interruption -------------------------------------------------------------------------------- */

static atomic_bool interrupted;
static atomic_int calls;

static bool open_nothing(const void *data, void *context, void **state, lamina_status *failure) {
    (void)data, (void)context, (void)state, (void)failure;
    return true;
}

static bool interrupt_soon(void *state, const lamina_value *arguments, lamina_value *result,
                           lamina_status *failure) {
    (void)state, (void)failure;
    if (++calls == 10000) interrupted = true;
    *result = *arguments;
    return true;
}

static void close_nothing(void *state) {
    (void)state;
}

TEST(an_interruption_stops_every_thread_at_once) {
    static const lamina_host_function host = {
        .open = open_nothing, .call = interrupt_soon, .close = close_nothing};
    expr key = LIST(lamina_expr, {LAMINA_EXPR_HOST, BIGINT, LIST(expr, column(ID)), 1, .host = &host});
    plan groups = LIST(lamina_plan, {LAMINA_PLAN_AGGREGATE, &BIGINT, 1, LIST(plan, scan(BIG)), 1, &key,
                                     .expression_count = 1});
    lamina_query *query = NULL;
    lamina_cursor *cursor = NULL;
    const lamina_value *row = NULL;
    OK(lamina_query_open(&groups, 1, 0, NULL, &query, &status));
    OK(lamina_query_start(query, &(lamina_run_options){tables, TABLES, .interrupted = &interrupted},
                          &status));
    OK(lamina_query_cursor(query, 0, &cursor, &status));
    CHECK_EQUAL(lamina_cursor_next(cursor, &row, &status), LAMINA_CLOSED);
    CHECK_CONTAINS(status.message, "interrupted");
    CHECK(calls < 20000);
    lamina_query_close(query);
}

/* ---- Exact sums ---------------------------------------------------------------------------------- */

static double accumulated(const char *function, const double *added, size_t count, size_t removed) {
    const lamina_measure_plan measure = {function, TYPES[REAL], LIST(expr, column(REAL)),
                                         .argument_count = 1};
    lamina_accumulator *accumulator = NULL;
    lamina_value value;
    OK(lamina_accumulator_open(&measure, &accumulator, &status));
    for (size_t i = 0; i < count + removed; i++) {
        value = lamina_double(added[i % count]);
        OK((i < count ? lamina_accumulator_add : lamina_accumulator_remove)(accumulator, &value, &status));
    }
    OK(lamina_accumulator_result(accumulator, &value, &status));
    lamina_accumulator_close(accumulator);
    return value.real;
}

TEST(doubles_add_up_without_rounding) {
    open_all();
    CHECK(accumulated("sum", (double[]){1e308, 1e308, 5e-324, -1e308, -1e308}, 5, 0) == 5e-324);
    CHECK(accumulated("sum", (double[]){0x1p53, 1, 0x1p-200}, 3, 0) == 0x1p53 + 2);
    CHECK(accumulated("sum", (double[]){INFINITY, NAN, -0.1, -0.2}, 4, 2) == -0.1 + -0.2);
    CHECK(accumulated("avg", (double[]){1e308, 1e308}, 2, 0) == 1e308);
    CHECK(accumulated("var_samp", (double[]){1e300, 1e15 + 1, 1e15 + 2, 1e15 + 3}, 4, 1) == 1);
    CHECK(accumulated("stddev_pop", (double[]){-1e200, 1e200}, 2, 0) == 1e200);
    double terms[3001];
    for (size_t i = 0; i < 1500; i++) {
        terms[i] = ldexp((double)random_between(-(INT64_C(1) << 53), INT64_C(1) << 53),
                         (int)random_between(-90, 30));
        terms[3000 - i] = -terms[i];
    }
    terms[1500] = 0.3;
    CHECK(accumulated("sum", terms, 3001, 0) == 0.3);
}

/* This comes last, as it closes what the others share. */
TEST(nothing_stays_open_or_on_disk) {
    char staging[PATH_MAX + 16];
    open_all();
    for (size_t table = 0; table < TABLES; table++) lamina_table_close(tables[table]);
    lamina_txn_close(reader);
    lamina_close(roomy);
    lamina_close(cramped);
    snprintf(staging, sizeof staging, "%s/staging", directory);
    uint64_t left = lm_directory_bytes(staging);
    lm_remove_tree(directory);
    lm_arena_free(&arena);
    CHECK_EQUAL(left, 0);
}
