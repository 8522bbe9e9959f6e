/* Reading arguments and the fields of tables, and setting the fields of results.
 *
 * Readers raise `invalid` for a value of the wrong type. They ignore metatables, so no script runs, and the
 * text that they return is borrowed from the table that holds it. Those that return arrays leave the memory
 * on the stack, where it lasts until the C function returns. */
#ifndef LB_FIELDS_H
#define LB_FIELDS_H

#include "handle.h"

/* `what` is what messages call the value. */
void lb_expect_table(lua_State *L, int index, const char *what);
const char *lb_to_text(lua_State *L, int index, const char *what); /* Refuses a zero byte. */
lua_Integer lb_to_integer(lua_State *L, int index, const char *what);
uint64_t lb_to_id(lua_State *L, int index, const char *what); /* Refuses a negative number. */
lamina_type lb_to_type(lua_State *L, int index);
FILE *lb_to_file(lua_State *L, int index); /* An open file of Lua's io library. */

/* The place of the text in `choices`, which end with NULL. */
int lb_to_choice(lua_State *L, int index, const char *what, const char *const *choices);

/* Pushes a field of the table at `index`, and returns its type. */
int lb_push_field(lua_State *L, int index, const char *name);

/* A missing field reads as false, 0, NULL, the first choice or an empty array, unless it is required. */
bool lb_field_flag(lua_State *L, int index, const char *name);
lua_Integer lb_field_integer(lua_State *L, int index, const char *name);
bool lb_field_present(lua_State *L, int index, const char *name);
const char *lb_field_text(lua_State *L, int index, const char *name);
const char *lb_field_required_text(lua_State *L, int index, const char *name);
lamina_type lb_field_type(lua_State *L, int index, const char *name);
lamina_type lb_field_column_type(lua_State *L, int index, const char *name, bool *is_json); /* Or "json". */
int lb_field_choice(lua_State *L, int index, const char *name, const char *const *choices);

/* Fills `item`, which is zeroed, from the value at `index`. It may leave memory on the stack. */
typedef void lb_item_reader(lua_State *L, int index, void *item);

/* Read the array at `index`, or the one in a field. Nil gives NULL, and an empty array does not. */
void *lb_to_array(lua_State *L, int index, size_t item_size, lb_item_reader *read, size_t *count);
void *lb_field_array(lua_State *L, int index, const char *name, size_t item_size, lb_item_reader *read,
                     size_t *count);
const char **lb_to_texts(lua_State *L, int index, size_t *count);
const char **lb_field_texts(lua_State *L, int index, const char *name, size_t *count);

/* Reads an array of conditions, or nil for none. */
lamina_filter lb_to_filter(lua_State *L, int index);
lamina_filter lb_field_filter(lua_State *L, int index, const char *name);

/* These set a field of the table on top of the stack. NULL text sets nothing. */
void lb_set_flag(lua_State *L, const char *name, bool flag);
void lb_set_integer(lua_State *L, const char *name, lua_Integer integer);
void lb_set_count(lua_State *L, const char *name, uint64_t count);
void lb_set_text(lua_State *L, const char *name, const char *text);
void lb_set_lent_text(lua_State *L, lb_loan loan, const char *name, const char *text);

/* Pushes a table with the fields of a commit. */
void lb_push_commit(lua_State *L, const lamina_commit_info *commit);

/* Pushes a table with the fields of an operation whose column name is lent. */
void lb_push_operation(lua_State *L, lb_loan loan, lamina_operation operation);

/* Sets the field `operations` of the table on top of the stack to an array of them. */
void lb_set_operations(lua_State *L, lb_loan loan, const lamina_operation *operations, size_t count);

#endif
