/* The values that a write makes up for new rows. */
#include "base/cast.h"
#include "base/clock.h"
#include "catalog/numbers.h"
#include "write/write.h"

lamina_value lm_write_default(lamina_write *write, size_t column) {
    const lm_column *wanted = &write->table->snapshot.schema->columns[column];
    if (!wanted->declared.default_now) return wanted->declared.default_value;
    if (write->time == 0) write->time = lm_clock_now();
    return lm_column_now(wanted, write->time, write->time_text);
}

bool lm_write_number(lamina_write *write, lamina_value *value, lamina_status *status) {
    if (lm_is_null(value) || lm_is_absent(value)) {
        const lm_schema *schema = write->table->snapshot.schema;
        const lamina_column *column = &schema->automatic->declared;
        /* Nobody else can write to a table that has yet to be committed. */
        lm_table *table = write->writes->table;
        _Atomic int64_t own = 0;
        lm_engine *engine = write->table->txn->engine;
        if (table != NULL && !lm_numbers_map(&engine->catalog, engine->directory.root.text, table, status))
            return false;
        *value = (lamina_value){.type = column->type};
        if (!lm_numbers_take(table == NULL ? &own : atomic_load(&table->last_number), write->highest_number,
                             lm_type_range(column->type).most, &value->integer)) {
            return lm_fail(status, LAMINA_LIMIT, "column '%s' of table '%s' has no number left in its type",
                           column->name, schema->definition.name);
        }
    }
    if (value->integer > write->highest_number) write->highest_number = value->integer;
    return true;
}
