/* MPI's calls for collectives: says which are native, and turns the host's arguments into ours.
 * Whether a call is native depends only on what all ranks share. */
#include "steps.h"

/* With more, the host's trees beat a message between each two ranks. */
enum { FEW_RANKS = 16 };

static bool is_native(MPIR_Comm *comm)
{
    return comm->comm_kind == MPIR_COMM_KIND__INTRACOMM && !comm->threadcomm &&
           (comm->internode_table || comm_of(comm)->on_node ||
            comm->node_count == comm->local_size);
}

static bool is_on_node(MPIR_Comm *comm)
{
    return is_native(comm) && comm_of(comm)->on_node;
}

/* Across nodes, a tree's rounds cost no less than the messages that it saves among four. */
static bool is_few(MPIR_Comm *comm)
{
    return is_native(comm) && comm->local_size <= (comm_of(comm)->on_node ? FEW_RANKS : 4);
}

static bool has_topology(MPIR_Comm *comm)
{
    const struct teams *teams = comm_of(comm)->teams;
    return is_native(comm) && ((teams && teams->neighbours.sources) || MPIR_Topology_get(comm));
}

/* The host returns early where a rank's own count is 0, while others may say 0 bytes in another
 * way. None of them may then count the call, or their next tags would differ. */
static ALWAYS_INLINE bool skips_empty(enum call_form form, MPIR_Request **request)
{
    if (form == CALL_NONBLOCKING)
        *request = MPIR_Request_create_complete(MPIR_REQUEST_KIND__COLL);
    return form != CALL_PERSISTENT;
}

/* One buffer for each rank */

static ALWAYS_INLINE bool is_relayed(MPIR_Comm *comm, enum call_form form, size_t size)
{
    return form != CALL_BLOCKING && !comm_of(comm)->on_node && !comm_of(comm)->spans_jobs &&
           netmod->relay && size <= netmod->largest_relay;
}

static ALWAYS_INLINE int call_barrier(MPIR_Comm *comm, enum call_form form, MPIR_Request **request)
{
    static const struct whole_arguments nothing;
    algorithm *steps = is_relayed(comm, form, 0) ? relayed_broadcast_steps : allreduce_steps;
    return collective_call(comm, form, steps, &nothing, request);
}

static ALWAYS_INLINE int call_broadcast(void *buf, MPI_Aint count, MPI_Datatype type, int root,
                                        MPIR_Comm *comm, enum call_form form,
                                        MPIR_Request **request)
{
    struct whole_arguments arguments = {.root = root};
    int error = buffer_describe(&arguments.out, buf, count, type);
    if (error || (arguments.out.size == 0 && skips_empty(form, request)))
        return error;
    algorithm *steps =
        is_relayed(comm, form, arguments.out.size) ? relayed_broadcast_steps : broadcast_steps;
    return collective_call(comm, form, steps, &arguments, request);
}

static ALWAYS_INLINE int call_reduction(algorithm *steps, const void *in, void *out, MPI_Aint count,
                                        MPI_Datatype type, MPI_Op op, int root,
                                        const MPI_Aint *counts, MPIR_Comm *comm,
                                        enum call_form form, MPIR_Request **request)
{
    if (count == 0 && !counts && skips_empty(form, request))
        return MPI_SUCCESS;
    size_t element = MPIR_Datatype_get_basic_size(type);
    struct whole_arguments arguments = {.in = in == MPI_IN_PLACE ? out : in,
                                        .out = buffer_of_bytes(out, (size_t)count * element),
                                        .root = root,
                                        .kernel = reduce_kernel_for(op, type),
                                        .element = element,
                                        .counts = counts};
    return collective_call(comm, form, steps, &arguments, request);
}

/* Buffers of blocks */

/* One side of a call, as the host gives it. */
struct side {
    const void *buf;
    MPI_Aint count;
    bool is_single; /* all partners share one block */
    MPI_Datatype type;
    const MPI_Aint *counts, *displacements;
    const MPI_Datatype *types;
};

static ALWAYS_INLINE int describe(struct blocks *blocks, struct side side)
{
    *blocks = (struct blocks){.counts = side.counts,
                              .displacements = side.displacements,
                              .type = side.type,
                              .types = side.types};
    if (side.count > 0 && !side.is_single) {
        MPIR_Datatype_get_extent_macro(side.type, blocks->stride);
        blocks->stride *= side.count;
    }
    return buffer_describe(&blocks->first, side.buf, side.count, side.type);
}

enum traits {
    ROOT_SENDS = 1,
    ROOT_RECEIVES = 2,
    ONE_SIZE = 4, /* all blocks of all ranks have it */
};

/* What MPI says to ignore may be garbage: the root's side elsewhere, and a side that is in place.
 */
static ALWAYS_INLINE int call_exchange(algorithm *steps, enum traits traits, struct side from,
                                       struct side to, int root, MPIR_Comm *comm,
                                       enum call_form form, MPIR_Request **request)
{
    bool ignores_from = traits & ROOT_SENDS ? comm->rank != root : from.buf == MPI_IN_PLACE;
    bool ignores_to = traits & ROOT_RECEIVES ? comm->rank != root : to.buf == MPI_IN_PLACE;
    struct block_arguments arguments;
    arguments.in_place = ignores_from || ignores_to;
    arguments.root = root;
    int error = describe(&arguments.from, ignores_from ? (struct side){0} : from);
    if (!error)
        error = describe(&arguments.to, ignores_to ? (struct side){0} : to);
    if (error || (traits & ONE_SIZE && arguments.from.first.size + arguments.to.first.size == 0 &&
                  skips_empty(form, request)))
        return error;
    return collective_call(comm, form, steps, &arguments, request);
}

/* The entry points */

#define LIST(...) __VA_ARGS__

/* Defines a collective's blocking, nonblocking and persistent entry points. Each is `call` if
 * `condition` holds, and otherwise the host's own. Lists are in parentheses, and end in a comma. */
#define THREE_FORMS(Name, name, parameters, passed, last_parameter, last, condition, call, ours)   \
    int MPID_##Name(LIST parameters MPIR_Comm *comm LIST last_parameter)                           \
    {                                                                                              \
        return (condition) ? call(LIST ours comm, CALL_BLOCKING, NULL)                             \
                           : MPIR_##Name##_impl(LIST passed comm LIST last);                       \
    }                                                                                              \
    int MPID_I##name(LIST parameters MPIR_Comm *comm, MPIR_Request **request)                      \
    {                                                                                              \
        return (condition) ? call(LIST ours comm, CALL_NONBLOCKING, request)                       \
                           : MPIR_I##name##_impl(LIST passed comm, request);                       \
    }                                                                                              \
    int MPID_##Name##_init(LIST parameters MPIR_Comm *comm, MPIR_Info *info,                       \
                           MPIR_Request **request)                                                 \
    {                                                                                              \
        return (condition) ? call(LIST ours comm, CALL_PERSISTENT, request)                        \
                           : MPIR_##Name##_init_impl(LIST passed comm, info, request);             \
    }

/* clang-format off */
#define COLLECTIVE(Name, name, parameters, passed, condition, call, ours)                          \
    THREE_FORMS(Name, name, parameters, passed, (, MPIR_Errflag_t failed), (, failed), condition,  \
                call, ours)

#define REDUCTION(Name, name, condition, steps)                                                    \
    COLLECTIVE(Name, name, (const void *in, void *out, MPI_Aint count, MPI_Datatype type, MPI_Op op,), \
               (in, out, count, type, op,), (condition) && reduce_kernel_for(op, type),            \
               call_reduction, (steps, in, out, count, type, op, 0, NULL,))

COLLECTIVE(Barrier, barrier, (), (), is_native(comm), call_barrier, ())
COLLECTIVE(Bcast, bcast, (void *buf, MPI_Aint count, MPI_Datatype type, int root,),
           (buf, count, type, root,), is_native(comm), call_broadcast, (buf, count, type, root,))
COLLECTIVE(Reduce, reduce,
           (const void *in, void *out, MPI_Aint count, MPI_Datatype type, MPI_Op op, int root,),
           (in, out, count, type, op, root,), is_native(comm) && reduce_kernel_for(op, type),
           call_reduction, (reduce_steps, in, out, count, type, op, root, NULL,))
COLLECTIVE(Reduce_scatter, reduce_scatter,
           (const void *in, void *out, const MPI_Aint counts[], MPI_Datatype type, MPI_Op op,),
           (in, out, counts, type, op,),
           is_on_node(comm) && is_few(comm) && reduce_kernel_for(op, type),
           call_reduction, (reduce_scatter_steps, in, out, counts[comm->rank], type, op, 0, counts,))
REDUCTION(Allreduce, allreduce, is_native(comm), allreduce_steps)
REDUCTION(Reduce_scatter_block, reduce_scatter_block, is_on_node(comm), reduce_scatter_steps)
REDUCTION(Scan, scan, is_on_node(comm), scan_steps)
REDUCTION(Exscan, exscan, is_on_node(comm), exscan_steps)

/* The four shapes that a side can have. Each has its parameters, their names, and a struct side. */
#define ONE_PARAMETERS(s) void *s, MPI_Aint s##_count, MPI_Datatype s##_type,
#define ONE_PASSED(s) s, s##_count, s##_type,
#define ONE_SIDE(s) (struct side){s, .count = s##_count, .is_single = true, .type = s##_type},
#define ALIKE_PARAMETERS ONE_PARAMETERS
#define ALIKE_PASSED ONE_PASSED
#define ALIKE_SIDE(s) (struct side){s, .count = s##_count, .type = s##_type},
#define SIZED_PARAMETERS(s)                                                                        \
    void *s, const MPI_Aint s##_counts[], const MPI_Aint s##_places[], MPI_Datatype s##_type,
#define SIZED_PASSED(s) s, s##_counts, s##_places, s##_type,
#define SIZED_SIDE(s)                                                                              \
    (struct side){s, .type = s##_type, .counts = s##_counts, .displacements = s##_places},
#define TYPED_PARAMETERS(s)                                                                        \
    void *s, const MPI_Aint s##_counts[], const MPI_Aint s##_places[], const MPI_Datatype s##_types[],
#define TYPED_PASSED(s) s, s##_counts, s##_places, s##_types,
#define TYPED_SIDE(s)                                                                              \
    (struct side){s, .counts = s##_counts, .displacements = s##_places, .types = s##_types},

#define EXCHANGE(Name, name, FROM, TO, condition, steps, traits)                                   \
    COLLECTIVE(Name, name, (const FROM##_PARAMETERS(in) TO##_PARAMETERS(out)),                     \
               (FROM##_PASSED(in) TO##_PASSED(out)), condition,                                    \
               call_exchange, (steps, traits, FROM##_SIDE(in) TO##_SIDE(out) 0,))
#define ROOTED(Name, name, FROM, TO, condition, steps, traits)                                     \
    COLLECTIVE(Name, name, (const FROM##_PARAMETERS(in) TO##_PARAMETERS(out) int root,),           \
               (FROM##_PASSED(in) TO##_PASSED(out) root,), condition,                              \
               call_exchange, (steps, traits, FROM##_SIDE(in) TO##_SIDE(out) root,))
#define NEIGHBOURLY(Name, name, FROM, TO)                                                          \
    THREE_FORMS(Name, name, (const FROM##_PARAMETERS(in) TO##_PARAMETERS(out)),                    \
                (FROM##_PASSED(in) TO##_PASSED(out)), (), (), has_topology(comm),                  \
                call_exchange, (neighbour_steps, 0, FROM##_SIDE(in) TO##_SIDE(out) 0,))

EXCHANGE(Allgather, allgather, ONE, ALIKE, is_on_node(comm) || is_few(comm), allgather_steps, ONE_SIZE)
EXCHANGE(Allgatherv, allgatherv, ONE, SIZED, is_few(comm), allgatherv_steps, 0)
EXCHANGE(Alltoall, alltoall, ALIKE, ALIKE, is_on_node(comm) || is_few(comm), alltoall_steps, ONE_SIZE)
EXCHANGE(Alltoallv, alltoallv, SIZED, SIZED, is_native(comm) && in != MPI_IN_PLACE, alltoall_steps, 0)
EXCHANGE(Alltoallw, alltoallw, TYPED, TYPED, is_native(comm) && in != MPI_IN_PLACE, alltoall_steps, 0)
ROOTED(Gather, gather, ONE, ALIKE, is_few(comm), gather_steps, ROOT_RECEIVES | ONE_SIZE)
ROOTED(Gatherv, gatherv, ONE, SIZED, is_native(comm), gather_steps, ROOT_RECEIVES)
ROOTED(Scatter, scatter, ALIKE, ONE, is_few(comm), scatter_steps, ROOT_SENDS | ONE_SIZE)
ROOTED(Scatterv, scatterv, SIZED, ONE, is_native(comm), scatter_steps, ROOT_SENDS)
NEIGHBOURLY(Neighbor_allgather, neighbor_allgather, ONE, ALIKE)
NEIGHBOURLY(Neighbor_allgatherv, neighbor_allgatherv, ONE, SIZED)
NEIGHBOURLY(Neighbor_alltoall, neighbor_alltoall, ALIKE, ALIKE)
NEIGHBOURLY(Neighbor_alltoallv, neighbor_alltoallv, SIZED, SIZED)
NEIGHBOURLY(Neighbor_alltoallw, neighbor_alltoallw, TYPED, TYPED)
/* clang-format on */
