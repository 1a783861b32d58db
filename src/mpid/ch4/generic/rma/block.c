/* Lays out, opens and closes windows' blocks.
 *
 * Whichever rank is the last to leave a block removes it, since a slower one may still release a
 * lock there. Making and mapping a small block costs several times the rest of making a window. So
 * a rank keeps the last small one that it made, for its next window of that size, and all keep it
 * mapped. */
#include "block.h"
#include "packets.h"
#include "shm/segment.h"
#include "shm/shm.h"

enum { LARGEST_KEPT = MIB };

static struct kept {
    uint64_t block; /* or 0 */
    size_t size;
    struct control *controls; /* which we still view */
} kept;                       /* under process_lock */

static int ranks_on_node(const struct window *window)
{
    return window->comm->node_comm ? window->comm->node_comm->local_size : 1;
}

static bool makes_block(const struct window *window)
{
    return rank_on_node(window, window->comm->rank) == 0;
}

static struct kept swap_kept(struct kept other)
{
    lock_enter(&process_lock);
    struct kept old = kept;
    kept = other;
    lock_leave(&process_lock);
    return old;
}

static void leave(struct kept old)
{
    if (!old.controls)
        return;
    bool is_last = --old.controls->block_users == 0;
    segment_unview(own_segment, old.block, is_last || old.size > LARGEST_KEPT);
    if (is_last)
        segment_remove_block(own_segment, old.block, old.size);
}

static uint64_t make_block(size_t size, size_t tables_size)
{
    struct kept old = swap_kept((struct kept){0});
    if (old.size == size && old.controls->block_users == 1 &&
        segment_reserve_block(own_segment, old.block, size)) {
        memset(old.controls, 0, size);
        segment_unview(own_segment, old.block, false);
        return old.block;
    }
    leave(old);
    uint64_t block = segment_add_block(size, false);
    return block && segment_reserve_block(own_segment, block, tables_size) ? block : 0;
}

static bool allocates(const struct plan *plan)
{
    return plan->flavor == MPI_WIN_FLAVOR_ALLOCATE || plan->flavor == MPI_WIN_FLAVOR_SHARED;
}

static size_t alignment_of_parts(const struct window *window, const struct plan *plan)
{
    bool contiguous =
        plan->flavor == MPI_WIN_FLAVOR_SHARED &&
        strcmp(MPIR_Info_lookup(window->hints, "alloc_shared_noncontig"), "true") != 0;
    return contiguous ? 1 : (size_t)getpagesize();
}

/* Users' large buffers start near a page boundary. Copying between two that have the same offset in
 * their pages measured up to a third slower, so a large window starts in the middle of one. */
static size_t stagger_of(const struct plan *plan)
{
    bool is_aligned = plan->info && MPIR_Info_lookup(plan->info, "mpi_minimum_memory_alignment");
    return plan->flavor == MPI_WIN_FLAVOR_ALLOCATE && plan->size >= 64 * KIB && !is_aligned
               ? 2 * KIB
               : 0;
}

/* Collective over the node. Sets the block's size, and the offset of this rank's memory in it. */
static int lay_out_block(struct window *window, const struct plan *plan, size_t *own_offset)
{
    MPIR_Comm *node = window->comm->node_comm;
    size_t tables = (size_t)ranks_on_node(window) * sizeof(struct control) +
                    (size_t)window->comm->local_size * sizeof(struct window_card);
    *own_offset = window->block_size = round_up(tables, (size_t)getpagesize());
    if (!allocates(plan))
        return MPI_SUCCESS;
    /* Sizes are capped so that their sum cannot overflow; the block is then refused as too large.
     */
    uint64_t own = round_up(smaller((size_t)plan->size, (size_t)1 << 48) + stagger_of(plan),
                            alignment_of_parts(window, plan));
    uint64_t through_own = own;
    uint64_t total = own;
    int error = node ? MPIR_Scan(&own, &through_own, 1, MPI_UINT64_T, MPI_SUM, node, MPIR_ERR_NONE)
                     : MPI_SUCCESS;
    if (node && !error)
        error = MPIR_Allreduce(&own, &total, 1, MPI_UINT64_T, MPI_SUM, node, MPIR_ERR_NONE);
    *own_offset += through_own - own + stagger_of(plan);
    window->block_size += total;
    return error;
}

/* Each rank reserves its own memory, which puts it in its NUMA domain. */
int block_open(struct window *window, struct plan *plan, struct place *place)
{
    MPIR_Comm *node = window->comm->node_comm;
    size_t own_offset;
    int error = lay_out_block(window, plan, &own_offset);
    if (error)
        return error;
    if (makes_block(window))
        window->block = make_block(window->block_size, own_offset);
    int cause = errno;
    error =
        node ? MPIR_Bcast(&window->block, 1, MPI_UINT64_T, 0, node, MPIR_ERR_NONE) : MPI_SUCCESS;
    if (error)
        return error;
    errno = makes_block(window) ? cause : ENOMEM;
    size_t own_size = allocates(plan) ? (size_t)plan->size : 0;
    if (window->block && segment_reserve_block(own_segment, window->block + own_offset, own_size))
        window->controls =
            (struct control *)segment_view(own_segment, window->block, window->block_size);
    if (!window->controls)
        return segment_shortage(window->block_size);

    window->controls->block_users++;
    window->own_control = &window->controls[rank_on_node(window, window->comm->rank)];
    window->cards = (struct window_card *)&window->controls[ranks_on_node(window)];
    if (allocates(plan)) {
        plan->base = (char *)window->controls + own_offset;
        *place = (struct place){.reachable = true, .block = window->block, .address = own_offset};
    } else {
        *place = shm_place_of(&(struct buffer){plan->base, (size_t)plan->size, NULL});
        place->address = place->reachable ? place->address : (uintptr_t)plan->base;
    }
    return MPI_SUCCESS;
}

void block_close(struct window *window)
{
    struct kept block = {window->block, window->block_size, window->controls};
    bool is_owner = makes_block(window);
    if (is_owner && block.block && !block.controls)
        segment_remove_block(own_segment, block.block, block.size);
    else
        leave(is_owner && block.controls && block.size <= LARGEST_KEPT ? swap_kept(block) : block);
}

void rma_finalize(void)
{
    leave(swap_kept((struct kept){0}));
}
