/* Typed expressions and the operators over them. This header serves Lamina's own bindings, and any release
 * may change it. The rules of lamina.h hold here too.
 *
 * A caller builds trees of the structures below, compiles them into a query, and runs that any number of
 * times. Every node states its type: the engine infers nothing and converts only where a tree says so.
 * No answer depends on the number of threads, on the memory budget, on the processor or on the locale. */
#ifndef LAMINA_QUERY_H
#define LAMINA_QUERY_H

#include "lamina.h"

#include <stdatomic.h>

#pragma GCC visibility push(default)

/* ---- Types and casts --------------------------------------------------------------------------- */

/* The kind of an expression whose values each have their own type: bigint, double, string or binary. They
 * sort as numbers, then strings, then binaries, and a bigint equals the double of the same value. */
#define LAMINA_ANY 254

typedef enum {
    /* Fails if the value does not convert or fit. Integers cut off a fraction, decimals round half away from
     * zero (a double by its shortest digits), and a date drops the time of day. A number is true unless it is
     * 0, and is Unix seconds for a timestamp. Text may have spaces around it, and may spell a number in any
     * notation, NaN, Infinity, true, false, a date or a time. Anything becomes text as lamina_value_text()
     * writes it. A binary becomes a string if it is UTF-8.
     * To LAMINA_ANY, booleans and integers become bigints, other numbers doubles, and times text. */
    LAMINA_CAST,
    LAMINA_TRY_CAST, /* The same, with NULL in place of a failure. */
    /* As LAMINA_CAST, but it also fails rather than cut off a fraction or a time of day, or make a boolean of
     * a number other than 0 and 1. This is what a write to a column does. */
    LAMINA_ASSIGN,
    LAMINA_EXACT_CAST /* As LAMINA_ASSIGN, but it also fails rather than round a decimal. */
} lamina_cast_mode;

/* The result may borrow from `value` or from `room`. Errors: INVALID, which shows the value. */
lamina_code lamina_query_cast(const lamina_value *value, lamina_type type, lamina_cast_mode mode,
                              lamina_value *result, char room[LAMINA_TEXT_SIZE], lamina_status *status);

/* ---- Expressions ------------------------------------------------------------------------------- */

typedef struct lamina_plan lamina_plan;
typedef struct lamina_expr lamina_expr;

/* A function that the caller supplies. Each thread that needs it opens a state of its own. */
typedef struct {
    const void *data;
    bool is_volatile; /* It has to be called for each row, even with equal arguments or none. */
    bool (*open)(const void *data, void *context, void **state, lamina_status *status);
    /* Is also given NULLs. `*result` has the expression's type, and lasts until the next call. */
    bool (*call)(void *state, const lamina_value *arguments, lamina_value *result, lamina_status *status);
    void (*close)(void *state);
} lamina_host_function;

/* A call, in a table's check, of a function that is not the engine's. */
typedef struct {
    const char *name;
    const char *body; /* What the maker of the check has stored for the provider. Both are terminated. */
    lamina_type type;
    size_t argument_count;
} lamina_provided_call;

/* Gives the process the provider of such functions, which has to last as long. Its `open` gets the call as
 * `data`, and no context. Until then, writing rows that such a check would test is INVALID. */
void lamina_provide_functions(const lamina_host_function *provider);

/* The functions of LAMINA_EXPR_CALL. Unless it says otherwise, a NULL argument makes NULL. "Exact" is int,
 * bigint or decimal, "real" is float or double, "time" is date or timestamp, and a test is a boolean.
 *
 * and, or (2 or more), not    Three-valued. An argument only runs on rows that those before it leave open.
 * =, <>, <, <=, >, >=         Two of one type, two exact numbers, or an integer and a real, compared without
 *                             rounding. NaN equals itself and is above every number.
 * is                          As =, but never NULL: NULL is NULL.
 * is_null                     Never NULL.
 * in (x, candidates...)       Three-valued; all of one type. Candidates that read no column are hashed once.
 * case (test, value, ..., otherwise), coalesce (1 or more)
 *                             Values have the result's type, and only run on the rows that take them.
 * greatest, least (1 or more) All of the result's type. They pass over NULLs.
 * +, -, *, /, %               The result's type decides. Bigint: two integers, and / cuts off. Decimal: two
 *                             exact numbers of any scales, rounded half away from zero to the result's scale.
 *                             Double: two doubles; % is fmod(). Any: two numbers, as bigints if both are.
 *                             Dividing by zero is NULL, and a result that does not fit is INVALID.
 * negate, abs                 Of the result's type, which may be any.
 * round (x, bigint places)    Half away from zero, a double by its shortest digits; places may be negative.
 * floor, ceil, trunc          These and round take a number or any, and give its kind at the result's scale.
 * sign                        A number or any, to a bigint.
 * number                      A string or any, to the bigint or else the double that it spells, as an any.
 * &, |, ~, <<, >>             Bigints. A negative distance shifts the other way.
 * add_days (date, bigint), add_months (time, bigint), add_microseconds (timestamp, bigint)
 *                             A month's end stays within its month. Past the years 0000 to 9999 is INVALID.
 * days_between (date, date)   The first less the second, as a bigint.
 * extract (string, time)      A bigint: year, quarter, month, week (ISO), day, dayofweek (Sunday is 1),
 *                             isodow, doy, hour, minute, second (whole), microsecond (of the second).
 * date_trunc (string, time)   The same type, cut to its year, quarter, month, week, day, hour, minute,
 * second, millisecond or microsecond, in any case; also yyyy, yy, mon, mm and dd. from_utc_timestamp,
 * to_utc_timestamp (timestamp, string zone)    An unknown zone is INVALID. concat (1 or more), lower, upper
 * (ASCII), length, substr (x, bigint [, bigint]), instr, replace, trim, ltrim, rtrim (x [, characters]), like
 * (x, pattern [, escape]) Strings, as SQLite's functions of these names, with concat as its ||. Concat,
 *                             length and substr also take binaries.
 * regexp (x, pattern), regexp_extract (x, pattern, bigint group), regexp_replace (x, pattern, replacement)
 * md5 (binary), sha2 (binary, bigint bits)      As in Spark; digests are strings of hex digits. */
typedef enum {
    LAMINA_EXPR_CONSTANT,  /* `value`, which has the type or is NULL. */
    LAMINA_EXPR_COLUMN,    /* Column `index` of the operator's input. */
    LAMINA_EXPR_PARAMETER, /* Parameter `index` of the run, which has the type or is NULL. */
    LAMINA_EXPR_CAST,      /* Of the one argument, by `mode`. */
    LAMINA_EXPR_CALL,      /* `function` */
    LAMINA_EXPR_HOST,      /* `host` */

    /* These run `plan` for each row, with the parameters from `index` on set to the arguments. Whatever in it
     * reads no parameter that has changed is worked out once: a join's table, a shared plan, or all of it. */
    LAMINA_EXPR_SCALAR, /* The one column of its row; NULL if it has none, and INVALID if it has several. */
    LAMINA_EXPR_EXISTS,
    LAMINA_EXPR_IN_PLAN /* Three-valued. The first arguments, one for each column and of its type, are the row
                           that is sought; the others are the parameters. */
} lamina_expr_kind;

/* A node may be an argument of several others, and then runs once for each row where that is possible. One
 * that reads no column runs once, when a row first needs it. So a branch that no row takes raises nothing. */
struct lamina_expr {
    lamina_expr_kind kind;
    lamina_type type;
    const lamina_expr *const *arguments;
    size_t argument_count;
    const char *label; /* Or NULL. Its own failures start with this and a colon. */

    lamina_value value;
    size_t index;
    lamina_cast_mode mode;
    const char *function;
    const lamina_host_function *host;
    const lamina_plan *plan;
};

/* ---- Aggregates -------------------------------------------------------------------------------- */

/* One end of a frame: that of the row's partition, that of its peers, or the row `offset` after it. */
typedef struct {
    enum { LAMINA_BOUND_PARTITION, LAMINA_BOUND_PEERS, LAMINA_BOUND_ROW } kind;
    int64_t offset;
} lamina_frame_bound;

/* Unless it says otherwise, these pass over NULLs and give NULL for no values.
 *
 * count (none or 1)           A bigint, and 0 for no values.
 * sum                         Integers to a bigint, decimals to a decimal of their scale, doubles to the
 * double nearest to their exact sum, and any to any. Only the total has to fit. avg Integers, doubles or any
 * to a double, and decimals to a decimal. min, max var_samp, var_pop           Doubles. stddev_samp,
 * stddev_pop percentile (x, double share)   Interpolated: doubles to a double, and decimals to a decimal.
 * group_concat (string, string separator)   In the order of the input.
 * first                       The value of the group's first row, NULL or not.
 * only                        The group's one value, NULL or not. Two that differ are INVALID: the label is
 * the whole message. at_min, at_max (x, y)       x of the first row with the least or greatest y; of the
 * first row if all y are NULL. */
typedef struct {
    const char *function;
    lamina_type type;
    const lamina_expr *const *arguments;
    size_t argument_count;
    bool distinct;               /* Each value of the first argument counts once. */
    const lamina_expr *filter;   /* Or NULL. The arguments only run on the rows that pass. */
    const char *label;           /* As in an expression. */
    lamina_frame_bound frame[2]; /* In a window, its first row and its last. */
} lamina_measure_plan;

/* One group of one measure, for a host operator that finds the groups or the frames itself. It takes the
 * values of the arguments, and ignores `distinct` and `filter`. */
typedef struct lamina_accumulator lamina_accumulator;

lamina_code lamina_accumulator_open(const lamina_measure_plan *measure, lamina_accumulator **accumulator,
                                    lamina_status *status);
void lamina_accumulator_close(lamina_accumulator *accumulator);
lamina_code lamina_accumulator_add(lamina_accumulator *accumulator, const lamina_value *arguments,
                                   lamina_status *status);

/* Takes back the oldest row that was added, exactly. For sum, avg, the variances and percentile. */
lamina_code lamina_accumulator_remove(lamina_accumulator *accumulator, const lamina_value *arguments,
                                      lamina_status *status);

/* May be called at any time. The result lasts until the next call. */
lamina_code lamina_accumulator_result(lamina_accumulator *accumulator, lamina_value *result,
                                      lamina_status *status);

/* ---- Plans ------------------------------------------------------------------------------------- */

/* The rows of a plan, for the caller or for a host operator. */
typedef struct lamina_cursor lamina_cursor;

/* Starts from the first row. `count` parameters from `first` on take copies of `values` beforehand. */
lamina_code lamina_cursor_rewind(lamina_cursor *cursor, size_t first, const lamina_value *values,
                                 size_t count, lamina_status *status);

/* Sets `*row` to the next row, which lasts until the next call, or to NULL at the end. */
lamina_code lamina_cursor_next(lamina_cursor *cursor, const lamina_value **row, lamina_status *status);

/* An operator that the caller supplies. One thread at a time uses a state. */
typedef struct {
    const void *data;
    /* `inputs` has a cursor for each input of the plan, which lasts as long as the state. */
    bool (*open)(const void *data, void *context, lamina_cursor *const *inputs, void **state,
                 lamina_status *status);
    /* Comes before the first row, and may come again at any time. `arguments` are the plan's `expressions`.
     */
    bool (*rewind)(void *state, const lamina_value *arguments, lamina_status *status);
    /* As lamina_cursor_next(), with the plan's types. */
    bool (*next)(void *state, const lamina_value **row, lamina_status *status);
    void (*close)(void *state);
} lamina_host_operator;

/* Beside a table's own, a scan has these columns. The last two are a row's address. */
#define LAMINA_COLUMN_VERSION_ID ((size_t)-3)
#define LAMINA_COLUMN_VERSION ((size_t)-2)
#define LAMINA_COLUMN_ROW_ID ((size_t)-1)

/* As a lamina_condition on one of the table's own columns, with values that read no column. A NULL on either
 * side fails the test, unless `null_matches`: then EQ is the function `is`, and NE its opposite. */
typedef struct {
    size_t column;
    lamina_test test;
    bool null_matches;
    const lamina_expr *const *values;
    size_t value_count;
} lamina_scan_condition;

typedef enum {
    /* The left input's columns, then the right's. */
    LAMINA_JOIN_INNER,
    LAMINA_JOIN_LEFT,
    LAMINA_JOIN_RIGHT,
    LAMINA_JOIN_FULL,
    /* The left's rows that have a match, or none. */
    LAMINA_JOIN_SEMI,
    LAMINA_JOIN_ANTI,
    /* The right's rows that have a match, or none. */
    LAMINA_JOIN_RIGHT_SEMI,
    LAMINA_JOIN_RIGHT_ANTI
} lamina_join_kind;

typedef struct {
    const lamina_expr *left; /* Each over its own input, and both of one type. */
    const lamina_expr *right;
    bool null_matches;
} lamina_join_key;

typedef struct {
    size_t column;
    bool descending;
    bool nulls_first;
} lamina_sort_key;

/* Rows keep the order of the input, and groups that of their first rows; a join keeps that of its left input,
 * with each row's matches in the order of the right unless it has a band, and the right's unmatched rows
 * last. A join or an aggregate that spills keeps none. A node that several others have as their input runs
 * for each, unless it is shared. */
typedef enum {
    /* `columns` of the rows of table `table` of the run that meet `conditions`. Below a limit it may have an
     * `order`, of places in the table, which is as a lamina_order. It may then leave out the rows that come
     * before the values of its `expressions`, which read no column. */
    LAMINA_PLAN_SCAN,
    LAMINA_PLAN_VALUES,  /* `row_count` rows of `width` `expressions` each, which read no column. */
    LAMINA_PLAN_FILTER,  /* The rows for which `condition` is true. */
    LAMINA_PLAN_PROJECT, /* `expressions` */
    /* The right input is hashed by `keys`, of which there may be none, and may narrow the left one's scan.
     * Rows match if their keys do and `condition`, over the columns of both, is true or absent. A `band`
     * is two more pairs, not of LAMINA_ANY, which tell what the condition implies: the first's right value
     * is at most its left one, and the second's at least. Other rows are then not tried. */
    LAMINA_PLAN_JOIN,
    /* Groups by `expressions`, and gives them and then `measures`. Without the former there is exactly one
       row. */
    LAMINA_PLAN_AGGREGATE,
    LAMINA_PLAN_SORT, /* Stable, by `order`. Right below a limit, it keeps only the rows that it has to. */
    /* Two bigint `expressions` that read no column: the most rows (negative for all), and those to skip
       first. */
    LAMINA_PLAN_LIMIT,
    LAMINA_PLAN_CONCAT, /* The rows of each input in turn. */
    LAMINA_PLAN_SHARE,  /* Its input runs once, however many plans have this node as theirs. */
    LAMINA_PLAN_HOST,   /* `host`, over any number of inputs. Its `expressions` read no column. */
    /* A sort that adds three bigints: row_number, rank and dense_rank. The first `partition_count` keys of
     * `order` make the partitions. Unless `row_count` is 0, rows whose rank is above it are left out. */
    LAMINA_PLAN_RANK,
    /* Adds `measures` over frames to a rank that leaves nothing out. Their arguments and filters are columns,
     * and none is distinct. One whose frame does not start with the partition has to be able to take rows
     * back. There are also first_value and last_value (x [, the value for an empty frame]), percent_rank,
     * cume_dist and ntile. */
    LAMINA_PLAN_WINDOW
} lamina_plan_kind;

struct lamina_plan {
    lamina_plan_kind kind;
    const lamina_type *types; /* Of its columns, of which there may be none. */
    size_t width;
    const lamina_plan *const *inputs;
    size_t input_count;
    const lamina_expr *const *expressions;
    size_t expression_count;
    const lamina_expr *condition;

    size_t table;
    const size_t *columns; /* Places in the table's definition, or LAMINA_COLUMN_... */
    const lamina_scan_condition *conditions;
    size_t condition_count;
    size_t row_count;
    lamina_join_kind join;
    const lamina_join_key *keys;
    size_t key_count;
    const lamina_join_key *band; /* Or NULL. */
    const lamina_measure_plan *measures;
    size_t measure_count;
    const lamina_sort_key *order;
    size_t order_count;
    size_t partition_count;
    const lamina_host_operator *host;
};

/* ---- Running ----------------------------------------------------------------------------------- */

/* Plans that are ready to run, one run at a time. They see the same parameters, and may share nodes. */
typedef struct lamina_query lamina_query;

/* The trees are borrowed until the query is closed. `context` is handed to hosts. Errors: INVALID, LIMIT. */
lamina_code lamina_query_open(const lamina_plan *const *roots, size_t root_count, size_t parameter_count,
                              void *context, lamina_query **query, lamina_status *status);
void lamina_query_close(lamina_query *query);

typedef struct {
    lamina_table *const
        *tables; /* Borrowed until the run stops, with the definitions that the scans assume. */
    size_t table_count;
    const lamina_value *parameters; /* Copied. The parameters after these are set by subplans and hosts. */
    size_t parameter_count;
    const atomic_bool *interrupted; /* Once it is true, the run soon fails with LAMINA_CLOSED. */
    lamina_db *db;                  /* Gives the memory budget and the place to spill. May be NULL. */
    bool timed;                     /* Keeps what lamina_query_profile() tells. */
} lamina_run_options;

/* No thread works on a run between two calls, so its tables' transaction may be used meanwhile. */
lamina_code lamina_query_start(lamina_query *query, const lamina_run_options *options, lamina_status *status);

/* Frees all that the run holds, the states of hosts too. The query can then start again. */
void lamina_query_stop(lamina_query *query);

/* The rows of a root, from its first. The cursor lasts until the run stops, or this is called again. */
lamina_code lamina_query_cursor(lamina_query *query, size_t root, lamina_cursor **cursor,
                                lamina_status *status);

typedef enum { LAMINA_INSERT_ROWS, LAMINA_UPDATE_ROWS, LAMINA_DELETE_ROWS } lamina_row_action;

/* Writes the rows of a root. Those of an update or a delete start with LAMINA_COLUMN_ROW_ID and
 * LAMINA_COLUMN_VERSION. `places` has the table's column for each further one, whose type it has already.
 * `*written` counts on from its value; a failure to insert a row after the first starts with "row N: ". */
lamina_code lamina_query_write(lamina_query *query, size_t root, lamina_write *write,
                               lamina_row_action action, const size_t *places, uint64_t *written,
                               lamina_status *status);

typedef struct {
    uint64_t rows;
    uint64_t nanoseconds; /* In this node and not its inputs, over all threads. */
    uint64_t spilled_bytes;
} lamina_profile;

lamina_profile lamina_query_profile(const lamina_query *query, const lamina_plan *node);

/* For estimates: bounds from the statistics of a table's blocks, with times in days or microseconds. False if
 * the column has text or wide decimals, or if nothing is known. */
bool lamina_column_range(const lamina_table *table, size_t column, double *least, double *most);

#pragma GCC visibility pop

#endif
