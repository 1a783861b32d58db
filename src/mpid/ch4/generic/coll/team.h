/* Whom a communicator's collectives run among: the ranks on this node, one leader from each node,
 * and a rank's neighbours. All are worked out on first use, without communication. */
#ifndef METHANE_TEAM_H
#define METHANE_TEAM_H

#include "base/rank_map.h"
#include "device.h"
#include "shape.h"

struct team {
    struct shape shape;
    struct rank_map ranks; /* by member */
    int me;                /* -1 if this rank is not a member */
    bool on_node;
};

/* In a communicator's topology. Some may be MPI_PROC_NULL, and some the same. */
struct neighbours {
    bool is_grid;
    int in_degree, out_degree;
    int *sources, *destinations;
};

struct teams {
    struct team node, leaders;
    int leader; /* as a member of `node` */
    struct neighbours neighbours;
};

static inline int team_rank(const struct team *team, int member)
{
    return rank_map_peer(&team->ranks, member);
}

/* Returns -1 if the rank is not a member. */
static inline int team_member(const struct team *team, int rank)
{
    bool is_in_order = rank < team->shape.size && team_rank(team, rank) == rank;
    return is_in_order ? rank : rank_map_find(&team->ranks, rank);
}

/* The member of `leaders` that is on a rank's node. */
int teams_leader_of(MPIR_Comm *comm, int rank);

struct teams *teams_create(MPIR_Comm *comm);

/* The communicator has a topology, and has its teams already. */
const struct neighbours *neighbours_of(MPIR_Comm *comm);

void teams_free(struct teams *teams);

#endif
