/* The algorithms within one team. Roots are members, not ranks. Every reduction's order depends
 * only on the team's shape, the root and the size, so results are the same on all ranks and in all
 * runs. */
#ifndef METHANE_COLL_ALGORITHMS_H
#define METHANE_COLL_ALGORITHMS_H

#include "steps.h"

static inline struct buffer part_of(const char *bytes, size_t position, size_t size)
{
    return buffer_of_bytes(address_at(bytes, (ptrdiff_t)position), size);
}

static inline int rank_after(const MPIR_Comm *comm, int distance)
{
    int rank = comm->rank + distance;
    return rank < comm->local_size ? rank : rank - comm->local_size;
}

static inline int rank_before(const MPIR_Comm *comm, int distance)
{
    return rank_after(comm, comm->local_size - distance);
}

/* trees.c */
/* Ranks may have different datatypes, so what is cut up or relayed is the packed stream. */
struct buffer packed_for_broadcast(struct collective *collective, struct buffer data, bool is_root);
void tree_broadcast(struct collective *collective, const struct team *team, struct buffer data,
                    int root);

/* `out` is used only at the root, and may be `in`. */
void tree_reduce(struct collective *collective, const struct team *team, const char *in,
                 struct buffer out, int root);

/* Reduces what a member sends with `own` into `to`. Sends may stay pending. `spare`, of
 * the same size, is needed if the team is not on one node. */
void absorb(struct collective *collective, const struct team *team, int member, struct buffer to,
            const char *own, char *spare);

/* butterfly.c. `out` may be `in`. With no bytes, it is a barrier. */
void butterfly_allreduce(struct collective *collective, const struct team *team, const char *in,
                         struct buffer out);

#endif
