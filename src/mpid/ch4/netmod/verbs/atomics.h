/* MPI's atomics on 64-bit integers, by the device's fetch-and-add and compare-and-swap. */
#ifndef METHANE_VERBS_ATOMICS_H
#define METHANE_VERBS_ATOMICS_H

#include "queue.h"
#include "transport.h"

enum { MOST_ATOMIC_ELEMENTS = 32 };

/* Never calls the operation's done() before it returns. */
void rdma_atomic_start(struct queue *queue, struct native_operation *operation);

#endif
