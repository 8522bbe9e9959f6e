#include "table/rules.h"

#include "base/json.h"
#include "table/cursor.h"
#include "table/events.h"

typedef struct {
    const lm_row_check *check;
    void *state;
} open_check;

typedef struct {
    lm_rules *rules;
    const lm_evaluator *evaluator;
    LM_LIST(size_t) columns; /* Whose values have a rule of their own. */
    LM_LIST(open_check) checks;
    LM_LIST(lamina_value) values;
    const lm_view *view;
    lm_slice slice;
} tester;

static bool needs_test(const lm_rules *rules, const lm_column *column) {
    const lamina_column *declared = &column->declared;
    if (rules->kept == NULL)
        return declared->json || declared->automatic || (declared->not_null && !rules->kept_not_null);
    const lm_column *known = lm_schema_column(rules->kept, declared->id);
    return known == NULL ? lm_column_needs_a_value(column) : declared->not_null && !known->declared.not_null;
}

static bool start(tester *self, lamina_status *status) {
    const lm_rules *rules = self->rules;
    const lm_schema *schema = rules->schema;
    for (size_t i = 0; i < schema->width; i++) {
        if (needs_test(rules, &schema->columns[i]) && !LM_PUSH(&self->columns, i, status)) return false;
    }
    for (size_t i = 0; i < schema->definition.check_count; i++) {
        const lm_row_check *check = &schema->checks[i];
        if (rules->kept != NULL && lm_schema_has_check(rules->kept, check)) continue;
        self->evaluator = atomic_load(&rules->env->evaluator);
        if (!LM_RESERVE(&self->values, check->count, status)) return false;
        if (!LM_PUSH(&self->checks, (open_check){.check = check}, status)) return false;
        if (!self->evaluator->open(schema, check, &self->checks.items[self->checks.count - 1].state, status))
            return lm_fail_in(status, "the check '%s' of table '%s'", check->name, schema->definition.name);
    }
    return true;
}

static bool has_work(const tester *self) {
    return self->columns.count + self->checks.count > 0;
}

static void finish(tester *self) {
    for (size_t i = 0; i < self->checks.count; i++) self->evaluator->close(self->checks.items[i].state);
    free(self->checks.items);
    free(self->columns.items);
    free(self->values.items);
    lm_slice_free(&self->slice);
}

static bool test_value(lm_rules *rules, const lamina_column *column, const lamina_value *value,
                       lamina_status *status) {
    const char *table = rules->schema->definition.name;
    if (lm_is_null(value)) {
        return !column->not_null ||
               lm_fail(status, LAMINA_CONSTRAINT,
                       "column '%s' of table '%s' cannot be NULL, but is in some row", column->name, table);
    }
    if (column->automatic && value->integer > rules->highest_number) rules->highest_number = value->integer;
    return !column->json || lm_json_verify(lm_value_bytes(value), status) ||
           lm_fail_in(status, "column '%s' of table '%s'", column->name, table);
}

static bool refuse(const lm_schema *schema, const lm_row_check *check, const lamina_value *values,
                   lamina_status *status) {
    lm_buffer text = {0};
    for (size_t i = 0; i < check->count; i++) {
        char shown[LM_DESCRIPTION_SIZE];
        lm_put_format(&text, "%s%s = %s", i == 0 ? " with " : ", ",
                      lm_schema_column(schema, check->column_ids[i])->declared.name,
                      lm_value_describe(&values[i], shown));
    }
    lm_put_byte(&text, 0);
    if (lm_buffer_ok(&text, status)) {
        lm_status_set(status, LAMINA_CONSTRAINT, "the check '%s' of table '%s' fails for a row%s",
                      check->name, schema->definition.name, text.data);
    }
    lm_buffer_free(&text);
    return false;
}

static bool run_check(tester *self, open_check open, lm_slice *slice, uint32_t row, lamina_status *status) {
    const lm_schema *schema = self->rules->schema;
    lamina_value *values = self->values.items;
    for (size_t i = 0; i < open.check->count; i++) {
        size_t place = (size_t)(lm_schema_column(schema, open.check->column_ids[i]) - schema->columns);
        if (!lm_slice_value(slice, place, row, &values[i], status)) return false;
    }
    bool passes = false;
    if (!self->evaluator->test(open.state, values, &passes, status))
        return lm_fail_in(status, "the check '%s' of table '%s'", open.check->name, schema->definition.name);
    return passes || refuse(schema, open.check, values, status);
}

static bool test_row(tester *self, lm_slice *slice, uint32_t row, lamina_status *status) {
    for (size_t i = 0; i < self->columns.count; i++) {
        size_t place = self->columns.items[i];
        lamina_value value;
        if (!lm_slice_value(slice, place, row, &value, status)) return false;
        if (!test_value(self->rules, &self->rules->schema->columns[place].declared, &value, status))
            return false;
    }
    for (size_t i = 0; i < self->checks.count; i++) {
        if (!run_check(self, self->checks.items[i], slice, row, status)) return false;
    }
    return true;
}

static lm_step test_birth(void *context, const lm_event *birth, lamina_status *status) {
    tester *self = context;
    return lm_continue_if(lm_slice_seek(&self->slice, self->view, &birth->row, status) &&
                          test_row(self, &self->slice, birth->row.position.row, status));
}

bool lm_rules_test_births(lm_rules *rules, const lm_view *view, uint64_t after, uint64_t until,
                          lamina_status *status) {
    tester self = {.rules = rules, .view = view, .slice = {.env = rules->env, .schema = rules->schema}};
    const lm_event_range range = {after, until, .births = true};
    bool ok =
        start(&self, status) && (!has_work(&self) || lm_events_visit(view, range, test_birth, &self, status));
    finish(&self);
    return ok;
}

static bool test_visible_rows(tester *self, const lm_snapshot *snapshot, lamina_status *status) {
    lm_scan_plan plan = {0};
    lm_cursor cursor = {0};
    bool ok = lm_scan_plan_prepare(&plan, snapshot, NULL, status);
    if (ok) lm_cursor_start(&cursor, &plan);
    for (bool found = true; ok && found;) {
        ok = lm_cursor_advance(&cursor, &found, status);
        for (uint32_t row = 0; ok && found && row < cursor.slice.count; row++)
            ok = !lm_mask_has(&cursor.rows, row) || test_row(self, &cursor.slice, row, status);
    }
    lm_cursor_free(&cursor);
    lm_scan_plan_free(&plan);
    return ok;
}

bool lm_rules_test_table(lm_rules *rules, const lm_snapshot *snapshot, lamina_status *status) {
    tester self = {.rules = rules};
    bool ok = start(&self, status) && (!has_work(&self) || test_visible_rows(&self, snapshot, status));
    finish(&self);
    return ok;
}
