/* Engine handles as Lua userdata, and errors as Lua values. Other bindings reach the handles of
 * lamina.core through this header; handle.c has no state of its own, so any module may link it.
 *
 * Every Lua call that allocates can raise an error, and can run a finalizer that closes any handle. So:
 *   1. The userdata exists before its object: lb_new(), then the engine's call, then set `object`.
 *   2. lb_check() comes last, with no allocation between it and the use of its result.
 *   3. Memory that an object lends out is read under an lb_loan.
 *
 * Handles form a tree. A child keeps its parent from being collected, and closing a parent closes its
 * children first, so an object may point to its parent's for as long as it is open itself. */
#ifndef LB_HANDLE_H
#define LB_HANDLE_H

#include "lamina.h"

#include <lauxlib.h>
#include <lua.h>

/* Types of handle, and what their objects are. */
#define LB_DB "lamina.core.db"       /* lamina_db */
#define LB_TXN "lamina.core.txn"     /* lamina_txn */
#define LB_TABLE "lamina.core.table" /* lamina_table */
#define LB_SCAN "lamina.core.scan"   /* lamina_scan */
#define LB_WRITE "lamina.core.write" /* lamina_write */

/* The user values of a handle. */
enum { LB_PARENT = 1, LB_ATTACHMENT = 2 };

typedef struct lb_handle {
    void *object;                  /* NULL once closed. */
    void (*release)(void *object); /* NULL if the parent owns the object. It must not call Lua. */
    uint64_t uses;                 /* Counts checks and closes, each of which may end a loan. */
    const char *type;
    struct lb_handle *parent;
    struct lb_handle *first_child;
    struct lb_handle *previous;
    struct lb_handle *next;
} lb_handle;

/* Makes the metatable of a type, with `methods`, `close`, `is_open`, `__close` and `__gc`. Messages call
 * a handle of this type "the <noun>". `type` is a literal, here and below. */
void lb_define(lua_State *L, const char *type, const char *noun, const luaL_Reg *methods);

/* Pushes a handle without an object. `parent` is the index of a handle that lb_check() has accepted, or 0. */
lb_handle *lb_new(lua_State *L, const char *type, int parent, void (*release)(void *object));

/* Pushes a handle that has the same parent as the table handle at index 1, and so may outlive it. */
lb_handle *lb_new_beside_table(lua_State *L, const char *type, void (*release)(void *object));

/* Raise `invalid` for a value of another type, and `closed` for a handle without an object. */
lb_handle *lb_check_handle(lua_State *L, int index, const char *type);
void *lb_check(lua_State *L, int index, const char *type);

/* Pushes a handle that lamina_free()s its object when the running C function ends. */
lb_handle *lb_new_guard(lua_State *L);

typedef struct {
    const lb_handle *lender;
    uint64_t uses;
} lb_loan;

static inline lb_loan lb_borrow(const lb_handle *lender) {
    return (lb_loan){lender, lender->uses};
}

/* Raise an error object, { code, message, where }. The format is that of lua_pushfstring(). */
_Noreturn void lb_raise(lua_State *L, lamina_code code, const char *format, ...);
_Noreturn void lb_raise_status(lua_State *L, const lamina_status *status);

/* Call after each allocation and before the next read of lent memory. */
static inline void lb_check_loan(lua_State *L, lb_loan loan) {
    if (loan.lender->uses != loan.uses) {
        lb_raise(L, LAMINA_CLOSED, "a finalizer closed or used a handle while it was being read");
    }
}

/* Raises `status` unless `code`, which an engine call returned with it, is LAMINA_OK. */
static inline void lb_try(lua_State *L, lamina_code code, const lamina_status *status) {
    if (code != LAMINA_OK) lb_raise_status(L, status);
}

/* Returns "file:line" of the innermost call from outside the library, or nil. The library's sources are those
 * that start with the field `library` of the metatable of error objects. */
int lb_find_caller(lua_State *L);

/* Pushes the metatable of error objects. */
void lb_push_error_metatable(lua_State *L);

#endif
