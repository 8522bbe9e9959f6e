/* Table definitions, between Lua and the engine. */
#ifndef LB_DEFINITION_H
#define LB_DEFINITION_H

#include "handle.h"

/* Both leave scratch memory on the stack. */
lamina_definition lb_to_definition(lua_State *L, int index);
lamina_alteration *lb_to_alterations(lua_State *L, int index, size_t *count);

void lb_push_definition(lua_State *L, lb_loan loan, const lamina_definition *definition);
void lb_push_properties(lua_State *L, lb_loan loan, const lamina_definition *definition);

/* What is derived from a definition once, so that a row costs no look-up in the engine. */
typedef enum {
    LB_DEFINITION = 1, /* As lb_push_definition() makes it. */
    LB_NAMES,          /* The names of the columns, in order. */
    LB_PLACES          /* The place of each name, from 1. */
} lb_derived;

/* Pushes a shared table for `table`, which `lender` is or owns. */
void lb_push_derived(lua_State *L, const lb_handle *lender, const lamina_table *table, lb_derived which);

#endif
