/* Sorts a communicator's ranks by where they run. */
#include "team.h"
#include "comm.h"
#include "shm/segment.h"

struct member {
    struct placement placement;
    int rank;
};

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    if (a->placement.domain != b->placement.domain)
        return a->placement.domain < b->placement.domain ? -1 : 1;
    if (a->placement.cache != b->placement.cache)
        return a->placement.cache < b->placement.cache ? -1 : 1;
    return a->rank - b->rank;
}

static int rank_of_member(const void *members, int member)
{
    return ((const struct member *)members)[member].rank;
}

/* The host numbers nodes in order of their lowest ranks. It has no table where that is trivial. */
int teams_leader_of(MPIR_Comm *comm, int rank)
{
    if (comm->internode_table)
        return comm->internode_table[rank];
    return comm_of(comm)->on_node ? 0 : rank;
}

static void enlist(struct team *team, struct shape shape, const struct member *members,
                   int own_rank)
{
    team->shape = shape;
    if (!rank_map_build(&team->ranks, shape.size, rank_of_member, members))
        device_fatal(out_of_memory("a collective"));
    team->me = team_member(team, own_rank);
}

static void explain_shape(const struct shape *shape)
{
    char stages[4 * MOST_STAGES + 1] = " 1";
    for (int stage = 0, used = 0; stage < shape->stages; stage++)
        used += sprintf(stages + used, "%s%d", stage ? " x " : " ", shape->radices[stage]);
    device_explain("collectives on this node work in groups of%s, the nearest ranks first", stages);
}

static void form_node_team(MPIR_Comm *comm, struct team *team, struct member *members)
{
    int size = 0;
    for (int rank = 0; rank < comm->local_size; rank++) {
        if (teams_leader_of(comm, rank) == teams_leader_of(comm, comm->rank)) {
            int local_rank = peer_describe(comm_peer(comm, rank)).local_rank;
            const struct mailbox *mailbox = &own_segment->header->mailboxes[local_rank];
            members[size++] = (struct member){{mailbox->numa_domain, mailbox->cache}, rank};
        }
    }
    qsort(members, (size_t)size, sizeof *members, compare_members);
    struct placement *placements =
        allocate_or_die((size_t)(size + 1) * sizeof *placements, "a collective");
    for (int member = 0; member < size; member++)
        placements[member] = members[member].placement;
    enlist(team, shape_on_node(size, placements), members, comm->rank);
    team->on_node = true;
    if (comm->handle == MPI_COMM_WORLD && team->me == 0)
        explain_shape(&team->shape);
    free(placements);
}

/* Any failure here would leave the other ranks waiting, so it ends the job. */
COLD struct teams *teams_create(MPIR_Comm *comm)
{
    struct teams *teams = allocate_or_die(sizeof *teams, "a collective");
    struct member *members =
        allocate_or_die((size_t)comm->local_size * sizeof *members, "a collective");
    *teams = (struct teams){0};
    form_node_team(comm, &teams->node, members);
    int nodes = 0;
    for (int rank = 0; rank < comm->local_size; rank++)
        if (teams_leader_of(comm, rank) == nodes)
            members[nodes++].rank = rank;
    enlist(&teams->leaders, shape_across_nodes(nodes), members, comm->rank);
    teams->leader =
        team_member(&teams->node, team_rank(&teams->leaders, teams_leader_of(comm, comm->rank)));
    free(members);
    return teams;
}

const struct neighbours *neighbours_of(MPIR_Comm *comm)
{
    struct neighbours *own = &comm_of(comm)->teams->neighbours;
    if (likely(own->sources))
        return own;
    int error = MPIR_Topo_canon_nhb_count(comm, &own->in_degree, &own->out_degree, &(int){0});
    if (error)
        device_fatal(error);
    size_t count = (size_t)own->in_degree + (size_t)own->out_degree;
    own->sources = allocate_or_die((count + 1) * sizeof(int), "a collective");
    own->destinations = own->sources + own->in_degree;
    own->is_grid = MPIR_Topology_get(comm)->kind == MPI_CART;
    error = MPIR_Topo_canon_nhb(comm, own->in_degree, own->sources, MPI_UNWEIGHTED, own->out_degree,
                                own->destinations, MPI_UNWEIGHTED);
    if (error)
        device_fatal(error);
    return own;
}

void teams_free(struct teams *teams)
{
    if (!teams)
        return;
    rank_map_release(&teams->node.ranks);
    rank_map_release(&teams->leaders.ranks);
    free(teams->neighbours.sources);
    free(teams);
}
