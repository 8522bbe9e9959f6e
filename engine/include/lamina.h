/* Lamina: an embedded store of versioned tables.
 *
 * These rules hold for every entry unless it says otherwise.
 *
 * Errors     A function that can fail returns a code and describes it in `*status`. A failed call has
 *            changed nothing, and leaves the handle that it would have made NULL.
 * Ownership  Arguments are borrowed for the call. Each handle has one `_close`, which accepts NULL.
 *            A handle keeps what it needs alive, so handles may be closed in any order; those made from
 *            a transaction answer LAMINA_CLOSED once it has ended. Memory that a handle lends out lasts
 *            until that handle is closed. The engine never calls back into the program.
 * Threading  A `lamina_db` may be shared by threads. A transaction, with all handles made from it, is
 *            used by one thread at a time. A forked child opens the database again, since its
 *            parent's handles answer LAMINA_CLOSED there.
 * Cost       An open transaction pins its version in every table, so the space of that version cannot
 *            come back. One that may write also keeps every row that has died since it began.
 * Names      Tables and columns are named in UTF-8; names ignore ASCII case and keep their spelling.
 * Times      Microseconds since 1970, in UTC. */
#ifndef LAMINA_H
#define LAMINA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define LAMINA_VERSION "0.2.0"

/* Input past one of these is refused with LAMINA_LIMIT. */
#define LAMINA_MAX_COLUMNS 4096
#define LAMINA_MAX_PROPERTIES 4096
#define LAMINA_MAX_INDEXES 64
#define LAMINA_MAX_CHECKS 256
#define LAMINA_MAX_JSON_DEPTH 256
#define LAMINA_MAX_NAME_BYTES 255
#define LAMINA_MAX_KEY_BYTES 8192                 /* A primary key, or a row's partition values. */
#define LAMINA_MAX_NOTE_BYTES (64 * 1024)         /* A message, comment or property value. */
#define LAMINA_MAX_VALUE_BYTES (64 * 1024 * 1024) /* One string or binary value. */
#define LAMINA_MAX_ROW_BYTES (256 * 1024 * 1024)

/* ---- Status ------------------------------------------------------------------------------------ */

typedef enum {
    LAMINA_OK,
    LAMINA_INVALID,         /* A wrong argument, type or file, or a value that does not fit. */
    LAMINA_NOT_FOUND,       /* No such database, file, table, version or tag. */
    LAMINA_EXISTS,          /* The name is taken. */
    LAMINA_CONSTRAINT,      /* A duplicate key, a NULL where none may be, or a row that fails a check. */
    LAMINA_CONFLICT,        /* Another commit came first; running the transaction again may succeed. */
    LAMINA_SCHEMA_CONFLICT, /* Another commit changed the schema in a way that this one cannot follow. */
    LAMINA_ROLLED_BACK,     /* lamina_roll_back() has ended this transaction. */
    LAMINA_EXPIRED,         /* The version has been dropped. */
    LAMINA_POLICY,          /* For hosts of policies; the engine does not return it. */
    LAMINA_LOCKED,          /* The process that holds the database does not answer, or does not let go. */
    LAMINA_READ_ONLY,
    LAMINA_CLOSED,
    LAMINA_LIMIT, /* Past a stated limit, or out of memory. */
    LAMINA_CORRUPT,
    LAMINA_IO,
    LAMINA_UNJUDGED /* Not a failure: see lamina_commit(). */
} lamina_code;

typedef struct {
    lamina_code code;
    char message[1024];
} lamina_status; /* Owns no memory. */

/* The code in lower case without its prefix, as in "not_found". */
const char *lamina_code_name(lamina_code code);

/* Frees an array that a function says is freed with lamina_free(). */
void lamina_free(void *memory);

/* ---- Types and values -------------------------------------------------------------------------- */

/* These numbers are stored. */
typedef enum {
    LAMINA_NULL = 0,
    LAMINA_BOOLEAN = 1,    /* integer: 0 or 1 */
    LAMINA_INT = 2,        /* integer: 32 bits */
    LAMINA_BIGINT = 3,     /* integer */
    LAMINA_FLOAT = 4,      /* real, which a 32-bit float holds exactly */
    LAMINA_DOUBLE = 5,     /* real */
    LAMINA_DECIMAL = 6,    /* integer: the number times 10^scale; but see LAMINA_WIDE_BYTES */
    LAMINA_STRING = 7,     /* bytes and size: UTF-8, not terminated */
    LAMINA_BINARY = 8,     /* bytes and size */
    LAMINA_DATE = 9,       /* integer: days since 1970, in the years 0000 to 9999 */
    LAMINA_TIMESTAMP = 10, /* integer: a time in those years */
    LAMINA_ABSENT = 255    /* In a write: the column is left out. */
} lamina_kind;

typedef struct {
    uint8_t kind;      /* A lamina_kind. */
    uint8_t precision; /* Of a decimal, 1 to LAMINA_MAX_PRECISION; otherwise 0. */
    uint8_t scale;
} lamina_type;

/* A decimal whose precision is above LAMINA_NARROW_PRECISION is wide, and uses `bytes` and `size`: the number
 * times 10^scale, plus 2^127, in LAMINA_WIDE_BYTES big-endian bytes. These sort as the numbers do. */
#define LAMINA_NARROW_PRECISION 18
#define LAMINA_MAX_PRECISION 38
#define LAMINA_WIDE_BYTES 16

/* A zeroed value is NULL. Values that are read have their column's type. Values that are passed in are
 * cast to it, as by lamina_value_convert(). */
typedef struct {
    lamina_type type;
    uint32_t size;
    union {
        int64_t integer;
        double real;
        const char *bytes;
    };
} lamina_value;

lamina_value lamina_absent(void);
lamina_value lamina_boolean(bool truth);
lamina_value lamina_bigint(int64_t integer);
lamina_value lamina_double(double real);
lamina_value lamina_string(const char *bytes, size_t size); /* Borrows the bytes. */

#define LAMINA_TEXT_SIZE 48

/* Reads a type in any of its usual spellings, such as "INTEGER", "varchar(20)" or "decimal(10,2)". */
lamina_code lamina_type_parse(const char *text, lamina_type *type, lamina_status *status);

/* Writes the type's own spelling, terminated, and returns `text`. */
const char *lamina_type_name(lamina_type type, char text[LAMINA_TEXT_SIZE]);

/* Converts as a write to a column of `type` does. Numbers go to any number type that they fit, never
 * truncated or wrapped (extra decimal places round half away from zero); text goes to decimal, date,
 * timestamp, string and binary; a number of Unix seconds or a date goes to timestamp. NULL stays NULL.
 * The result may borrow the bytes of `value`, and a wide decimal is put in `room`.
 * Errors: INVALID, LIMIT. */
lamina_code lamina_value_convert(const lamina_value *value, lamina_type type, lamina_value *result,
                                 char room[LAMINA_WIDE_BYTES], lamina_status *status);

/* The same without room, so a wide decimal can only be made from a wide one of the same scale. */
lamina_code lamina_value_cast(const lamina_value *value, lamina_type type, lamina_value *result,
                              lamina_status *status);

/* Writes a value that is not NULL, string or binary as terminated text that reads back exactly, and
 * returns its length. */
size_t lamina_value_text(const lamina_value *value, char text[LAMINA_TEXT_SIZE]);

/* ---- Databases --------------------------------------------------------------------------------- */

typedef struct lamina_db lamina_db;

/* Zero asks for the default in every field. */
typedef struct {
    bool read_only; /* As lamina_attach(), and it refuses to write. */
    bool must_exist;
    bool no_sync;            /* Commits survive a crash of the process, but not a loss of power. */
    bool must_hold;          /* Waits until no other process holds the database, instead of joining it. */
    int64_t busy_timeout_ms; /* How long to wait for another process: 5,000; negative for the least. */
    size_t cache_bytes;      /* 256 MiB. */
    unsigned threads;        /* For one query: the number of processors. */
    float memory_mb;         /* Past this, the hash tables and sorts of one query spill to disk: 1,024. */
} lamina_options;

/* Opens the directory `path`, making a database there if it is missing or empty. `options` may be NULL.
 *
 * Any number of processes may do so. One holds the database, and writes for the others, on threads that the
 * engine starts. When it closes or dies, the next that writes takes over. If it is stopped, their writes fail
 * with LOCKED after the busy timeout, and have not happened.
 *
 * All handles on one directory in a process share one engine, which keeps the first opener's `no_sync`,
 * `cache_bytes` and `threads`.
 * Errors: INVALID (not a database, or of a newer format), NOT_FOUND, LOCKED, CORRUPT, IO. */
lamina_code lamina_open(const char *path, const lamina_options *options, lamina_db **db,
                        lamina_status *status);

/* The same for a database that exists, but it comes to hold the database only if it writes while nobody does.
 * Until then it needs no right to write. */
lamina_code lamina_attach(const char *path, const lamina_options *options, lamina_db **db,
                          lamina_status *status);

/* The directory is released once every handle on it, of any kind, is closed. */
void lamina_close(lamina_db *db);

/* Waits until some process has committed a version above `version`, or until the timeout unless that is
 * negative. Either way it sets `*latest`. */
lamina_code lamina_wait(lamina_db *db, uint64_t version, int64_t timeout_ms, uint64_t *latest,
                        lamina_status *status);

/* For an event loop: a descriptor that becomes readable after each commit by any process, until it is
 * cleared. Clear it first and then read the database, so that no commit is missed. The notifier owns the
 * descriptor. */
typedef struct lamina_notifier lamina_notifier;

lamina_code lamina_notifier_open(lamina_db *db, lamina_notifier **notifier, lamina_status *status);
void lamina_notifier_close(lamina_notifier *notifier);
int lamina_notifier_fd(const lamina_notifier *notifier);
void lamina_notifier_clear(lamina_notifier *notifier);

/* Counters run from the moment that the engine opened. */
typedef struct {
    uint64_t version;
    uint64_t readers; /* Open transactions. */
    uint64_t commits;
    uint64_t syncs;
    uint64_t merges;
    uint64_t blocks_read; /* By scans, counts and aggregates. */
    uint64_t blocks_skipped;
    uint64_t cache_bytes;
    uint64_t cache_capacity;
    uint64_t cache_hits;
    uint64_t cache_misses;
    uint64_t disk_bytes;
    unsigned threads;
    const char *kernels;       /* "avx2" or "portable". */
    lamina_status merge_error; /* The last failure of a merge that the engine started itself. */
} lamina_stats;

lamina_code lamina_get_stats(lamina_db *db, lamina_stats *stats, lamina_status *status);

/* ---- Transactions ------------------------------------------------------------------------------ */

/* One version of the whole database, with the transaction's own writes on top. */
typedef struct lamina_txn lamina_txn;

typedef enum { LAMINA_LATEST, LAMINA_AT_VERSION, LAMINA_AT_TIME, LAMINA_AT_TAG } lamina_point_kind;

typedef struct {
    lamina_point_kind kind;
    uint64_t version; /* 0 is the empty database. */
    int64_t time;     /* Names the newest commit that is not after it, or else version 0. */
    const char *tag;
} lamina_point;

/* Begins a transaction that only reads; a NULL `point` is the latest version. Errors: NOT_FOUND. */
lamina_code lamina_begin_read(lamina_db *db, const lamina_point *point, lamina_txn **txn,
                              lamina_status *status);

typedef struct {
    bool serializable;   /* Also conflict with a concurrent change to anything that was read. */
    const char *message; /* Or NULL. */
    const char *job;     /* Or NULL. Of all commits that name one job, only the first happens. */
    bool has_time;       /* A backfill: `time` is after the last commit's and not in the future. */
    int64_t time;
} lamina_txn_options;

/* Begins a transaction on the latest version. `options` may be NULL. Errors: READ_ONLY, INVALID. */
lamina_code lamina_begin(lamina_db *db, const lamina_txn_options *options, lamina_txn **txn,
                         lamina_status *status);

/* Rolls back what is not committed, and releases the version. */
void lamina_txn_close(lamina_txn *txn);

uint64_t lamina_txn_version(const lamina_txn *txn);

/* True if the job was done before the transaction began. Its writes are then accepted and ignored, so
 * the caller may go straight to lamina_commit(). A write to a table that the job did not name is EXISTS. */
bool lamina_txn_replays(const lamina_txn *txn);

typedef struct {
    uint64_t version;
    int64_t time;
    uint64_t inserted; /* Net counts: a row that is inserted and then updated counts as inserted. */
    uint64_t updated;
    uint64_t deleted;
    bool changed;    /* If false, no version was made, and `version` is the latest. */
    bool replayed;   /* The job had been done, and this describes its first commit. */
    uint64_t erased; /* Rows that left every version. `deleted` counts those of them that were live. */
} lamina_commit_info;

/* Commits atomically and durably, and ends the transaction, whether it succeeds or fails.
 *
 * LAMINA_UNJUDGED is the exception: the caller has something to decide, in the place of a table's policies.
 *   lamina_next_question()  whether this and a concurrent commit may both stand, where one of them changes
 *                           the schema or properties of a table that both touch
 *   lamina_next_review()    whether a table that has the property "commit.policy" may take this commit
 *   lamina_clashes_open()   what becomes of a row that both update, in a table that has "merge.policy"
 * To refuse, close the transaction; to admit them all, commit again, which may ask again. Whatever is
 * admitted, a commit that would damage a table fails.
 *
 * Errors: CONFLICT, SCHEMA_CONFLICT, ROLLED_BACK, INVALID (`time`, or a write is still open), READ_ONLY,
 * LOCKED, IO. After IO the commit may or may not be there, and the engine only reads until it is reopened. */
lamina_code lamina_commit(lamina_txn *txn, lamina_commit_info *info, lamina_status *status);

/* Looks for the commit that did a job, through any handle. `info->replayed` is false if there is none. */
lamina_code lamina_find_job(lamina_db *db, const char *job, lamina_commit_info *info, lamina_status *status);

/* These numbers are stored. Questions only show the kinds up to LAMINA_OP_RESET. */
typedef enum {
    LAMINA_OP_ADD = 0,
    LAMINA_OP_RENAME = 1,
    LAMINA_OP_CHANGE_TYPE = 2,
    LAMINA_OP_CHANGE_COMMENT = 3,
    LAMINA_OP_DROP = 4,
    LAMINA_OP_INSERT = 5,
    LAMINA_OP_UPDATE = 6,
    LAMINA_OP_DELETE = 7,
    LAMINA_OP_SET = 8,
    LAMINA_OP_RESET = 9,
    LAMINA_OP_CREATE_TABLE = 10,
    LAMINA_OP_RENAME_TABLE = 11,
    LAMINA_OP_DROP_TABLE = 12,
    LAMINA_OP_OVERWRITE = 13,
    LAMINA_OP_RESTORE = 14,
    LAMINA_OP_REVERT = 15,
    LAMINA_OP_CREATE_INDEX = 16,
    LAMINA_OP_DROP_INDEX = 17,
    LAMINA_OP_CHANGE_DEFAULT = 18,
    LAMINA_OP_CHANGE_NOT_NULL = 19,
    LAMINA_OP_ADD_CHECK = 20,
    LAMINA_OP_DROP_CHECK = 21,
    LAMINA_OP_REPLACE_TABLE = 22,
    LAMINA_OP_ERASE = 23
} lamina_operation_kind;

typedef struct {
    lamina_operation_kind kind;
    uint32_t column_id; /* 0 unless the operation is on a column. */
    const char *column; /* Its name before the operation; NULL when `column_id` is 0. */
} lamina_operation;

/* The kind in lower case without its prefix, as in "change_type". */
const char *lamina_operation_name(lamina_operation_kind kind);

typedef struct lamina_definition lamina_definition;

typedef struct {
    const lamina_definition *table; /* As last committed. */
    lamina_operation mine;
    lamina_operation theirs;
    uint64_t their_version;
} lamina_question;

/* After LAMINA_UNJUDGED: gives each distinct pair of operations once, then false. The question lasts
 * until the next call on the transaction. */
bool lamina_next_question(lamina_txn *txn, lamina_question *question);

/* ---- Defining tables --------------------------------------------------------------------------- */

/* Stays with a table through renames and drops. Never 0. */
typedef uint64_t lamina_table_id;

typedef struct {
    uint32_t id; /* Given by the engine, and never reused in a table. */
    const char *name;
    lamina_type type;
    bool not_null;
    bool inferred; /* A load has guessed its type, so later loads do not read 007 as a number. */
    lamina_value default_value;
    const char *comment; /* Or NULL. */
    bool default_now;    /* The default of this date, timestamp or string is the time of the write. */
    bool automatic;      /* In a new row without a value, this integer is above all that it has ever been. */
    bool json;           /* Each value of this string is one JSON text. */
} lamina_column;

typedef struct {
    const char *name;
    const char *value;
} lamina_property;

/* Filters and ordered scans use an index by themselves. No two rows have the same values in a unique one,
 * unless one of those is NULL. */
typedef struct {
    const char *name; /* Within its table. If NULL is passed in, it is TABLE_COLUMN_..._index. */
    const char *const *columns;
    size_t column_count;
    bool unique;
} lamina_index;

/* A test that no row may fail. Checks are made by SQL, and hold for every writer. */
typedef struct {
    const char *name; /* Within its table. */
    const char *const *columns;
    size_t column_count;
    const char *text;    /* For whoever shows the check. The engine only keeps it. */
    const char *program; /* What the engine runs on those columns. */
    size_t program_size;
} lamina_row_check;

struct lamina_definition {
    const char *name;
    const lamina_column *columns; /* The engine moves partition columns to the end. */
    size_t column_count;
    const char *const *key; /* Names of columns, which become NOT NULL. */
    size_t key_count;
    const char *const *partition_by;
    size_t partition_count;
    bool versioned_on_time; /* VERSION__ID shows the commit's time, not its number. */
    const lamina_property *properties;
    size_t property_count;
    const lamina_index *indexes;
    size_t index_count;
    const lamina_row_check *checks;
    size_t check_count;
    const char *view; /* If not NULL, the table takes no rows, and stands for this query in SQL. */
};

/* Errors: EXISTS, INVALID, LIMIT. */
lamina_code lamina_create_table(lamina_txn *txn, const lamina_definition *definition, lamina_table_id *table,
                                lamina_status *status);

/* Gives a table another definition and no rows, and keeps its name and its history.
 * Errors: INVALID, NOT_FOUND, LIMIT. */
lamina_code lamina_replace_table(lamina_txn *txn, lamina_table_id table, const lamina_definition *definition,
                                 lamina_status *status);

typedef struct {
    lamina_operation_kind kind;
    const char *name;       /* The column, property, index or check that changes. */
    const char *text;       /* RENAME, RENAME_TABLE: the new name. CHANGE_COMMENT: or NULL. SET: the value. */
    lamina_type type;       /* CHANGE_TYPE */
    lamina_column column;   /* ADD. CHANGE_DEFAULT and CHANGE_NOT_NULL read only those fields. */
    lamina_index index;     /* CREATE_INDEX */
    lamina_row_check check; /* ADD_CHECK */
} lamina_alteration;

/* Applies operations on columns, properties, indexes and checks, RENAME_TABLE or DROP_TABLE: all of the
 * `count` alterations or none. No row is rewritten, and each keeps its values.
 * Errors: INVALID (also an unknown column), EXISTS, CONSTRAINT (some row breaks a new NOT NULL, unique index
 * or check), NOT_FOUND, LIMIT. */
lamina_code lamina_alter_table(lamina_txn *txn, lamina_table_id table, const lamina_alteration *alterations,
                               size_t count, lamina_status *status);

/* Tables and views share their names, and each call finds only its own kind. Errors: NOT_FOUND. */
lamina_code lamina_find_table(lamina_txn *txn, const char *name, lamina_table_id *table,
                              lamina_status *status);
lamina_code lamina_find_view(lamina_txn *txn, const char *name, lamina_table_id *view, lamina_status *status);

typedef struct {
    lamina_table_id id;
    const lamina_definition *definition; /* Lasts until the transaction's next write, or its end. */
    bool dropped;
    bool written; /* By this transaction. */
} lamina_table_entry;

/* Lists the tables that exist or once existed, by id. Free `*entries` with lamina_free(). */
lamina_code lamina_list_tables(lamina_txn *txn, lamina_table_entry **entries, size_t *count,
                               lamina_status *status);

/* ---- Reading ----------------------------------------------------------------------------------- */

/* A table as its transaction saw it when the handle was opened; later writes do not show. */
typedef struct lamina_table lamina_table;

/* Errors: NOT_FOUND (not yet created, or dropped), EXPIRED. */
lamina_code lamina_table_open(lamina_txn *txn, lamina_table_id id, lamina_table **table,
                              lamina_status *status);
void lamina_table_close(lamina_table *table);

const lamina_definition *lamina_table_definition(const lamina_table *table);

/* The number of rows, which costs nothing. */
uint64_t lamina_table_rows(const lamina_table *table);

/* Finds a column's place in the definition. Errors: INVALID. */
lamina_code lamina_table_column(const lamina_table *table, const char *name, size_t *index,
                                lamina_status *status);

/* Sets `*row` to one value per column, or to NULL if no row has the key. The row lasts until the next
 * get or fetch on the handle. Errors: INVALID (no primary key, or a key of the wrong length or type). */
lamina_code lamina_get(lamina_table *table, const lamina_value *key, size_t key_count,
                       const lamina_value **row, lamina_status *status);

/* The same for the row that commit `version` wrote under `row_id`, even if it has since been replaced.
 * Errors: EXPIRED. */
lamina_code lamina_fetch(lamina_table *table, uint64_t version, uint64_t row_id, const lamina_value **row,
                         lamina_status *status);

typedef enum { LAMINA_EQ, LAMINA_NE, LAMINA_LT, LAMINA_LE, LAMINA_GT, LAMINA_GE, LAMINA_ANY_OF } lamina_test;

/* Numbers compare exactly, whatever their types; NaN equals NaN and is above every number. A NULL in
 * the table passes only EQ NULL, or an ANY_OF that lists NULL. NE NULL passes every other value. */
typedef struct {
    const char *column;
    lamina_test test;
    const lamina_value *values; /* One, except for ANY_OF. */
    size_t value_count;
} lamina_condition;

/* All conditions must hold. Where a filter is taken, NULL passes every row. */
typedef struct {
    const lamina_condition *conditions;
    size_t count;
} lamina_filter;

typedef struct lamina_scan lamina_scan;

/* Scans the named columns, or all if `columns` is NULL. The hidden columns ROW__ID and VERSION__ID may
 * be named; for a row that is not yet committed, the first is provisional and the second is NULL.
 * Errors: INVALID. */
lamina_code lamina_scan_open(lamina_table *table, const char *const *columns, size_t column_count,
                             const lamina_filter *filter, lamina_scan **scan, lamina_status *status);
void lamina_scan_close(lamina_scan *scan);

typedef struct {
    const char *column;
    bool descending;
} lamina_order_term;

typedef struct {
    const char *column;
    lamina_value value;
} lamina_named_value;

/* NULL is lowest. Rows that tie come in the order of the primary key, in the direction of the last term. */
typedef struct {
    const lamina_order_term *terms; /* Without any, the order is that of the primary key. */
    size_t term_count;
    /* If not NULL, the scan starts after the row with these values, which need not exist. A column that is
     * left out is NULL; if it cannot be, all rows that tie up to that column are passed over. */
    const lamina_named_value *after;
    size_t after_count;
    uint64_t limit; /* The most rows to give; 0 for all. */
} lamina_order;

/* A scan in an order. In that of the key or of an index, either way, it reads only as far as it is asked to.
 * Otherwise it sorts, in bounded memory. Errors: INVALID. */
lamina_code lamina_scan_open_ordered(lamina_table *table, const char *const *columns, size_t column_count,
                                     const lamina_filter *filter, const lamina_order *order,
                                     lamina_scan **scan, lamina_status *status);

size_t lamina_scan_width(const lamina_scan *scan);
const char *lamina_scan_column_name(const lamina_scan *scan, size_t index); /* In its own spelling. */

/* Sets `*row` to the next row, which lasts until the next call, or to NULL at the end. */
lamina_code lamina_scan_next(lamina_scan *scan, const lamina_value **row, lamina_status *status);

/* The address of the row that the scan gave last. That of a row that is not yet committed only means
 * something to the transaction's next write to the table. */
void lamina_scan_address(const lamina_scan *scan, uint64_t *version, uint64_t *row_id);

lamina_code lamina_count(lamina_table *table, const lamina_filter *filter, uint64_t *count,
                         lamina_status *status);

typedef enum { LAMINA_COUNT, LAMINA_SUM, LAMINA_MIN, LAMINA_MAX, LAMINA_AVG } lamina_function;

/* NULLs are left out. COUNT is a bigint and AVG a double; SUM is an exact bigint or decimal, or a
 * double. All but COUNT are NULL over no values. A sum of decimals may have 10 digits more than its column,
 * up to LAMINA_MAX_PRECISION. That of a narrow column is itself narrow whenever its value allows. */
typedef struct {
    lamina_function function;
    const char *column; /* NULL with COUNT counts rows. */
} lamina_measure;

typedef struct {
    const char *const *group_by;
    size_t group_count;
    const lamina_measure *measures;
    size_t measure_count;
    const lamina_filter *filter;
} lamina_aggregation;

/* Sets `*rows` to `*row_count` rows, one after the other, each the group's values and then its measures.
 * They are sorted by group, NULL first; without `group_by` there is exactly one. Free them, with the
 * text they point to, by one lamina_free(). Errors: INVALID, LIMIT (a sum overflows). */
lamina_code lamina_aggregate(lamina_table *table, const lamina_aggregation *aggregation, lamina_value **rows,
                             size_t *row_count, lamina_status *status);

/* ---- Writing ----------------------------------------------------------------------------------- */

/* One statement. It reads the table as it was before itself, and joins its transaction whole, at
 * lamina_write_finish(), or not at all. Its memory is bounded, however many rows it takes. A transaction
 * has one write open on a table at a time. After an error a write can only be closed. */
typedef struct lamina_write lamina_write;

typedef enum {
    LAMINA_APPEND,    /* Rows are added. */
    LAMINA_OVERWRITE, /* Rows replace the table, or with `partition` the partitions that they are in. */
    LAMINA_UPSERT,    /* A row updates the one with its key, which keeps absent columns, or is added. */
    LAMINA_SYNC,      /* As UPSERT, but equal rows are left alone and rows not given are deleted. */
    LAMINA_EDIT       /* Rows are added, and rows of a scan are updated or deleted. */
} lamina_write_mode;

/* Names a partition column. Unless `value` is absent, every row takes that value or must agree with it.
 * An overwrite that gives a value to every partition column replaces that partition even with no rows. */
typedef struct {
    const char *column;
    lamina_value value;
} lamina_partition_value;

typedef struct {
    lamina_write_mode mode;
    const lamina_partition_value *partition;
    size_t partition_count;
    bool keeps_rows; /* In memory, for lamina_write_next_kept(). */
} lamina_write_options;

/* Errors: INVALID, NOT_FOUND, READ_ONLY, ROLLED_BACK. */
lamina_code lamina_write_open(lamina_txn *txn, lamina_table_id table, const lamina_write_options *options,
                              lamina_write **write, lamina_status *status);

/* Abandons the write unless it was finished. */
void lamina_write_close(lamina_write *write);

/* The table before the statement. The write owns this handle. */
lamina_table *lamina_write_table(lamina_write *write);

/* Takes one value per column; in a new row an absent one is the column's default.
 * Errors: INVALID, CONSTRAINT and LIMIT, which name the column. */
lamina_code lamina_write_row(lamina_write *write, const lamina_value *row, lamina_status *status);

/* Change the row that `scan`, a scan of lamina_write_table(), gave last. `row` has one value per column
 * of the table, and absent ones stay as they are. */
lamina_code lamina_write_update(lamina_write *write, lamina_scan *scan, const lamina_value *row,
                                lamina_status *status);
lamina_code lamina_write_delete(lamina_write *write, lamina_scan *scan, lamina_status *status);

/* The same for the row at an address. Addresses in the order of a scan are the cheapest to find.
 * Errors: NOT_FOUND (lamina_write_table() shows no such row). */
lamina_code lamina_write_update_at(lamina_write *write, uint64_t version, uint64_t row_id,
                                   const lamina_value *row, lamina_status *status);
lamina_code lamina_write_delete_at(lamina_write *write, uint64_t version, uint64_t row_id,
                                   lamina_status *status);

/* Gives the next of the rows that the write has been given, as it is stored, or as it was before a delete. It
 * lasts until the next call on the write. NULL if there is none. */
const lamina_value *lamina_write_next_kept(lamina_write *write);

/* Errors: CONSTRAINT (a duplicate key, a row changed twice, or a failed check), INVALID (not JSON). */
lamina_code lamina_write_finish(lamina_write *write, lamina_status *status);

/* Gives the table the rows, row ids, columns, indexes and checks that it had at `version`; its name and
 * properties stay. A dropped table comes back, unless this transaction has dropped it. Errors: NOT_FOUND,
 * EXPIRED, EXISTS (another table has taken its name), INVALID. */
lamina_code lamina_restore(lamina_txn *txn, lamina_table_id table, uint64_t version, lamina_status *status);

/* Undoes the row changes of one commit. This must be the transaction's first write to the table.
 * Errors: CONFLICT (those rows have changed since), NOT_FOUND, EXPIRED, INVALID. */
lamina_code lamina_revert(lamina_txn *txn, lamina_table_id table, uint64_t version, lamina_status *status);

/* ---- Staging: rows that any thread or process writes, for one commit to publish ----------------- */

typedef struct lamina_stage lamina_stage;

#define LAMINA_RECEIPT_SIZE 64

/* Starts a segment for a table, through any handle. `job` may be NULL. Until it is published or removed,
 * the segment is an unfinished write on the table. Errors: NOT_FOUND, INVALID, IO. */
lamina_code lamina_stage_open(lamina_db *db, const char *table, const char *job, lamina_stage **stage,
                              lamina_status *status);

/* Removes the segment unless it was finished. */
void lamina_stage_close(lamina_stage *stage);

/* The stage owns this transaction. It takes only APPEND writes and loads to the stage's table, does not
 * read them back, and cannot commit. If one of them fails after its first row, so does the stage. */
lamina_txn *lamina_stage_txn(lamina_stage *stage);

/* Makes the segment durable, and gives the terminated text that names it. Ends the stage either way.
 * Errors: CONSTRAINT (a key comes twice), ROLLED_BACK, INVALID, IO. */
lamina_code lamina_stage_finish(lamina_stage *stage, char receipt[LAMINA_RECEIPT_SIZE],
                                lamina_status *status);

/* Removes a finished segment, through any handle. `*removed` is false if it is gone already, or is being
 * published. Errors: INVALID, IO. */
lamina_code lamina_stage_discard(lamina_db *db, const char *receipt, bool *removed, lamina_status *status);

/* The same for all of a table's segments that name `job`, also those that are still being written, whose
 * stages then fail with LAMINA_ROLLED_BACK. Errors: NOT_FOUND, IO. */
lamina_code lamina_stage_discard_job(lamina_db *db, const char *table, const char *job,
                                     lamina_status *status);

/* Adds staged segments, in this order, to an APPEND or OVERWRITE. Their files are verified and moved, not
 * rewritten. The commit counts as the job of each, and asks about every change of schema since they were
 * staged. If it fails they stay staged. If all have been published before, the transaction replays that
 * commit; so call this even if lamina_txn_replays().
 * Errors: INVALID (a damaged receipt, or one of another table or database), ROLLED_BACK, CORRUPT,
 * SCHEMA_CONFLICT, EXISTS (the job was finished with other receipts, or only some of these have been
 * published), CONFLICT (another transaction is publishing one). */
lamina_code lamina_write_publish(lamina_write *write, const char *const *receipts, size_t count,
                                 lamina_status *status);

/* ---- History ----------------------------------------------------------------------------------- */

typedef struct {
    lamina_commit_info commit; /* With this table's counts. */
    uint64_t rows;             /* In the table afterwards. */
    const char *message;       /* Or NULL. */
    const lamina_operation *operations;
    size_t operation_count;
    uint64_t superseded_by; /* The table's next commit that the transaction sees, or 0. */
    int64_t superseded_at;
    uint64_t readers; /* Other transactions on this version of the table. */
} lamina_history_entry;

typedef struct lamina_history lamina_history;

/* Lists the retained commits to a table, also a dropped one, from version `from` to the transaction's
 * own, oldest first. */
lamina_code lamina_history_open(lamina_txn *txn, lamina_table_id table, uint64_t from,
                                lamina_history **history, lamina_status *status);
void lamina_history_close(lamina_history *history);

/* Sets `*entry` to the next commit, which lasts until the next call, or to NULL at the end. */
lamina_code lamina_history_next(lamina_history *history, const lamina_history_entry **entry,
                                lamina_status *status);

typedef struct {
    lamina_operation_kind kind; /* INSERT, UPDATE or DELETE. */
    uint64_t version;           /* In a diff, the commit that wrote the newer row, or else ended the older. */
    int64_t time;
    uint64_t row_id;
    const lamina_value *before; /* NULL for an insert, and for the delete of a row that has been erased. */
    const lamina_value *after;  /* NULL for a delete. */
} lamina_change;

typedef enum {
    LAMINA_EVERY_CHANGE, /* In commit order. Needs `from` and every version after it. */
    LAMINA_NET_CHANGE    /* By row id. Needs only the two ends, and `from` may be the later one. */
} lamina_feed_kind;

typedef struct lamina_feed lamina_feed;

/* Lists what happened after version `from` up to the version of `table`, under that handle's columns,
 * matched by id. It costs what changed, not the size of the table.
 * Errors: EXPIRED, NOT_FOUND, INVALID (also if another table had this one's name at `from`). */
lamina_code lamina_feed_open(lamina_table *table, uint64_t from, lamina_feed_kind kind, lamina_feed **feed,
                             lamina_status *status);
void lamina_feed_close(lamina_feed *feed);

/* Sets `*change` to the next one, which lasts until the next call, or to NULL at the end. */
lamina_code lamina_feed_next(lamina_feed *feed, const lamina_change **change, lamina_status *status);

/* During a review: lists what the commit does to the table, as LAMINA_NET_CHANGE would afterwards, under the
 * handle's columns. Versions, times and the ids of new rows mean nothing yet. Errors: INVALID. */
lamina_code lamina_feed_open_own(lamina_table *table, lamina_feed **feed, lamina_status *status);

/* A tag holds its version in every table until it is removed. It makes no version itself.
 * Errors: EXISTS, NOT_FOUND, EXPIRED, INVALID (a name that looks like a number or a time). */
lamina_code lamina_tag(lamina_db *db, const char *name, uint64_t version, lamina_status *status);
lamina_code lamina_untag(lamina_db *db, const char *name, lamina_status *status);

typedef struct {
    char name[LAMINA_MAX_NAME_BYTES + 1];
    uint64_t version;
} lamina_tag_entry;

/* Lists the tags by name. Free `*tags` with lamina_free(). */
lamina_code lamina_list_tags(lamina_db *db, lamina_tag_entry **tags, size_t *count, lamina_status *status);

/* ---- Erasing: open the stored rows, choose among them, erase, commit, and purge ------------------ */

/* Opens a handle whose scans give every stored version of every row, live or not, and the rows of staged
 * segments. The table may be a dropped one. The handle has no key, index or constraint, and has the dropped
 * columns too, where their names are free; where not, a row comes once more with their values under the name,
 * converted to its type, or NULL if that has no such value.
 * Errors: NOT_FOUND, INVALID (the transaction has written). */
lamina_code lamina_table_open_stored(lamina_txn *txn, lamina_table_id id, lamina_table **table,
                                     lamina_status *status);

typedef struct {
    uint64_t rows;
    uint64_t live_rows;   /* Those of them that the transaction's version has. */
    uint64_t same_key;    /* Other rows, which stay, that have had the key of one of them. */
    uint64_t segments;    /* Staged ones that are rolled back. */
    uint64_t open_stages; /* Segments that are still being written, and could not be searched. */
    const char *const
        *unshown; /* Columns that had to show such a value as NULL. Valid while the transaction is. */
    size_t unshown_count;
} lamina_erasure;

/* Makes the transaction's commit remove every version of the rows whose ROW__ID a scan of that handle gave,
 * and roll back the segments that have one. It can erase from each table once, and can write nothing else.
 * A dry run only counts, in any transaction. Errors: INVALID, CONFLICT (begin again). */
lamina_code lamina_erase(lamina_txn *txn, lamina_table_id table, const uint64_t *row_ids, size_t count,
                         bool dry_run, lamina_erasure *erasure, lamina_status *status);

/* Takes erased and reclaimed rows out of the database's files. Close the erasure's transaction and handles
 * first, since this waits for all readers that are open, up to the busy timeout. If some outlast that, it
 * sets `*pending`, and the rest goes when they end. A dry run only tells whether some erasure is pending.
 * Sets `*unreached` to a line for each directory that a repair has left; free it with lamina_free(). */
lamina_code lamina_purge(lamina_db *db, bool dry_run, bool *pending, char **unreached, lamina_status *status);

/* ---- Reviewing and merging: after lamina_commit() has answered LAMINA_UNJUDGED ------------------- */

/* What the commit does to one table. */
typedef struct {
    lamina_table_id id;
    const lamina_definition *table; /* As last committed, so with the properties that are in force. */
    const char *message;            /* Or NULL. */
    const char *job;                /* Or NULL. */
    const lamina_operation *operations;
    size_t operation_count;
    uint64_t inserted;
    uint64_t updated;
    uint64_t deleted;
    bool exists_before;
    bool exists_after;
    uint64_t erased;
} lamina_review;

/* Gives each table once, then false. The review lasts until the transaction commits again or ends.
 *
 * Tables that are opened now show the commit's result. If a concurrent commit has changed their columns, or
 * rows that are read through them, the commit fails with LAMINA_CONFLICT. */
bool lamina_next_review(lamina_txn *txn, lamina_review *review);

/* As lamina_table_open(), without the transaction's own writes. */
lamina_code lamina_table_open_before(lamina_txn *txn, lamina_table_id id, lamina_table **table,
                                     lamina_status *status);

/* A row that the transaction and a concurrent commit have both updated, and whose key neither has changed. */
typedef struct {
    const lamina_definition *table; /* As last committed. */
    const lamina_definition *shape; /* As the transaction leaves it: the columns of the three rows. */
    const lamina_value *base;       /* What the transaction saw. */
    const lamina_value *mine;
    const lamina_value *theirs; /* The newest. */
} lamina_clash;

typedef struct lamina_clashes lamina_clashes;

/* `*clashes` is NULL if there are none. Unless each gets a row to keep and the list is read to its end, the
 * next commit fails with LAMINA_CONFLICT. So it does if the list ends early, at what cannot be merged. */
lamina_code lamina_clashes_open(lamina_txn *txn, lamina_clashes **clashes, lamina_status *status);
void lamina_clashes_close(lamina_clashes *clashes);

/* Sets `*clash` to the next one, which lasts until the next call, or to NULL at the end. */
lamina_code lamina_clashes_next(lamina_clashes *clashes, const lamina_clash **clash, lamina_status *status);

/* Settles the last clash with one value per column. Errors: INVALID (also another key), CONSTRAINT, LIMIT. */
lamina_code lamina_clashes_keep(lamina_clashes *clashes, const lamina_value *row, size_t count,
                                lamina_status *status);

/* ---- Maintenance: none of it makes a version, or changes an answer at a retained one ------------ */

/* Drops those of `versions` that are retained commits to the table and are not its latest, tagged or
 * being read. On return `versions` and `*count` hold the ones dropped, in order. With `dry_run` they are
 * only worked out. The space comes back with lamina_reclaim() or a merge. */
lamina_code lamina_expire(lamina_db *db, lamina_table_id table, uint64_t *versions, size_t *count,
                          bool dry_run, lamina_status *status);

typedef enum {
    LAMINA_RECLAIM_CHEAP, /* Rewrites data only if that frees a good share of it. Free when idle. */
    LAMINA_RECLAIM_ALL    /* Removes every row that no retained version or open transaction needs. */
} lamina_reclaim_effort;

lamina_code lamina_reclaim(lamina_db *db, lamina_table_id table, lamina_reclaim_effort effort,
                           lamina_status *status);

/* Large parts leave the disk when they are reclaimed, and small records some time later. This frees those
 * now. It rewrites the small records of all tables, so call it once after reclaiming several. */
lamina_code lamina_shrink(lamina_db *db, lamina_reclaim_effort effort, lamina_status *status);

typedef struct {
    uint64_t id;
    bool open; /* A closed part holds only rows that have been replaced or deleted. */
    uint64_t rows;
    uint64_t dead_rows;
    uint64_t kills; /* Records of the deletion of rows in older parts. */
    uint64_t blocks;
    uint64_t bytes;
    uint64_t first_version;
    uint64_t last_version;
} lamina_part_entry;

/* Lists the stored parts behind a table handle, oldest first. Free `*parts` with lamina_free(). */
lamina_code lamina_list_parts(lamina_table *table, lamina_part_entry **parts, size_t *count,
                              lamina_status *status);

/* Merges the open parts with these ids, or rewrites one closed part. In a table that was only appended
 * to, the parts between them join in, which keeps the rows in order.
 * Errors: NOT_FOUND (a part has been merged meanwhile), INVALID. */
lamina_code lamina_merge(lamina_db *db, lamina_table_id table, const uint64_t *parts, size_t count,
                         lamina_status *status);

/* Merges the table's recent small commits and all its open parts into one. */
lamina_code lamina_compact(lamina_db *db, lamina_table_id table, lamina_status *status);

/* Reads everything stored for a table, or with table 0 what belongs to none, and verifies it. Sets
 * `*problems` to one line for each, all in one string that is empty if the data is sound. Free it with
 * lamina_free(). */
lamina_code lamina_check(lamina_db *db, lamina_table_id table, char **problems, lamina_status *status);

/* Copies the database, as of one commit, to a directory that is missing or empty. Writers go on meanwhile.
 * Staged segments are left out. Errors: EXISTS, IO. */
lamina_code lamina_backup(lamina_db *db, const char *path, lamina_status *status);

/* Makes a damaged database, which nobody may have open, sound again. A damaged log is cut at the damage. A
 * damaged table keeps those of its latest rows that can be read, and loses its history. The old files stay
 * in a directory "damaged-..." inside the database. Sets `*report` to lines that say what was wrong and what
 * is lost, in one string; if that is empty, the database was sound and is unchanged. Free it with
 * lamina_free(). Errors: NOT_FOUND, INVALID, LOCKED, CORRUPT (nothing can be recovered), IO. */
lamina_code lamina_repair(const char *path, char **report, lamina_status *status);

typedef struct {
    uint64_t id;
    char job[LAMINA_MAX_NAME_BYTES + 1]; /* Empty if it names none. */
    int64_t started_at;
    int64_t heartbeat_at;
    bool alive;    /* Its writer has it open, though perhaps in a process that is stopped. */
    bool finished; /* It only waits to be published. */
} lamina_unfinished_write;

/* Lists the table's staged segments, and the open transactions other than `txn` that have written to it.
 * The heartbeat of a writer whose process runs is now. Free `*writes`, which is NULL if there are none,
 * with lamina_free(). */
lamina_code lamina_list_unfinished(lamina_txn *txn, lamina_table_id table, lamina_unfinished_write **writes,
                                   size_t *count, lamina_status *status);

/* Makes an unfinished write fail from now on with LAMINA_ROLLED_BACK. Of this and its commit exactly one
 * happens: `*rolled_back` is false if it has ended already. */
lamina_code lamina_roll_back(lamina_db *db, uint64_t write_id, bool *rolled_back, lamina_status *status);

/* ---- Files ------------------------------------------------------------------------------------- */

typedef enum { LAMINA_CSV, LAMINA_TSV, LAMINA_JSONL } lamina_format;

/* Loads and exports run in short steps, so the caller can show progress or stop between two. */
typedef struct {
    bool done;
    bool inferring; /* A load is still reading the file to find its types. */
    uint64_t rows;
    uint64_t bytes;
    uint64_t total_bytes; /* Of a load's file. */
} lamina_progress;

/* A file that can be read many times: for its types, for its rows, and again after a conflict. */
typedef struct lamina_input lamina_input;

/* Takes what is left to read of `fd`, which the caller may close on return. A pipe is copied to the
 * database's staging directory. Messages call the file `name`. Errors: INVALID, IO, LIMIT. */
lamina_code lamina_input_open(lamina_db *db, int fd, const char *name, lamina_input **input,
                              lamina_status *status);
void lamina_input_close(lamina_input *input);

typedef struct {
    const char *column;
    lamina_type type;
    bool json; /* As in lamina_column. */
} lamina_column_type;

typedef struct {
    const char *from;
    const char *to;
} lamina_rename;

typedef enum { LAMINA_DATES_UNSTATED, LAMINA_DATES_DAY_FIRST, LAMINA_DATES_MONTH_FIRST } lamina_date_order;

/* What a load does with a row that may not be data. */
typedef enum { LAMINA_ROW_REFUSE, LAMINA_ROW_SKIP, LAMINA_ROW_KEEP } lamina_row_treatment;

/* How much of a cell a load has to keep, or else refuse it. */
typedef enum {
    LAMINA_KEEP_VALUE, /* Every digit, and in a column whose type was inferred also the form of 007 and +44.
                        */
    LAMINA_KEEP_SPELLING, /* That form in every column that `types` does not name. */
    LAMINA_ROUND,         /* Nothing is refused for this. */
} lamina_exactness;

/* Zero asks for the default in every field. */
typedef struct {
    lamina_write_options write; /* Any mode but EDIT. A new table is partitioned by `write.partition`. */
    const char *const *key;     /* Of a new table; an existing one must have the same. */
    size_t key_count;
    lamina_format format;
    const char *encoding; /* A name that iconv knows, such as "windows-1252". By default UTF-8. */
    char delimiter; /* By default a tab for TSV, and for CSV the one of , ; tab | that the first lines use. */
    char decimal_mark; /* '.' or ','. */
    lamina_date_order date_order;
    int first_year;  /* A year of two digits is this one or one of the next 99. By default it is refused. */
    bool accounting; /* (5) and 5- are negative numbers. By default they are refused. */
    lamina_row_treatment units;  /* Of a row of units under the header, */
    lamina_row_treatment totals; /* and of rows of totals. */
    size_t skip_lines;           /* Before the header. */
    bool no_header;
    const char *const *columns; /* Names for the file's fields, instead of the header's. */
    size_t column_count;
    const char *const *nulls; /* Unquoted cells that mean NULL, beside the empty one. */
    size_t null_count;
    const lamina_column_type *types; /* For new columns, instead of the inferred ones. */
    size_t type_count;
    const lamina_rename *renames; /* Columns of the table that the file calls by a new name. */
    size_t rename_count;
    bool evolve; /* Add and widen columns to fit the file; SYNC and OVERWRITE also drop them. */
    lamina_exactness exact;
    bool fit_ragged;      /* Pad short rows with NULL and cut long ones, instead of failing. */
    bool allow_empty;     /* Let a file without rows replace the table's rows. */
    unsigned workers;     /* Threads for a large file, up to 16. By default the database's, up to 4. */
    const char *timezone; /* Of times without an offset, as in "Europe/Berlin". By default UTC. */
} lamina_load_options;

typedef struct lamina_load lamina_load;

/* Loads a file into the named table as one statement of `txn`, creating the table if it is missing with
 * types inferred from the whole file. The options are copied. Errors name the file, line and column. */
lamina_code lamina_load_open(lamina_txn *txn, const char *table, lamina_input *input,
                             const lamina_load_options *options, lamina_load **load, lamina_status *status);
lamina_code lamina_load_step(lamina_load *load, lamina_progress *progress, lamina_status *status);

/* Unless the load was done, its transaction is left as it was before, columns and all. */
void lamina_load_close(lamina_load *load);

typedef struct {
    lamina_format format;
    const char *const *columns; /* NULL for all. */
    size_t column_count;
    const lamina_filter *filter;
    bool spreadsheet; /* CSV or TSV: puts ' before text that starts like a formula. */
} lamina_export_options;

typedef struct lamina_export lamina_export;

/* Writes the rows to `fd`, which stays the caller's and must stay open until the export is done. */
lamina_code lamina_export_open(lamina_table *table, int fd, const lamina_export_options *options,
                               lamina_export **exporter, lamina_status *status);
lamina_code lamina_export_step(lamina_export *exporter, lamina_progress *progress, lamina_status *status);
void lamina_export_close(lamina_export *exporter);

/* ---- Arrow ------------------------------------------------------------------------------------- */

/* The structures of Arrow's C data and C stream interfaces, under the guards that their specification gives
 * them, so this header goes with any other that has them. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

#endif

/* Zero asks for the default in every field. */
typedef struct {
    const char *const *columns; /* As for lamina_scan_open(). */
    size_t column_count;
    const lamina_filter *filter;
    uint32_t split; /* Gives only this one, counted from 0, of `split_count` shares of the rows. */
    uint32_t split_count;
    bool closes_txn; /* If the call succeeds, releasing the stream closes the table's transaction. */
} lamina_arrow_options;

/* Scans a table into a stream of record batches. The stream is a handle made from the table's transaction;
 * the schemas and batches that it gives own their memory, and may go to any thread and outlive everything.
 * Decimals have 128 bits, dates 32, and timestamps are microseconds in the zone "UTC".
 *
 * Splits are equal ranges of ROW__ID, from the least to the greatest at the table's version. So each row is
 * in exactly one, whichever processes read them and whatever is merged meanwhile.
 * `options` may be NULL. On failure `stream->release` is NULL. Errors: INVALID. */
lamina_code lamina_scan_arrow(lamina_table *table, const lamina_arrow_options *options,
                              struct ArrowArrayStream *stream, lamina_status *status);

/* Reads a stream to its end, and gives each row to lamina_write_row(). The caller still releases the stream
 * and finishes the write. This is the one function that calls back into the program.
 *
 * Columns are matched by name, and those that the stream lacks are absent. It takes Arrow's nulls, booleans,
 * numbers, strings, binaries, dates and timestamps of every width and layout, also in dictionaries and runs.
 * A timestamp without a zone is in UTC, and one with a fraction of a microsecond is refused.
 * Errors: INVALID, CONSTRAINT and LIMIT, which name the row and column; IO (the stream has failed). */
lamina_code lamina_write_arrow(lamina_write *write, struct ArrowArrayStream *stream, lamina_status *status);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
