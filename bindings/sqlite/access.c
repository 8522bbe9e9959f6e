#include "access.h"

#include "convert.h"
#include "lookup.h"

#include <math.h>
#include <stdlib.h>

#define LAST_USED_BIT 63 /* In colUsed, it stands for this column and all later ones. */

/* Costs only rank the ways to order a join. */
#define ROW_COST 10.0
#define KEY_COST 12.0
#define ROWS_PER_JOIN_VALUE 10.0
#define VALUES_PER_LIST 5.0

/* ---- Terms ------------------------------------------------------------------------------------- */

static bool comparison_of(sqlite3_index_info *info, int index, lq_comparison *comparison) {
    static const unsigned char operators[LQ_COMPARISON_COUNT] = {
        [LQ_EQ] = SQLITE_INDEX_CONSTRAINT_EQ,
        [LQ_NE] = SQLITE_INDEX_CONSTRAINT_NE,
        [LQ_LT] = SQLITE_INDEX_CONSTRAINT_LT,
        [LQ_LE] = SQLITE_INDEX_CONSTRAINT_LE,
        [LQ_GT] = SQLITE_INDEX_CONSTRAINT_GT,
        [LQ_GE] = SQLITE_INDEX_CONSTRAINT_GE,
        [LQ_IS] = SQLITE_INDEX_CONSTRAINT_IS,
        [LQ_IS_NULL] = SQLITE_INDEX_CONSTRAINT_ISNULL,
        [LQ_IS_NOT_NULL] = SQLITE_INDEX_CONSTRAINT_ISNOTNULL};
    for (int i = 0; i < LQ_COMPARISON_COUNT; i++) {
        if (operators[i] != info->aConstraint[index].op) continue;
        *comparison = sqlite3_vtab_in(info, index, -1) ? LQ_IN : (lq_comparison)i;
        return true;
    }
    return false;
}

static bool uses_collation(sqlite3_index_info *info, int index, const char *name) {
    return sqlite3_stricmp(sqlite3_vtab_collation(info, index), name) == 0;
}

/* True if the engine's comparison passes every row that the statement's collation would. */
static bool engine_collates(sqlite3_index_info *info, int index, lamina_type type, const lq_term *term) {
    if (term->comparison == LQ_IS_NULL || term->comparison == LQ_IS_NOT_NULL) return true;
    if (!lq_is_time(type) && type.kind != LAMINA_STRING) return true;
    /* For <>, SQLite does not report the collation. Strings that differ under any also differ in bytes. */
    if (term->comparison == LQ_NE) return type.kind == LAMINA_STRING;
    if (type.kind == LAMINA_STRING) return uses_collation(info, index, "BINARY");
    /* Times that are spelt alike are equal. */
    return uses_collation(info, index, LQ_TIME_COLLATION) ||
           (lq_is_equality(term) && uses_collation(info, index, "BINARY"));
}

static bool term_of(const lq_source *source, sqlite3_index_info *info, int index, lq_term *term) {
    term->column = info->aConstraint[index].iColumn;
    if (!info->aConstraint[index].usable || term->column < 0) return false;
    if (!comparison_of(info, index, &term->comparison)) return false;
    const lq_column *column = &source->columns[term->column];
    bool collates = engine_collates(info, index, column->type, term);
    term->filters = collates && source->kind == LQ_TABLE && column->role == LQ_STORED;
    bool hashes = collates || (column->type.kind == LAMINA_STRING && uses_collation(info, index, "NOCASE"));
    return term->filters || (hashes && lq_is_equality(term) && column->role != LQ_TWIN);
}

static bool fixes(const lq_access *access, int column) {
    for (size_t i = 0; i < access->term_count; i++) {
        const lq_term *term = &access->terms[i];
        if (term->column != column || !term->filters) continue;
        if (lq_is_equality(term) || term->comparison == LQ_IN) return true;
    }
    return false;
}

static void take_terms(lq_access *access, sqlite3_index_info *info) {
    const lq_source *source = access->source;
    for (int i = 0; i < info->nConstraint && i < LQ_MOST_TERMS; i++) {
        lq_term term;
        if (!term_of(source, info, i, &term)) continue;
        if (term.comparison == LQ_IN) sqlite3_vtab_in(info, i, 1);
        access->has_equality |= lq_is_equality(&term);
        access->terms[access->term_count++] = term;
        info->aConstraintUsage[i].argvIndex = (int)access->term_count;
    }
    access->by_key = source->key_count > 0;
    for (size_t i = 0; i < source->column_count; i++) {
        if (source->columns[i].in_key && !fixes(access, (int)i)) access->by_key = false;
    }
}

/* ---- Columns ----------------------------------------------------------------------------------- */

static void take_column(lq_access *access, int index) {
    const lq_source *source = access->source;
    const lq_column *column = &source->columns[index];
    if (column->role == LQ_ADDRESS_ROW || column->role == LQ_ADDRESS_VERSION) return;
    int read = column->role == LQ_TWIN ? column->twin : index;
    if (source->kind != LQ_TABLE) { /* Their rows come whole. */
        access->places[read] = read;
        if ((size_t)read >= access->width) access->width = (size_t)read + 1;
    } else if (access->places[read] < 0) {
        access->scanned[access->width] = source->columns[read].name;
        access->places[read] = (int)access->width++;
    }
    access->places[index] = access->places[read];
}

static void take_columns(lq_access *access, uint64_t used) {
    int count = (int)access->source->column_count;
    for (int i = 0; i < count; i++) access->places[i] = -1;
    for (int i = 0; i < count; i++) {
        if (used >> (i < LAST_USED_BIT ? i : LAST_USED_BIT) & 1) take_column(access, i);
    }
    for (size_t i = 0; i < access->term_count; i++) take_column(access, access->terms[i].column);

    size_t stored = 0;
    access->scans_all = true;
    for (int i = 0; i < count; i++) {
        if (access->source->columns[i].role == LQ_STORED)
            access->scans_all &= access->places[i] == (int)stored++;
    }
    access->scans_all &= access->width == stored;
}

/* ---- Estimates --------------------------------------------------------------------------------- */

static double share_that_passes(lq_comparison comparison) {
    if (comparison == LQ_NE || comparison == LQ_IS_NOT_NULL) return 0.9;
    return comparison == LQ_EQ || comparison == LQ_IS || comparison == LQ_IS_NULL ? 0.05 : 0.3;
}

static void estimate(const lq_access *access, sqlite3_index_info *info) {
    double table_rows = (double)access->source->planned_rows;
    double rows = table_rows;
    double keys = 1;
    bool joins = false;
    for (int i = 0; i < info->nConstraint; i++) {
        if (info->aConstraintUsage[i].argvIndex == 0) continue;
        const lq_term *term = &access->terms[info->aConstraintUsage[i].argvIndex - 1];
        sqlite3_value *literal = NULL;
        rows *= share_that_passes(term->comparison);
        if (term->comparison == LQ_IN) keys = VALUES_PER_LIST;
        joins |= lq_is_equality(term) && sqlite3_vtab_rhs_value(info, i, &literal) != SQLITE_OK;
    }
    if (access->by_key) {
        rows = keys;
        info->estimatedCost = KEY_COST * keys;
    } else if (joins) {
        /* SQLite has no cost for building a lookup once. This one grows faster than the table, so that of
         * two tables the smaller is held in memory, and stays below the cost of the other cases. */
        info->estimatedCost = KEY_COST + table_rows * log2(table_rows) / 16 + fmin(rows, ROWS_PER_JOIN_VALUE);
        rows = fmin(rows, ROWS_PER_JOIN_VALUE);
    } else {
        info->estimatedCost = ROW_COST * (table_rows + rows) / 2;
    }
    info->estimatedRows = (sqlite3_int64)ceil(rows);
}

/* ---- Descriptions ------------------------------------------------------------------------------ */

static void describe_operand(sqlite3_str *text, sqlite3_index_info *info, int index,
                             lq_comparison comparison) {
    sqlite3_value *literal = NULL;
    if (comparison == LQ_IS_NULL || comparison == LQ_IS_NOT_NULL) return;
    if (comparison == LQ_IN) {
        sqlite3_str_appendall(text, " (...)");
    } else if (sqlite3_vtab_rhs_value(info, index, &literal) != SQLITE_OK ||
               sqlite3_value_type(literal) == SQLITE_BLOB) {
        sqlite3_str_appendall(text, " ?");
    } else {
        bool is_text = sqlite3_value_type(literal) == SQLITE_TEXT;
        bool is_null = sqlite3_value_type(literal) == SQLITE_NULL;
        sqlite3_str_appendf(text, is_text || is_null ? " %Q" : " %s", sqlite3_value_text(literal));
    }
}

static char *describe(const lq_access *access, sqlite3_index_info *info) {
    const lq_source *source = access->source;
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, access->by_key ? "by key, columns (" : "columns (");
    const char *separator = "";
    for (size_t i = 0; i < source->column_count; i++) {
        if (access->places[i] < 0 || source->columns[i].role == LQ_TWIN) continue;
        sqlite3_str_appendf(text, "%s%s", separator, source->columns[i].name);
        separator = ", ";
    }
    sqlite3_str_appendall(text, ")");

    bool prunes = false;
    separator = ", filter ";
    for (int i = 0; i < info->nConstraint; i++) {
        if (info->aConstraintUsage[i].argvIndex == 0) continue;
        const lq_term *term = &access->terms[info->aConstraintUsage[i].argvIndex - 1];
        const lq_column *column = &source->columns[term->column];
        if (!term->filters) continue;
        sqlite3_str_appendf(text, "%s%s %s", separator, column->name, lq_comparison_names[term->comparison]);
        describe_operand(text, info, i, term->comparison);
        prunes |= column->partitions;
        separator = " AND ";
    }
    if (prunes) sqlite3_str_appendall(text, ", partitions pruned");
    return sqlite3_str_finish(text);
}

/* ---- Accesses ---------------------------------------------------------------------------------- */

static lq_access *add_access(lq_source *source) {
    if (!lq_reserve(&source->accesses, &source->access_capacity, source->access_count + 1,
                    sizeof *source->accesses)) {
        return NULL;
    }
    lq_access *access = calloc(1, sizeof *access);
    if (access == NULL) return NULL;
    source->accesses[source->access_count++] = access;
    access->source = source;
    access->places = calloc(source->column_count, sizeof *access->places);
    access->scanned = calloc(source->column_count, sizeof *access->scanned);
    return access->places != NULL && access->scanned != NULL ? access : NULL;
}

int lq_access_choose(lq_source *source, sqlite3_index_info *info) {
    lq_access *access = add_access(source);
    if (access == NULL) return SQLITE_NOMEM;
    if (source->context->pushdown && source->kind != LQ_AGGREGATE) take_terms(access, info);
    take_columns(access, info->colUsed);
    estimate(access, info);
    info->idxNum = (int)source->access_count - 1;
    info->idxStr = describe(access, info);
    info->needToFreeIdxStr = 1;
    return info->idxStr != NULL ? SQLITE_OK : SQLITE_NOMEM;
}

void lq_access_reset(lq_access *access) {
    lq_lookup_free(access->lookup);
    access->lookup = NULL;
    access->lookup_too_large = false;
    access->effort = 0;
}

void lq_access_free(lq_access *access) {
    lq_access_reset(access);
    free(access->places);
    free(access->scanned);
    free(access);
}
