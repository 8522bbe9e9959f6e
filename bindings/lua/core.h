/* The module lamina.core, which core.meta.lua describes, and what its files share. */
#ifndef LB_CORE_H
#define LB_CORE_H

#include "handle.h"

#define LB_INPUT "lamina.core.input"
#define LB_OUTPUT "lamina.core.output"

__attribute__((visibility("default"))) int luaopen_lamina_core(lua_State *L);

/* Pushes the module with all that this folder gives it. */
void lb_push_core(lua_State *L);

/* Each defines the types of one file. They run with the module on top of the stack. */
void lb_define_database(lua_State *L);
void lb_define_transaction(lua_State *L);
void lb_define_table(lua_State *L);
void lb_define_scan(lua_State *L);
void lb_define_write(lua_State *L);
void lb_define_history(lua_State *L);
void lb_define_judging(lua_State *L);
void lb_define_files(lua_State *L);
void lb_define_output(lua_State *L);
void lb_define_spool(lua_State *L);
void lb_define_stage(lua_State *L);
void lb_define_queue(lua_State *L);
void lb_define_notifier(lua_State *L);

/* Methods that live with the type that they make. */
int lb_db_begin(lua_State *L);
int lb_db_begin_read(lua_State *L);
int lb_db_get(lua_State *L);
int lb_db_scan(lua_State *L);
int lb_db_input(lua_State *L);
int lb_db_stage(lua_State *L);
int lb_db_discard(lua_State *L);
int lb_db_discard_job(lua_State *L);
int lb_db_find_job(lua_State *L);
int lb_db_queue(lua_State *L);
int lb_db_wait(lua_State *L);
int lb_db_notifier(lua_State *L);
int lb_write_publish(lua_State *L);
int lb_txn_get(lua_State *L);
int lb_txn_scan(lua_State *L);
int lb_txn_table(lua_State *L);
int lb_txn_table_before(lua_State *L);
int lb_txn_stored_table(lua_State *L);
int lb_txn_erase(lua_State *L);
int lb_txn_namesakes(lua_State *L);
int lb_db_purge(lua_State *L);
int lb_txn_next_review(lua_State *L);
int lb_txn_clashes(lua_State *L);
int lb_txn_write(lua_State *L);
int lb_txn_history(lua_State *L);
int lb_txn_load(lua_State *L);
int lb_table_get(lua_State *L);
int lb_table_scan(lua_State *L);
int lb_table_feed(lua_State *L);
int lb_table_own_feed(lua_State *L);
int lb_table_export(lua_State *L);

/* Reads the fields `mode` and `partition` of the table at `index`; leaves scratch memory on the stack. */
lamina_write_options lb_to_write_options(lua_State *L, int index);

/* The descriptor of the open output at `index`. */
int lb_output_fd(lua_State *L, int index);

#endif
