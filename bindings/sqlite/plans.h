/* Reads the steps that lua/lamina/sql/plan/lowering.lua makes into the trees of lamina_query.h. */
#ifndef LQ_PLANS_H
#define LQ_PLANS_H

#include "connection.h"

#include <lua.h>

/* Owns the trees. It starts zeroed, and has to be freed even if reading raises an error. */
typedef struct {
    struct lq_page *pages;
    size_t bytes;
    lq_pool *pools;
    const lamina_plan **roots;
    size_t root_count;
    uint8_t *parameter_kinds; /* Of the statement's own, or LAMINA_NULL for one that no tree reads. */
    size_t parameter_count;
} lq_plans;

/* Zeroed, and freed with the trees. Raises an error if memory has run out. */
void *lq_plans_allocate(lua_State *L, lq_plans *plans, size_t count, size_t size);

/* Reads the array of steps at `index`. Each of them, at any depth, gets its tree as the field `node`. */
void lq_plans_read(lua_State *L, int index, size_t parameter_count, lq_plans *plans);

void lq_plans_free(lq_plans *plans);

#endif
