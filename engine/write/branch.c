/* Parts that were written elsewhere, by another thread or process, joining a write. Their row ids start at
 * the first provisional one, and only their descriptors are renumbered. */
#include "base/clock.h"
#include "part/ordered.h"
#include "write/loading.h"
#include "write/write.h"

static bool take_partition(lamina_write *write, lm_bytes partition, lamina_status *status) {
    const lm_schema *schema = write->table->snapshot.schema;
    lm_parser parser = {.rest = partition};
    for (size_t i = schema->first_partition; write->fixed != NULL && i < schema->width; i++) {
        lm_take_partition_value(&parser, lm_schema_type_at(schema, i), &write->row[i]);
    }
    return lm_write_fix_partition(write, status) &&
           (!write->by_partition || lm_set_add(&write->partitions, partition, status));
}

bool lm_write_adopt(lamina_write *write, const lm_descriptor *descriptor, lamina_status *status) {
    const lm_env *env = write->statement.env;
    lm_descriptor numbered = *descriptor;
    lm_part *part = NULL;
    numbered.numbering = (lm_numbering){write->statement.version, LM_PROVISIONAL + write->new_rows};
    if (!lm_part_open_pending(env, &numbered, &part, status)) return false;
    write->new_rows += part->rows.rows;
    bool ok = lm_statement_adopt(&write->statement, part, status);
    for (size_t i = 0; ok && i < part->rows.count; i++)
        ok = take_partition(write, part->rows.blocks[i].partition, status);
    lm_part_release(part);
    return ok;
}

bool lm_branch_open(lamina_write *trunk, lamina_write **branch, lamina_status *status) {
    const lamina_txn *txn = trunk->table->txn;
    const lm_statement *statement = &trunk->statement;
    lamina_write *made = NULL;
    *branch = NULL;
    if (!lm_write_usable(trunk, status)) return false;
    if (!statement->only_appends || txn->staging != NULL || lamina_txn_replays(txn)) return true;
    /* Numbers go to the rows in their order, and all rows have one time. */
    if (trunk->time == 0) trunk->time = lm_clock_now();
    if (statement->schema->automatic != NULL || trunk->keeps_rows) return true;
    if (!LM_NEW(made, 1, status)) return false;
    made->table = lm_table_hold(trunk->table);
    made->writes = trunk->writes;
    made->is_branch = true;
    made->target = &made->statement;
    made->mode = LAMINA_APPEND;
    made->fixed = trunk->fixed;
    made->time = trunk->time;
    made->statement = (lm_statement){.env = statement->env,
                                     .schema = statement->schema,
                                     .version = statement->version,
                                     .only_appends = true,
                                     .has_own_thread = true,
                                     .one_partition = statement->one_partition};
    if (!LM_NEW(made->row, statement->schema->width, status) ||
        !lm_statement_start_part(&made->statement, NULL, 0, status)) {
        lamina_write_close(made);
        return false;
    }
    *branch = made;
    return true;
}

bool lm_branch_seal(lamina_write *branch, lamina_status *status) {
    bool ok = lm_write_usable(branch, status) && lm_statement_finish(&branch->statement, NULL, status);
    branch->writes = NULL;
    return ok;
}

bool lm_branch_join(lamina_write *trunk, lamina_write *branch, lamina_status *status) {
    const lm_view *view = branch->statement.view;
    if (!lm_write_usable(trunk, status)) return false;
    if (view == NULL)
        return lm_write_goes_on(trunk, lm_fail(status, LAMINA_INVALID, "a branch has not been sealed"));
    if (view->count == 0) return true;
    lm_view_set_pending(view, false); /* The renumbered part takes the chunks over. */
    return lm_write_goes_on(trunk, lm_write_adopt(trunk, &view->sources[0].part->descriptor, status));
}
