/* Schemas as users define and alter them, with every check on what they ask for. */
#ifndef LM_SCHEMA_ALTER_H
#define LM_SCHEMA_ALTER_H

#include "schema/schema.h"

/* `former` is the schema that it replaces, or NULL. */
bool lm_schema_define(const lamina_definition *definition, const lm_schema *former, lm_schema **schema,
                      lamina_status *status);

bool lm_schema_alter(const lm_schema *schema, const lamina_alteration *alterations, size_t count,
                     bool has_rows, lm_schema **altered, lamina_status *status);

/* The columns, indexes and checks of `past` under the name and properties of `schema`. */
bool lm_schema_restore(const lm_schema *schema, const lm_schema *past, lm_schema **restored,
                       lamina_status *status);

#endif
