/* Follows the host as it makes and frees communicators: maps their ranks and gives each a lane. */
#include "comm.h"
#include "dynamic/foreign.h"
#include "generic/coll/team.h"
#include "shm/segment.h"
#include "topology.h"

static bool maps_to_remote(const MPIR_Comm_map_t *part)
{
    return part->dir == MPIR_COMM_MAP_DIR__L2R || part->dir == MPIR_COMM_MAP_DIR__R2R;
}

static const struct rank_map *source_of(const MPIR_Comm_map_t *part)
{
    struct comm *source = comm_of(part->src_comm);
    bool from_remote = part->dir == MPIR_COMM_MAP_DIR__R2L || part->dir == MPIR_COMM_MAP_DIR__R2R;
    return from_remote ? &source->remote : &source->local;
}

/* The host describes a new group as a list of parts, each drawn from an older group. */
struct recipe {
    const MPIR_Comm_map_t *parts;
    bool remote; /* which of the new communicator's groups */
};

static int peer_in_recipe(const void *context, int rank)
{
    const struct recipe *recipe = context;
    for (const MPIR_Comm_map_t *part = recipe->parts;; part = part->next) {
        if (maps_to_remote(part) != recipe->remote)
            continue;
        const struct rank_map *source = source_of(part);
        bool whole = part->type == MPIR_COMM_MAP_TYPE__DUP;
        int size = whole ? source->size : part->src_mapping_size;
        if (rank < size)
            return rank_map_peer(source, whole ? rank : part->src_mapping[rank]);
        rank -= size;
    }
}

/* Leaves the map alone if the recipe has no part for it. */
static bool follow_recipe(struct rank_map *map, int size, struct recipe recipe)
{
    const MPIR_Comm_map_t *first = recipe.parts;
    while (first && maps_to_remote(first) != recipe.remote)
        first = first->next;
    if (!first)
        return true;
    if (first->type == MPIR_COMM_MAP_TYPE__DUP && source_of(first)->size == size) {
        *map = rank_map_share(source_of(first));
        return true;
    }
    return rank_map_build(map, size, peer_in_recipe, &recipe);
}

static bool map_ranks(MPIR_Comm *comm)
{
    struct comm *own = comm_of(comm);
    own->local = (struct rank_map){.size = comm->local_size, .stride = 1};
    if (comm->handle == MPI_COMM_SELF)
        own->local.first = MPIR_Process.rank;
    if (!follow_recipe(&own->local, comm->local_size, (struct recipe){comm->mapper_head, false}))
        return false;
    if (comm->comm_kind == MPIR_COMM_KIND__INTERCOMM)
        return follow_recipe(&own->remote, comm->remote_size,
                             (struct recipe){comm->mapper_head, true});
    own->remote = rank_map_share(&own->local);
    return true;
}

static void survey(struct comm *own, const struct rank_map *group)
{
    for (int rank = 0; rank < group->size; rank++) {
        int peer = rank_map_peer(group, rank);
        own->on_node &= peer_is_neighbour(peer);
        own->spans_jobs |= peer_is_foreign(peer);
    }
}

/* Every member must reach the same answer, since a lane hears only from lanes of its index. */
static int lane_index_for(MPIR_Comm *comm)
{
    if (!comm_of(comm)->on_node || comm->comm_kind == MPIR_COMM_KIND__INTERCOMM ||
        !segment_is_threaded(own_segment))
        return 0;
    return (int)(MPIR_CONTEXT_READ_FIELD(PREFIX, comm->context_id) % LANES);
}

struct residence {
    uint64_t job;
    int node, rank;
};

static int compare_residences(const void *left, const void *right)
{
    const struct residence *a = left;
    const struct residence *b = right;
    if (a->job != b->job)
        return a->job < b->job ? -1 : 1;
    return a->node - b->node;
}

/* Each job numbers its own nodes and has its own shared memory, so to the host and to collectives,
 * two jobs on one machine are two nodes. */
static int *number_nodes(const struct rank_map *group)
{
    size_t size = (size_t)group->size;
    struct residence *sorted = calloc(size, sizeof *sorted);
    int *nodes = sorted ? calloc(size, sizeof *nodes) : NULL;
    lock_enter(&lanes[0].lock);
    for (int rank = 0; nodes && rank < group->size; rank++) {
        struct peer peer = peer_describe(rank_map_peer(group, rank));
        sorted[rank] = (struct residence){peer.job->id, peer.node, rank};
    }
    lock_leave(&lanes[0].lock);
    if (nodes)
        qsort(sorted, size, sizeof *sorted, compare_residences);
    for (size_t i = 1; nodes && i < size; i++)
        nodes[sorted[i].rank] =
            nodes[sorted[i - 1].rank] + (compare_residences(&sorted[i - 1], &sorted[i]) != 0);
    free(sorted);
    return nodes;
}

static bool adopt_foreigners(MPIR_Comm *comm)
{
    struct comm *own = comm_of(comm);
    foreigners_hold(&own->local);
    if (!own->remote_is_held)
        foreigners_hold(&own->remote);
    own->nodes = number_nodes(&own->local);
    return own->nodes != NULL;
}

int MPID_Comm_commit_pre_hook(MPIR_Comm *comm)
{
    struct comm *own = comm_of(comm);
    *own = (struct comm){
        .remote = own->remote, .remote_is_held = own->remote_is_held, .on_node = true};
    if (!map_ranks(comm))
        return out_of_memory("a communicator's ranks");
    survey(own, &own->local);
    if (comm->comm_kind == MPIR_COMM_KIND__INTERCOMM)
        survey(own, &own->remote);
    if (own->spans_jobs && !adopt_foreigners(comm))
        return out_of_memory("a communicator's ranks");
    own->uses_tagged = !own->on_node && netmod && netmod->matching;
    own->lane = &lanes[lane_index_for(comm)];
    return lane_activate(own->lane);
}

int MPID_Comm_free_hook(MPIR_Comm *comm)
{
    struct comm *own = comm_of(comm);
    if (own->uses_tagged) {
        lock_enter(&own->lane->lock);
        netmod->matching->forget(comm->recvcontext_id + MPIR_CONTEXT_PT2PT_OFFSET);
        netmod->matching->forget(comm->recvcontext_id + MPIR_CONTEXT_COLL_OFFSET);
        lock_leave(&own->lane->lock);
    }
    if (own->spans_jobs) {
        foreigners_release(&own->local);
        foreigners_release(&own->remote);
    }
    free(own->nodes);
    teams_free(own->teams);
    rank_map_release(&own->local);
    rank_map_release(&own->remote);
    *own = (struct comm){0}; /* the host reuses the object */
    return MPI_SUCCESS;
}

int MPID_Comm_get_lpid(MPIR_Comm *comm, int rank, uint64_t *lpid, bool remote)
{
    struct comm *own = comm_of(comm);
    *lpid = (uint64_t)rank_map_peer(remote ? &own->remote : &own->local, rank);
    return MPI_SUCCESS;
}

int MPID_Get_node_id(MPIR_Comm *comm, int rank, int *node)
{
    const struct comm *own = comm_of(comm);
    *node = own->nodes ? own->nodes[rank] : MPIR_Process.node_map[rank_map_peer(&own->local, rank)];
    return MPI_SUCCESS;
}

static int peer_in_lpids(const void *lpids, int rank)
{
    return (int)((const uint64_t *)lpids)[rank];
}

int MPID_Create_intercomm_from_lpids(MPIR_Comm *comm, int size, const uint64_t lpids[])
{
    comm_of(comm)->remote_is_held = true;
    if (!rank_map_build(&comm_of(comm)->remote, size, peer_in_lpids, lpids))
        return out_of_memory("a communicator's ranks");
    return MPI_SUCCESS;
}

/* The host knows every type but MPI_COMM_TYPE_SHARED. Ranks that pass MPI_UNDEFINED cannot tell
 * which type the others asked for, so that one too starts with the split that drops them. */
static int split_by_type(MPIR_Comm *comm, int type, int key, MPIR_Info *info, MPIR_Comm **part)
{
    if (type != MPI_COMM_TYPE_SHARED) {
        if (type != MPI_UNDEFINED)
            topology_load();
        return MPIR_Comm_split_type(comm, type, key, info, part);
    }
    MPIR_Comm *willing;
    int error = MPIR_Comm_split_impl(comm, 0, key, &willing);
    if (error)
        return error;
    error = MPIR_Comm_split_type_node_topo(willing, key, info, part);
    MPIR_Comm_free_impl(willing);
    return error;
}

void comm_init(void)
{
    static MPIR_Commops operations = {.split_type = split_by_type};
    MPIR_Comm_fns = &operations;
}

/* A stream's work runs on the lanes of its communicators, so its index only has to be unique. */
int MPID_Allocate_vci(int *vci, bool shared)
{
    (void)shared;
    static atomic_int streams;
    *vci = atomic_fetch_add(&streams, 1) % 255 + 1;
    return MPI_SUCCESS;
}
