/* Ctrl-C, as a flag that running statements watch. */
#ifndef LQ_INTERRUPTS_H
#define LQ_INTERRUPTS_H

#include <stdatomic.h>
#include <stdbool.h>

extern atomic_bool lq_interrupted;

/* While `trap` is on, SIGINT makes the process's running statements fail instead of ending it. */
void lq_trap_interrupts(bool trap);

/* True if SIGINT has been trapped since the last call. Statements fail until then. */
bool lq_take_interrupt(void);

#endif
