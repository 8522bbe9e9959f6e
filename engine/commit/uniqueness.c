/* Each side's statements have kept the unique indexes that it knew. So a duplicate in the table as the commit
 * would leave it has
 *
 *   in an index that both knew           a new row of each side
 *   in one that only they have made      one of my new rows
 *   in one that only I have made         one of theirs
 *
 * and it is enough to look up the new rows of one side. That needs the schema that the commit will have,
 * which is the one of whichever side has changed it. If both have, and there are new rows, it is a conflict.
 */
#include "commit/uniqueness.h"

#include "table/unique.h"

#include <inttypes.h>

static bool adds_unique_index(const lm_schema *before, const lm_schema *after) {
    for (size_t i = 0; before != after && i < after->definition.index_count; i++) {
        const lm_index_draft *index = &after->indexes[i].declared;
        if (index->unique && !lm_schema_has_index(before, index, false)) return true;
    }
    return false;
}

static bool look_up(lm_write_set *writes, lm_catalog *catalog, lm_schema *schema, uint64_t tip,
                    lm_births births, bool are_theirs, lamina_status *status) {
    lm_generation generation = {0};
    if (!lm_table_generation(catalog, writes->table, tip, &generation, status)) return false;
    const lm_view *own = writes->now.view;
    const lm_view *committed = writes->now.reach == LM_REPLACES_ROWS ? lm_view_empty() : generation.view;
    lm_snapshot merged = {
        .env = &catalog->env, .schema = schema, .horizon = {tip, UINT64_MAX}, .shelf = &writes->shelf};
    births.view = are_theirs ? committed : own;
    bool ok = lm_view_edit(committed, NULL, own->sources, own->count, &merged.view, status) &&
              lm_unique_check_births(&merged, births, status);
    lm_view_release(merged.view);
    lm_view_release(generation.view);
    if (ok || status->code != LAMINA_CONSTRAINT) return ok;
    status->code = LAMINA_CONFLICT;
    return lm_fail_in(status, "together with version %" PRIu64, tip);
}

bool lm_uniqueness_check(lm_write_set *writes, lm_catalog *catalog, uint64_t tip, uint64_t their_rows,
                         lamina_status *status) {
    lm_schema *mine = writes->now.schema;
    lm_schema *theirs = lm_table_schema(catalog, writes->table, tip);
    const uint64_t my_rows = writes->counts.inserted + writes->counts.updated;
    if (!lm_schema_has_unique_index(mine) && !lm_schema_has_unique_index(theirs)) return true;
    if (my_rows == 0 && writes->rival_birth == 0) return true;
    if (mine != writes->base && theirs != writes->base) {
        return lm_fail(status, LAMINA_CONFLICT,
                       "table '%s': version %" PRIu64 " changed its definition, as this transaction does",
                       writes->base->definition.name, tip);
    }
    const lm_births my_births = {NULL, 0, UINT64_MAX, my_rows};
    const lm_births their_births = {NULL, writes->checked, tip,
                                    writes->rival_birth > writes->checked ? their_rows : 0};
    bool is_theirs = their_births.count < my_births.count;
    if (adds_unique_index(writes->base, mine)) is_theirs = true;
    if (theirs != lm_table_schema(catalog, writes->table, writes->checked)) is_theirs = false;
    const lm_births births = is_theirs ? their_births : my_births;
    return births.count == 0 ||
           look_up(writes, catalog, mine != writes->base ? mine : theirs, tip, births, is_theirs, status);
}
