#include "commit/new_rules.h"

#include "table/rules.h"

#include <inttypes.h>

/* A schema that has changed a rule or a default is not merged with another. */
static bool changes_rules(const lm_schema *before, const lm_schema *after) {
    if (before == after) return false;
    if (before->definition.check_count != after->definition.check_count) return true;
    for (size_t i = 0; i < after->definition.check_count; i++) {
        if (!lm_schema_has_check(before, &after->checks[i])) return true;
    }
    for (size_t i = 0; i < after->width; i++) {
        const lm_column *column = &after->columns[i];
        const lm_column *old = lm_schema_column(before, column->declared.id);
        if (old == NULL) continue;
        if (old->declared.not_null != column->declared.not_null || !lm_column_same_default(old, column))
            return true;
    }
    return false;
}

static bool has_become_automatic(const lm_schema *before, const lm_schema *after) {
    if (after->automatic == NULL) return false;
    return before->automatic == NULL || before->automatic->declared.id != after->automatic->declared.id;
}

static bool test_their_rows(const lm_write_set *writes, lm_catalog *catalog, uint64_t began,
                            lamina_status *status) {
    lm_rules rules = {.env = &catalog->env, .schema = writes->now.schema, .kept = writes->base};
    lm_generation generation = {0};
    bool ok = lm_table_generation(catalog, writes->table, writes->checked, &generation, status) &&
              lm_rules_test_births(&rules, generation.view, began, writes->checked, status);
    lm_view_release(generation.view);
    return ok;
}

bool lm_new_rules_check(const lm_write_set *writes, lm_catalog *catalog, uint64_t began,
                        lamina_status *status) {
    if (writes->table == NULL || writes->checked == began) return true;
    const lm_schema *base = writes->base;
    const lm_schema *mine = writes->now.schema;
    const lm_schema *theirs = lm_table_schema(catalog, writes->table, writes->checked);
    /* Nobody has noted the numbers in these rows, so the column would give them again. */
    if (has_become_automatic(base, theirs) && lm_write_set_has_births(writes)) {
        return lm_fail(status, LAMINA_CONFLICT, "table '%s': version %" PRIu64 " made column '%s' automatic",
                       base->definition.name, writes->checked, theirs->automatic->declared.name);
    }
    bool by_me = changes_rules(base, mine);
    if (!by_me && !changes_rules(base, theirs)) return true;
    if (mine != base && theirs != base) {
        return lm_fail(status, LAMINA_CONFLICT,
                       "table '%s': version %" PRIu64 " changed its definition, as this transaction does",
                       base->definition.name, writes->checked);
    }
    /* The rebase refuses rows of a type that a restore has taken back. */
    if (!by_me && !lm_schema_reads(theirs, base->layout)) return true;
    lm_rules their_rules = {.env = &catalog->env, .schema = theirs, .kept = base};
    bool ok = by_me ? test_their_rows(writes, catalog, began, status)
                    : lm_rules_test_births(&their_rules, writes->now.view, 0, UINT64_MAX, status);
    if (ok || status->code != LAMINA_CONSTRAINT) return ok;
    status->code = LAMINA_CONFLICT;
    return lm_fail_in(status, "together with version %" PRIu64, writes->checked);
}
