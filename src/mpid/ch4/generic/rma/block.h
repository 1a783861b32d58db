/* The block of shared memory that a window has on each node. It holds its ranks' locks, the table
 * of all ranks' cards, and the memory of an allocated window. */
#ifndef METHANE_RMA_BLOCK_H
#define METHANE_RMA_BLOCK_H

#include "window.h"

/* What the user asked for. */
struct plan {
    int flavor;
    void *base;
    MPI_Aint size, unit;
    MPIR_Info *info;
};

/* Collective over the node. Sets an allocated window's `plan->base`, and says where its memory is.
 */
int block_open(struct window *window, struct plan *plan, struct place *place);

/* Also after block_open() has failed. */
void block_close(struct window *window);

#endif
