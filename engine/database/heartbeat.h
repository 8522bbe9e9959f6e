/* A thread that keeps touching a file, whose time then tells other processes when this one last ran. */
#ifndef LM_DATABASE_HEARTBEAT_H
#define LM_DATABASE_HEARTBEAT_H

#include "base/status.h"

#include <pthread.h>
#include <semaphore.h>

/* A silence of less than this lies between two beats. */
enum { LM_HEARTBEAT_GAP_MICROSECONDS = 1000000 };

/* Starts zeroed, and must not move while it beats. */
typedef struct {
    bool beating;
    int fd;
    pthread_t thread;
    sem_t stop;
} lm_heartbeat;

bool lm_heartbeat_start(lm_heartbeat *heartbeat, int fd, lamina_status *status);

/* Comes before the file is closed. Harmless if it is not beating. */
void lm_heartbeat_stop(lm_heartbeat *heartbeat);

#endif
