#include "interrupts.h"

#include <signal.h>
#include <stddef.h>

atomic_bool lq_interrupted;

static void note_interrupt(int signal_number) {
    (void)signal_number;
    lq_interrupted = true;
}

void lq_trap_interrupts(bool trap) {
    static struct sigaction previous;
    static bool trapped;
    const struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART};
    if (trap && !trapped) sigaction(SIGINT, &action, &previous);
    if (!trap && trapped) sigaction(SIGINT, &previous, NULL);
    trapped = trap;
    lq_interrupted = false;
}

bool lq_take_interrupt(void) {
    return atomic_exchange(&lq_interrupted, false);
}
