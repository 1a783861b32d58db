/* Active-target synchronisation. An origin sees to it that its operations come first at their
 * targets, which leaves only a barrier or empty messages to do, on the window's own communicator.
 */
#include "access.h"
#include "generic/receive.h"
#include "generic/send.h"

enum signal { SIGNAL_POSTED, SIGNAL_COMPLETED };

int MPID_Win_fence(int assertions, MPIR_Win *win)
{
    struct window *window = win->dev;
    if (window->epoch > EPOCH_FENCE || window->origins)
        return sync_error("MPI_Win_fence",
                          "during a lock, start or post epoch. End that one first");
    lock_enter(&window->lane->lock);
    int error = window_take_error(window, window_finish(window, AT_TARGET));
    window->flushes++;
    window->epoch = assertions & MPI_MODE_NOSUCCEED ? EPOCH_NONE : EPOCH_FENCE;
    lock_leave(&window->lane->lock);
    int barrier_error = MPIR_Barrier(window->comm, MPIR_ERR_NONE);
    return error ? error : barrier_error;
}

/* A member's rank in the window, or -1. */
static int rank_of(const struct window *window, const MPIR_Group *group, int member)
{
    return rank_map_find(&comm_of(window->comm)->local, (int)group->lrank_to_lpid[member].lpid);
}

static int check_group(const struct window *window, const MPIR_Group *group)
{
    for (int member = 0; member < group->size; member++)
        if (rank_of(window, group, member) < 0)
            return device_error(MPI_ERR_GROUP,
                                "member %d of the group is not in the window. Use a "
                                "subset of MPI_Win_get_group's.",
                                member);
    return MPI_SUCCESS;
}

/* In this context a signal takes the link, and so stays behind the batches that went before. */
static struct envelope signal_from(const struct window *window, int rank, enum signal signal)
{
    return (struct envelope){window->comm->context_id | CONTEXT_EPOCH, rank, signal};
}

static int signal_rank(const struct window *window, int rank, enum signal signal)
{
    MPIR_Request *request = NULL;
    int error = send_start(window->comm, rank, signal_from(window, window->comm->rank, signal),
                           (struct buffer){0}, 0, &request);
    if (request)
        MPIR_Request_free_unsafe(request);
    return error;
}

static int await(MPIR_Request *request)
{
    int error = MPIR_Wait(request, MPI_STATUS_IGNORE);
    MPIR_Request_free(request);
    return error;
}

static int await_signal(struct window *window, int rank, enum signal signal)
{
    struct envelope wanted = signal_from(window, rank, signal);
    MPIR_Request *request = NULL;
    lock_enter(&window->lane->lock);
    int error = receive_at_once(window->comm, wanted, (struct buffer){0}, NULL, true)
                    ? MPI_SUCCESS
                    : receive_start(window->comm, wanted, (struct buffer){0}, NULL, &request);
    lock_leave(&window->lane->lock);
    return request ? await(request) : error;
}

int MPID_Win_post(MPIR_Group *group, int assertions, MPIR_Win *win)
{
    struct window *window = win->dev;
    if (window->origins)
        return sync_error("MPI_Win_post", "twice. Call MPI_Win_wait in between");
    int error = check_group(window, group);
    if (error)
        return error;
    MPIR_Group_add_ref(group);
    window->origins = group;
    window->origins_heard = 0;
    sends_release_held();
    lock_enter(&window->lane->lock);
    for (int member = 0; !error && !(assertions & MPI_MODE_NOCHECK) && member < group->size;
         member++)
        error = signal_rank(window, rank_of(window, group, member), SIGNAL_POSTED);
    lock_leave(&window->lane->lock);
    return error;
}

static int open_when_posted(struct window *window, int rank, int assertions)
{
    int error =
        assertions & MPI_MODE_NOCHECK ? MPI_SUCCESS : await_signal(window, rank, SIGNAL_POSTED);
    struct target *target;
    lock_enter(&window->lane->lock);
    if (!error)
        error = window_target(window, rank, &target);
    if (!error)
        target->is_open = true;
    lock_leave(&window->lane->lock);
    return error;
}

int MPID_Win_start(MPIR_Group *group, int assertions, MPIR_Win *win)
{
    struct window *window = win->dev;
    if (window->epoch > EPOCH_FENCE)
        return sync_error("MPI_Win_start", "during another access epoch. End that one first");
    int error = check_group(window, group);
    if (!error)
        window->epoch = EPOCH_START;
    sends_release_held();
    for (int member = 0; !error && member < group->size; member++)
        error = open_when_posted(window, rank_of(window, group, member), assertions);
    return error;
}

int MPID_Win_complete(MPIR_Win *win)
{
    struct window *window = win->dev;
    if (window->epoch != EPOCH_START)
        return sync_error("MPI_Win_complete", "with no MPI_Win_start before it");
    sends_release_held();
    lock_enter(&window->lane->lock);
    LIST_EACH (node, &window->busy)
        batch_entrust(CONTAINER_OF(node, struct target, busy));
    int error = window_take_error(window, window_finish(window, IN_ORDER));
    window->flushes++;
    window->epoch = EPOCH_NONE;
    LIST_EACH (node, &window->known) {
        struct target *target = CONTAINER_OF(node, struct target, known);
        int signal_error =
            target->is_open ? signal_rank(window, target->rank, SIGNAL_COMPLETED) : MPI_SUCCESS;
        target->is_open = false;
        if (!error)
            error = signal_error;
    }
    lock_leave(&window->lane->lock);
    return error;
}

static int next_origin(struct window *window)
{
    return rank_of(window, window->origins, window->origins_heard++);
}

static int check_exposed(const struct window *window)
{
    return window->origins ? MPI_SUCCESS
                           : sync_error("MPI_Win_wait or _test", "with no MPI_Win_post before it");
}

int MPID_Win_wait(MPIR_Win *win)
{
    struct window *window = win->dev;
    int first_error = check_exposed(window);
    if (first_error)
        return first_error;
    sends_release_held();
    if (window->tested)
        first_error = await(window->tested);
    window->tested = NULL;
    while (window->origins_heard < window->origins->size) {
        int error = await_signal(window, next_origin(window), SIGNAL_COMPLETED);
        if (!first_error)
            first_error = error;
    }
    MPIR_Group_release(window->origins);
    window->origins = NULL;
    return first_error;
}

static bool has_succeeded(MPIR_Request *request)
{
    return !request || (MPIR_Request_is_complete(request) && !request->status.MPI_ERROR);
}

int MPID_Win_test(MPIR_Win *win, int *ended)
{
    struct window *window = win->dev;
    int error = check_exposed(window);
    if (!error)
        error = MPID_Progress_test(NULL);
    lock_enter(&window->lane->lock);
    while (!error && has_succeeded(window->tested) &&
           window->origins_heard < window->origins->size) {
        if (window->tested)
            MPIR_Request_free_unsafe(window->tested);
        error =
            receive_start(window->comm, signal_from(window, next_origin(window), SIGNAL_COMPLETED),
                          (struct buffer){0}, NULL, &window->tested);
    }
    lock_leave(&window->lane->lock);
    *ended = !window->tested || MPIR_Request_is_complete(window->tested);
    return error || !*ended ? error : MPID_Win_wait(win);
}
