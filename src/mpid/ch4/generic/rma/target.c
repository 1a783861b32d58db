/* Learns about each target on first use, and waits for operations on it to finish. */
#include "access.h"
#include "generic/failure.h"
#include "shm/segment.h"

/* Memory from MPI_Alloc_mem is in a block of its own. Failing to map it costs only speed. */
static void map_if_possible(struct target *target)
{
    struct window *window = target->window;
    const struct place *place = &target->card.place;
    if (target->rank == window->comm->rank) {
        target->base = window->win->base;
    } else if (target->control && place->block == window->block) {
        target->base = (char *)window->controls + place->address;
    } else if (target->control && place->block_size) {
        target->view =
            segment_view(own_segment, place->block, (size_t)place->block_size * PLACE_BLOCK_UNIT);
        target->base = address_at(target->view, (ptrdiff_t)place->address);
        if (!target->view)
            return;
    } else {
        return;
    }
    target->is_mapped = true;
}

COLD int target_meet(struct window *window, int rank, struct target **met)
{
    struct target *target = malloc(sizeof *target);
    if (!target)
        return out_of_memory("a window's target");
    int local = rank_on_node(window, rank);
    *target = (struct target){.card = window->cards[rank],
                              .control = local < 0 ? NULL : &window->controls[local],
                              .window = window,
                              .rank = rank,
                              .peer = comm_peer(window->comm, rank),
                              .watching.advance = batches_watch};
    list_init(&target->busy);
    list_init(&target->batches);
    list_init(&target->watching.node);
    map_if_possible(target);
    bool needs_link = !target->is_mapped || window->is_dynamic;
    int error = needs_link ? lane_link(window->lane, target->peer, &target->link) : MPI_SUCCESS;
    if (error) {
        free(target);
        return error;
    }
    list_append(&window->known, &target->known);
    *met = window->targets[rank] = target;
    return MPI_SUCCESS;
}

void targets_free(struct window *window)
{
    LIST_EACH (node, &window->known) {
        struct target *target = CONTAINER_OF(node, struct target, known);
        if (target->view)
            segment_unview(own_segment, target->card.place.block, false);
        list_remove(&target->watching.node);
        free(target);
    }
    free(window->targets);
    free(window->spare_batch);
}

struct waiter target_waiter(const struct target *target)
{
    struct waiter waiter = waiter_for_peer(target->window->comm, target->peer);
    waiter.remote |= target->window->natively & NATIVE_ATOMICS;
    return waiter;
}

/* Any member may hold the lock that we wait for, or be ahead of us in its queue. Each call has a
 * few more of them checked, and returns the error of any that is lost. */
static int suspect_members(struct window *window)
{
    enum { MEMBERS_PER_CHECK = 16 };
    for (int i = 0; i < MEMBERS_PER_CHECK; i++)
        failure_suspect(window->lane,
                        comm_peer(window->comm, (int)(window->suspect++ % window->ranks)));
    for (int rank = 0; window->lane->has_lost_peers && rank < (int)window->ranks; rank++) {
        const struct link *link = lane_known_link(window->lane, comm_peer(window->comm, rank));
        if (link && link->error)
            return link->error;
    }
    return MPI_SUCCESS;
}

int target_wait(struct target *target, struct waiter *waiter)
{
    struct lane *lane = target->window->lane;
    unsigned checks = waiter->checks;
    lock_leave(&lane->lock);
    int error = progress_wait(waiter);
    lock_enter(&lane->lock);
    if (!error && target->awaits_lock && waiter->checks != checks)
        error = suspect_members(target->window);
    const struct link *link = lane_known_link(lane, target->peer);
    if (!error && link && link->error) {
        error = link->error;
        batches_fail(target, error);
    }
    return error;
}

static bool is_finished(const struct target *target, enum completion_level level)
{
    if (level == AT_ORIGIN)
        return target->borrowed == 0;
    bool batches_are_done =
        level == IN_ORDER ? batches_are_entrusted(target) : list_is_empty(&target->batches);
    return batches_are_done && target->natives == 0 && !target->unconfirmed.type;
}

/* Starts all that finishing needs. */
static int target_hasten(struct target *target, enum completion_level level)
{
    int error = batch_send(target);
    return error || level == AT_ORIGIN ? error : native_confirm(target);
}

int target_finish(struct target *target, enum completion_level level)
{
    int error = target_hasten(target, level);
    struct waiter waiter = target_waiter(target);
    while (!error && !is_finished(target, level)) {
        error = target_wait(target, &waiter);
        if (!error && MPIR_ThreadInfo.isThreaded)
            error = target_hasten(target, level); /* another thread may have added more */
    }
    if (error || (is_finished(target, AT_TARGET) && !target->filling))
        list_remove(&target->busy);
    return error;
}

/* Other threads change the list while we wait, so we work from a copy. */
int window_finish(struct window *window, enum completion_level level)
{
    size_t count = 0;
    LIST_EACH (node, &window->busy)
        count++;
    if (count == 0)
        return MPI_SUCCESS;
    struct target *few[8];
    struct target **targets = count <= COUNT_OF(few) ? few : calloc(count, sizeof(struct target *));
    if (!targets)
        return out_of_memory("a synchronisation");
    count = 0;
    LIST_EACH (node, &window->busy)
        targets[count++] = CONTAINER_OF(node, struct target, busy);
    int first_error = MPI_SUCCESS;
    for (size_t i = 0; i < 2 * count; i++) {
        int error =
            i < count ? target_hasten(targets[i], level) : target_finish(targets[i - count], level);
        if (!first_error)
            first_error = error;
    }
    if (targets != few)
        free(targets);
    return first_error;
}

int window_make_room(struct window *window)
{
    int error = MPI_SUCCESS;
    while (!error && window->unfinished >= MOST_UNFINISHED && !list_is_empty(&window->busy)) {
        struct target *target = CONTAINER_OF(window->busy.next, struct target, busy);
        struct waiter waiter = target_waiter(target);
        error = target_hasten(target, AT_TARGET);
        while (!error && window->unfinished > MOST_UNFINISHED / 2 &&
               (target->natives || !list_is_empty(&target->batches)))
            error = target_wait(target, &waiter);
        if (!error && is_finished(target, AT_TARGET))
            error = target_finish(target, AT_TARGET);
    }
    return error;
}

int window_take_error(struct window *window, int error)
{
    if (!error)
        error = window->error;
    window->error = MPI_SUCCESS;
    return error;
}

int sync_error(const char *call, const char *problem)
{
    return device_error(MPI_ERR_RMA_SYNC, "%s was called %s.", call, problem);
}
