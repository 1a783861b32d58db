/* The collectives that move blocks between ranks, and compute nothing. */
#include "algorithms.h"

enum { MOST_PARTNERS_AT_ONCE = 64 };

/* For blocks that are all alike. */
static struct buffer run_of(const struct blocks *blocks, int first, int count)
{
    return (struct buffer){address_at(blocks->first.base, first * blocks->stride),
                           blocks->first.size * (size_t)count, blocks->first.layout};
}

/* A failure here would leave the other ranks waiting, so it ends the job. */
static ALWAYS_INLINE struct buffer block_at(const struct blocks *blocks, int index)
{
    if (!blocks->counts)
        return run_of(blocks, index, 1);
    if (blocks->counts[index] == 0)
        return (struct buffer){0};
    MPI_Aint unit = 1;
    if (!blocks->types)
        MPIR_Datatype_get_extent_macro(blocks->type, unit);
    struct buffer block;
    int error =
        buffer_describe(&block, address_at(blocks->first.base, blocks->displacements[index] * unit),
                        blocks->counts[index], blocks->types ? blocks->types[index] : blocks->type);
    if (error)
        device_fatal(error);
    return block;
}

/* A run of blocks that passes the last one goes on from the first, as a second message. */
static void move_run(struct collective *collective, __typeof__(step_send) *step, int rank,
                     const struct blocks *all, int first, int count)
{
    int until_end = (int)smaller((size_t)count, (size_t)(collective->comm->local_size - first));
    step(collective, rank, run_of(all, first, until_end));
    if (until_end < count)
        step(collective, rank, run_of(all, 0, count - until_end));
}

/* With blocks of their own sizes, sparse patterns are common, so an empty one makes no message. */
static ALWAYS_INLINE void move_block(struct collective *collective, __typeof__(step_send) *step,
                                     int rank, const struct blocks *blocks, bool skips_empty)
{
    struct buffer block = block_at(blocks, rank);
    if (block.size > 0 || !skips_empty)
        step(collective, rank, block);
}

/* Among the ranks at distances below `end`. A rank copies its own block while the others
 * travel, unless they are too large to leave without its help. */
static void exchange_directly(struct collective *collective, const struct blocks *from,
                              const struct blocks *to, bool own_is_in_place, int end)
{
    const MPIR_Comm *comm = collective->comm;
    bool vary = collective->takes_less = to->counts != NULL;
    collective->all_send = true;
    struct buffer own = own_is_in_place ? (struct buffer){0} : block_at(from, comm->rank);
    if (own.size > MOST_EAGER)
        step_copy(collective, block_at(to, comm->rank), own);
    for (int near = 1;; near += MOST_PARTNERS_AT_ONCE, step_wait(collective)) {
        int far = MPL_MIN(near + MOST_PARTNERS_AT_ONCE, end);
        for (int distance = near; distance < far; distance++)
            move_block(collective, step_send, rank_before(comm, distance), from, vary);
        if (near == 1 && !own_is_in_place && own.size <= MOST_EAGER)
            step_copy(collective, block_at(to, comm->rank), own);
        for (int distance = near; distance < far; distance++)
            move_block(collective, step_receive, rank_after(comm, distance), to, vary);
        if (far == end)
            return;
    }
}

static void gather_directly(struct collective *collective, const struct block_arguments *arguments,
                            int end)
{
    struct blocks own = {.first = arguments->from.first};
    if (arguments->in_place)
        own.first = block_at(&arguments->to, collective->comm->rank);
    exchange_directly(collective, &own, &arguments->to, arguments->in_place, end);
}

void allgatherv_steps(struct collective *collective, const void *given)
{
    gather_directly(collective, given, collective->comm->local_size);
}

/* Each rank holds a run of blocks from its own on, which each round makes several times as long. */
void allgather_steps(struct collective *collective, const void *given)
{
    const struct blocks *all = &((const struct block_arguments *)given)->to;
    const MPIR_Comm *comm = collective->comm;
    long ranks = comm->local_size;
    gather_directly(collective, given, (int)MPL_MIN(ranks, LARGEST_RADIX));
    for (long held = LARGEST_RADIX; held < ranks; held *= LARGEST_RADIX) {
        step_wait(collective);
        long end = MPL_MIN(ranks, held * LARGEST_RADIX);
        for (int distance = (int)held; distance < end; distance += (int)held)
            move_run(collective, step_send, rank_before(comm, distance), all, comm->rank,
                     (int)MPL_MIN(held, ranks - distance));
        for (int distance = (int)held; distance < end; distance += (int)held)
            move_run(collective, step_receive, rank_after(comm, distance), all,
                     rank_after(comm, distance), (int)MPL_MIN(held, ranks - distance));
    }
}

/* In place, the blocks are all alike, and are first copied aside. */
void alltoall_steps(struct collective *collective, const void *given)
{
    const struct block_arguments *arguments = given;
    const struct blocks *to = &arguments->to;
    int ranks = collective->comm->local_size;
    if (!arguments->in_place) {
        exchange_directly(collective, &arguments->from, to, false, ranks);
        return;
    }
    size_t size = to->first.size;
    char *aside = collective_scratch(collective, size * (size_t)ranks);
    struct blocks copy = {.first = buffer_of_bytes(aside, size), .stride = (MPI_Aint)size};
    step_copy(collective, run_of(&copy, 0, ranks), run_of(to, 0, ranks));
    exchange_directly(collective, &copy, to, true, ranks);
}

void gather_steps(struct collective *collective, const void *given)
{
    const struct block_arguments *arguments = given;
    const MPIR_Comm *comm = collective->comm;
    collective->takes_less = true;
    if (comm->rank != arguments->root) {
        step_send(collective, arguments->root, arguments->from.first);
        return;
    }
    if (!arguments->in_place)
        step_copy(collective, block_at(&arguments->to, comm->rank), arguments->from.first);
    for (int distance = 1; distance < comm->local_size; distance++)
        move_block(collective, step_receive, rank_after(comm, distance), &arguments->to, false);
}

void scatter_steps(struct collective *collective, const void *given)
{
    const struct block_arguments *arguments = given;
    const MPIR_Comm *comm = collective->comm;
    collective->takes_less = true;
    if (comm->rank != arguments->root) {
        step_receive(collective, arguments->root, arguments->to.first);
        return;
    }
    for (int distance = 1; distance < comm->local_size; distance++)
        move_block(collective, step_send, rank_after(comm, distance), &arguments->from, false);
    if (!arguments->in_place)
        step_copy(collective, arguments->to.first, block_at(&arguments->from, comm->rank));
}

/* On a grid, what is sent towards one side arrives from the other. That shows only in a periodic
 * dimension of one or two ranks, where both sides are the same rank. */
void neighbour_steps(struct collective *collective, const void *given)
{
    const struct block_arguments *arguments = given;
    const struct neighbours *neighbours = neighbours_of(collective->comm);
    collective->takes_less = collective->all_send = true;
    for (int i = 0; i < neighbours->out_degree; i++)
        if (neighbours->destinations[i] != MPI_PROC_NULL)
            step_send(collective, neighbours->destinations[i], block_at(&arguments->from, i));
    for (int turn = 0; turn < neighbours->in_degree; turn++) {
        int i = turn ^ neighbours->is_grid;
        if (neighbours->sources[i] != MPI_PROC_NULL)
            step_receive(collective, neighbours->sources[i], block_at(&arguments->to, i));
    }
}
