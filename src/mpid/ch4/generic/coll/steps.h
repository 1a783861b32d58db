/* The native collectives, as calls.c sees them. Each is an `algorithm` with one of two kinds of
 * argument. */
#ifndef METHANE_COLL_STEPS_H
#define METHANE_COLL_STEPS_H

#include "collective.h"

/* Where each rank has one buffer. A broadcast uses only `out` and `root`. */
struct whole_arguments {
    const char *in; /* `out.base` when in place */
    struct buffer out;
    int root;
    reduce_kernel *kernel;
    size_t element;
    const MPI_Aint *counts; /* of a reduce-scatter whose blocks differ */
};

algorithm allreduce_steps, broadcast_steps, relayed_broadcast_steps, reduce_steps; /* levels.c */
algorithm scan_steps, exscan_steps, reduce_scatter_steps; /* partial_sums.c; on one node */

/* A buffer with a block for each rank or neighbour. With a stride of 0, all are the same one. */
struct blocks {
    struct buffer first; /* with `counts`, only its base is set */
    MPI_Aint stride;
    const MPI_Aint *counts, *displacements;
    MPI_Datatype type;
    const MPI_Datatype *types; /* if set, the displacements are in bytes */
};

struct block_arguments {
    struct blocks from, to;
    bool in_place;
    int root;
};

/* exchanges.c */
algorithm allgather_steps, allgatherv_steps, alltoall_steps, gather_steps, scatter_steps;
algorithm neighbour_steps;

#endif
