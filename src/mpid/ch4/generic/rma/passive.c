/* Passive-target synchronisation: locks and flushes. */
#include "access.h"
#include "generic/send.h"
#include "idle.h"
#include "ordinary.h"

static int acquire(struct target *target, int type)
{
    int error = MPI_SUCCESS;
    target->awaits_lock = true;
    if (target->control) {
        uint64_t place = control_ask(target->control, type);
        struct waiter waiter = target_waiter(target);
        waiter.remote = true; /* the holder may be, and its unlock may have to pass through us */
        while (!error && !control_is_granted(target->control, type, place))
            error = target_wait(target, &waiter);
    } else {
        error = batch_lock(target, type);
    }
    target->awaits_lock = error != MPI_SUCCESS;
    if (!error)
        target->lock_type = type;
    return error;
}

static int open_target(struct target *target, int type, bool unchecked)
{
    target->is_opening = true;
    int error = unchecked ? MPI_SUCCESS : acquire(target, type);
    target->is_opening = false;
    target->is_open = !error;
    return error;
}

int target_lock_late(struct target *target)
{
    struct waiter waiter = target_waiter(target);
    int error = MPI_SUCCESS;
    while (!error && target->is_opening) /* in another thread */
        error = target_wait(target, &waiter);
    return error || target->is_open
               ? error
               : open_target(target, MPI_LOCK_SHARED, target->window->all_unchecked);
}

/* A remote target executes batches in order, so its unlock can follow them without waiting. */
static int close_target(struct target *target)
{
    bool unlock_can_follow = !target->control && target->natives == 0 && !target->unconfirmed.type;
    int error = unlock_can_follow ? batch_send(target) : target_finish(target, AT_TARGET);
    if (target->lock_type && target->control)
        control_release(target->control, target->lock_type);
    else if (target->lock_type)
        batch_unlock(target, target->lock_type);
    target->lock_type = 0;
    target->is_open = false;
    return error;
}

static NOINLINE int serve_others(const struct window *window)
{
    struct waiter waiter = waiter_for_peer(window->comm, NO_PEER);
    return progress_test(&waiter);
}

/* Makes loads and stores visible, and serves other ranks. */
static ALWAYS_INLINE int end_call(struct window *window, int error)
{
    if (unlikely(window->error))
        error = window_take_error(window, error);
    bool polls = flush_must_poll(window);
    window->flushes++;
    lock_leave(&window->lane->lock);
    atomic_thread_fence(memory_order_seq_cst);
    sends_release_held();
    return polls && !error ? serve_others(window) : error;
}

static struct window *begin_call(MPIR_Win *win)
{
    lock_enter(&win->dev->lane->lock);
    return win->dev;
}

static int lock(struct window *window, int type, int rank, int assertions)
{
    struct target *target;
    int error = window_target(window, rank, &target);
    if (error)
        return error;
    if (window->epoch == EPOCH_START || window->epoch == EPOCH_LOCK_ALL || target->is_open ||
        target->is_opening)
        return sync_error("MPI_Win_lock",
                          "on a target that is in an access epoch already. End that one first");
    window->epoch = EPOCH_LOCK;
    window->open_targets++;
    error = open_target(target, type, assertions & MPI_MODE_NOCHECK);
    if (error && --window->open_targets == 0)
        window->epoch = EPOCH_NONE;
    return error;
}

int MPID_Win_lock(int type, int rank, int assertions, MPIR_Win *win)
{
    struct window *window = begin_call(win);
    int error = rank == MPI_PROC_NULL ? MPI_SUCCESS : lock(window, type, rank, assertions);
    lock_leave(&window->lane->lock);
    return error;
}

static int unlock(struct window *window, int rank)
{
    struct target *target = window->targets[rank];
    if (window->epoch != EPOCH_LOCK || !target || !target->is_open)
        return sync_error("MPI_Win_unlock",
                          "on a rank that is not locked. Call MPI_Win_lock first");
    int error = close_target(target);
    if (!error && !list_is_empty(&target->busy))
        error = target_finish(target, AT_TARGET);
    if (--window->open_targets == 0)
        window->epoch = EPOCH_NONE;
    return error;
}

int MPID_Win_unlock(int rank, MPIR_Win *win)
{
    struct window *window = begin_call(win);
    return end_call(window, rank == MPI_PROC_NULL ? MPI_SUCCESS : unlock(window, rank));
}

/* A target is locked when it is first accessed, unless its memory may be loaded from at any time.
 */
static int lock_all(struct window *window, int assertions)
{
    if (window->epoch != EPOCH_NONE && window->epoch != EPOCH_FENCE)
        return sync_error("MPI_Win_lock_all", "during another access epoch. End that one first");
    window->epoch = EPOCH_LOCK_ALL;
    window->all_unchecked = assertions & MPI_MODE_NOCHECK;
    bool shared = window->win->create_flavor == MPI_WIN_FLAVOR_SHARED;
    int first = shared ? 0 : window->comm->rank;
    int end = shared ? window->comm->local_size : first + 1;
    int error = MPI_SUCCESS;
    for (int rank = first; !error && rank < end; rank++) {
        struct target *target;
        error = window_target(window, rank, &target);
        if (!error)
            error = target_lock_late(target);
    }
    return error;
}

int MPID_Win_lock_all(int assertions, MPIR_Win *win)
{
    struct window *window = begin_call(win);
    int error = lock_all(window, assertions);
    lock_leave(&window->lane->lock);
    return error;
}

static int unlock_all(struct window *window)
{
    if (window->epoch != EPOCH_LOCK_ALL)
        return sync_error("MPI_Win_unlock_all", "with no MPI_Win_lock_all before it");
    int error = window_finish(window, AT_TARGET);
    LIST_EACH (node, &window->known)
        close_target(CONTAINER_OF(node, struct target, known));
    window->epoch = EPOCH_NONE;
    return error;
}

int MPID_Win_unlock_all(MPIR_Win *win)
{
    struct window *window = begin_call(win);
    return end_call(window, unlock_all(window));
}

static ALWAYS_INLINE int check_passive(const struct window *window)
{
    if (likely(window->epoch >= EPOCH_LOCK))
        return MPI_SUCCESS;
    return sync_error("a flush",
                      "outside a passive-target epoch. Call MPI_Win_lock or _lock_all first");
}

static ALWAYS_INLINE int flush(int rank, MPIR_Win *win, enum completion_level level)
{
    struct window *window = begin_call(win);
    int error = check_passive(window);
    struct target *target = error || rank == MPI_PROC_NULL ? NULL : window->targets[rank];
    if (!target || list_is_empty(&target->busy))
        return end_call(window, error);
    error = window_take_error(window, target_finish(target, level));
    bool waited = level == AT_TARGET && !target->control; /* and so has served others already */
    if (!waited)
        return end_call(window, error);
    lock_leave(&window->lane->lock);
    return error;
}

static int flush_all(MPIR_Win *win, enum completion_level level)
{
    struct window *window = begin_call(win);
    int error = check_passive(window);
    return end_call(window, error ? error : window_finish(window, level));
}

int MPID_Win_flush(int rank, MPIR_Win *win)
{
    return flush(rank, win, AT_TARGET);
}

int MPID_Win_flush_local(int rank, MPIR_Win *win)
{
    return flush(rank, win, AT_ORIGIN);
}

int MPID_Win_flush_all(MPIR_Win *win)
{
    return flush_all(win, AT_TARGET);
}

int MPID_Win_flush_local_all(MPIR_Win *win)
{
    return flush_all(win, AT_ORIGIN);
}

int MPID_Win_sync(MPIR_Win *win)
{
    return end_call(begin_call(win), MPI_SUCCESS);
}
