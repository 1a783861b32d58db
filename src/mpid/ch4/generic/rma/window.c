/* Makes and frees windows. */
#include "block.h"
#include "packets.h"

static struct list windows[LANES]; /* the most recently used first */
static uint32_t last_ids[LANES];

struct window *window_by_id(const struct lane *lane, uint32_t id)
{
    struct list *all = &windows[lane->index];
    for (struct list *node = all->next; node && node != all; node = node->next) {
        struct window *window = CONTAINER_OF(node, struct window, everywhere);
        if (window->id == id) {
            list_remove(node);
            list_prepend(all, node);
            return window;
        }
    }
    return NULL;
}

/* Returns the NATIVE_ flags that this rank can serve. Where the netmod's atomics are used, even a
 * neighbour's must go through it, so by default that is only where no rank has one. */
static int expose(struct window *window, struct exposure *exposure)
{
    const struct comm *comm = comm_of(window->comm);
    const struct remote_memory *remote =
        comm->on_node || comm->spans_jobs ? NULL : netmod->remote_memory;
    if (!remote || window->is_dynamic ||
        (window->win->size &&
         !remote->expose(window->win->base, (size_t)window->win->size, exposure, &window->exposed)))
        return 0;
    bool atomics =
        remote->has_atomics(MPI_INT64_T) && (remote->atomics_always || !window->comm->node_comm);
    return NATIVE_TRANSFERS | (atomics ? NATIVE_ATOMICS : 0);
}

/* From here on, requests for the window are served. */
static void enrol(struct window *window, struct window_card *card)
{
    struct lane *lane = window->lane;
    lock_enter(&lane->lock);
    if (!windows[lane->index].next)
        list_init(&windows[lane->index]);
    card->id = window->id = ++last_ids[lane->index];
    list_prepend(&windows[lane->index], &window->everywhere);
    card->takes_natively = expose(window, &card->exposure);
    lock_leave(&lane->lock);
}

/* Collective. Every rank learns of any other's failure, so that all return an error. */
static int exchange_cards(struct window *window, const struct window_card *own, int own_error)
{
    MPIR_Comm *comm = window->comm;
    struct window_card *cards =
        allocate_or_die((size_t)comm->local_size * sizeof *cards, "a window");
    int error = MPIR_Allgather(own, sizeof *own, MPI_BYTE, cards, sizeof *own, MPI_BYTE, comm,
                               MPIR_ERR_NONE);
    error = own_error ? own_error : error;
    window->natively = NATIVE_TRANSFERS | NATIVE_ATOMICS;
    for (int rank = 0; !error && rank < comm->local_size; rank++) {
        window->natively &= cards[rank].takes_natively;
        window->all_mapped &= cards[rank].place.block != 0;
        if (cards[rank].error)
            error = device_error(cards[rank].error,
                                 "rank %d could not make its part of the window. "
                                 "Its own error says why.",
                                 rank);
    }
    if (!error && (!comm->node_comm || comm->node_comm->rank == 0))
        memcpy(window->cards, cards, (size_t)comm->local_size * sizeof *cards);
    free(cards);
    if (!error && comm->node_comm)
        error = MPIR_Barrier(comm->node_comm, MPIR_ERR_NONE);
    return error;
}

/* Accepts a half-built window. All ranks of the node are done with its block. */
static void destroy(struct window *window)
{
    lock_enter(&window->lane->lock);
    list_remove(&window->everywhere);
    list_remove(&window->granting.node);
    if (window->exposed)
        netmod->remote_memory->conceal(window->exposed);
    targets_free(window);
    lock_leave(&window->lane->lock);
    block_close(window);
    if (window->hints)
        MPIR_Info_free_impl(window->hints);
    MPIR_Comm_release(window->comm);
    MPIDI_lock_destroy(&window->win->mutex);
    MPIR_Handle_obj_free(&MPIR_Win_mem, window->win);
    free(window->regions);
    free(window->fetched);
    free(window);
}

static struct window *new_window(MPIR_Comm *comm, const struct plan *plan)
{
    struct window *window = allocate_or_die(sizeof *window, "a window");
    MPIR_Win *win = MPIR_Handle_obj_alloc(&MPIR_Win_mem);
    if (!win)
        device_fatal(out_of_memory("a window"));
    *win = (MPIR_Win){.handle = win->handle,
                      .size = plan->size,
                      .disp_unit = (int)plan->unit,
                      .comm_ptr = comm,
                      .create_flavor = plan->flavor,
                      .model = MPI_WIN_UNIFIED,
                      .dev = window};
    MPIR_Object_set_ref(win, 1);
    MPIDI_lock_init(&win->mutex);
    *window = (struct window){.ranks = (unsigned)comm->local_size,
                              .lane = comm_of(comm)->lane,
                              .is_dynamic = plan->flavor == MPI_WIN_FLAVOR_DYNAMIC,
                              .all_mapped = comm_of(comm)->on_node,
                              .win = win,
                              .comm = comm,
                              .granting.advance = rma_grant_locks};
    struct list *lists[] = {&window->everywhere, &window->known, &window->busy,
                            &window->granting.node, &window->lock_waiters};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    window->targets = calloc((size_t)comm->local_size, sizeof(struct target *));
    window->fetched = malloc(MOST_EAGER);
    if (!window->targets || !window->fetched ||
        window_hints_init(window, plan->info) != MPI_SUCCESS)
        device_fatal(out_of_memory("a window"));
    return window;
}

static int create(struct plan *plan, MPIR_Comm *user_comm, MPIR_Win **win)
{
    int node_ranks = user_comm->node_comm ? user_comm->node_comm->local_size : 1;
    if (plan->flavor == MPI_WIN_FLAVOR_SHARED && node_ranks < user_comm->local_size)
        return device_error(MPI_ERR_RMA_SHARED,
                            "MPI_Win_allocate_shared needs ranks that share memory. Split the "
                            "communicator with MPI_COMM_TYPE_SHARED first.");
    MPIR_Comm *comm;
    int error = MPII_Comm_copy(user_comm, user_comm->local_size, NULL, &comm);
    if (error)
        return error;
    struct window *window = new_window(comm, plan);
    struct window_card card = {.size = plan->size, .unit = (int32_t)plan->unit};
    error = block_open(window, plan, &card.place);
    card.error = MPIR_ERR_GET_CLASS(error);
    window->win->base = plan->base;
    if (!error)
        enrol(window, &card);
    error = exchange_cards(window, &card, error);
    if (error)
        destroy(window);
    else
        *win = window->win;
    return error;
}

int MPID_Win_create(void *base, MPI_Aint size, MPI_Aint unit, MPIR_Info *info, MPIR_Comm *comm,
                    MPIR_Win **win)
{
    return create(&(struct plan){MPI_WIN_FLAVOR_CREATE, base, size, unit, info}, comm, win);
}

int MPID_Win_create_dynamic(MPIR_Info *info, MPIR_Comm *comm, MPIR_Win **win)
{
    return create(&(struct plan){MPI_WIN_FLAVOR_DYNAMIC, MPI_BOTTOM, 0, 1, info}, comm, win);
}

static int allocate(struct plan plan, MPIR_Comm *comm, void *base_out, MPIR_Win **win)
{
    int error = create(&plan, comm, win);
    if (!error)
        *(void **)base_out = plan.base;
    return error;
}

int MPID_Win_allocate(MPI_Aint size, MPI_Aint unit, MPIR_Info *info, MPIR_Comm *comm,
                      void *base_out, MPIR_Win **win)
{
    return allocate((struct plan){MPI_WIN_FLAVOR_ALLOCATE, NULL, size, unit, info}, comm, base_out,
                    win);
}

int MPID_Win_allocate_shared(MPI_Aint size, MPI_Aint unit, MPIR_Info *info, MPIR_Comm *comm,
                             void *base_out, MPIR_Win **win)
{
    return allocate((struct plan){MPI_WIN_FLAVOR_SHARED, NULL, size, unit, info}, comm, base_out,
                    win);
}

int MPID_Win_free(MPIR_Win **win)
{
    struct window *window = (*win)->dev;
    if (window->epoch > EPOCH_FENCE || window->origins)
        return sync_error("MPI_Win_free", "during a lock, start or post epoch. End that one first");
    int error = MPID_Win_fence(MPI_MODE_NOSUCCEED, *win);
    if (!error)
        destroy(window);
    return error;
}

static int query_locked(struct window *window, int rank, MPI_Aint *size, int *unit, void **base)
{
    if (rank == MPI_PROC_NULL) { /* the first rank that has any memory, or else the last */
        rank = 0;
        while (rank < window->comm->local_size - 1 && window->cards[rank].size == 0)
            rank++;
    }
    struct target *target;
    int error = window_target(window, rank, &target);
    if (error)
        return error;
    *size = target->is_mapped ? target->card.size : 0;
    *unit = target->card.unit;
    *base = *size > 0 ? target->base : NULL;
    return MPI_SUCCESS;
}

int MPID_Win_shared_query(MPIR_Win *win, int rank, MPI_Aint *size, int *unit, void *base_out)
{
    lock_enter(&win->dev->lane->lock);
    int error = query_locked(win->dev, rank, size, unit, base_out);
    lock_leave(&win->dev->lane->lock);
    return error;
}
