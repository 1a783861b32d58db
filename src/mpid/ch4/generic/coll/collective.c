/* Does or records a collective's steps. After an error it still takes every step, so that no
 * partner is left waiting, and marks its messages so that they fail too. */
#include "collective.h"
#include "generic/send.h"
#include "persistent.h"
#include "progress.h"

/* In a persistent request, beside the host's kinds of schedule. */
static const enum MPIR_sched_type NATIVE_SCHEDULE = MPIR_SCHED_GENTRAN + 1;

static void note(struct collective *collective, int error)
{
    if (unlikely(error) && !collective->error)
        collective->error = error;
}

/* Grows an array that starts out as `first`. */
static COLD void *doubled(void *array, const void *first, size_t *capacity, size_t item_size)
{
    void *grown = allocate_or_die(2 * *capacity * item_size, "a collective");
    memcpy(grown, array, *capacity * item_size);
    if (array != first)
        free(array);
    *capacity *= 2;
    return grown;
}

static void add_pending(struct collective *collective, MPIR_Request *request)
{
    if (collective->pending_count == collective->pending_capacity)
        collective->pending = doubled(collective->pending, collective->few_pending,
                                      &collective->pending_capacity, sizeof(MPIR_Request *));
    collective->pending[collective->pending_count++] = request;
}

static struct envelope envelope_from(const struct collective *collective, int rank)
{
    return (struct envelope){collective->comm->context_id | CONTEXT_COLLECTIVE, rank,
                             collective->tag};
}

static ALWAYS_INLINE void do_send(struct collective *collective, int rank, struct buffer from)
{
    struct envelope envelope = envelope_from(collective, collective->comm->rank);
    if (unlikely(collective->error))
        MPIR_TAG_SET_ERROR_BIT(envelope.tag);
    MPIR_Request *request = NULL;
    enum send_mode mode = collective->all_send ? SEND_UNHURRIED : 0;
    note(collective, send_start(collective->comm, rank, envelope, from, mode, &request));
    if (request)
        add_pending(collective, request);
}

static COLD int mismatch(int rank, size_t size, size_t expected)
{
    return device_error(size > expected ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
                        "rank %d sent %zu bytes in a collective where this rank expected %zu. Make "
                        "all ranks' counts and types agree.",
                        rank, size, expected);
}

static ALWAYS_INLINE void do_receive(struct collective *collective, int rank, struct buffer to,
                                     const struct fold *fold)
{
    struct envelope wanted = envelope_from(collective, rank);
    bool patient = collective->form == CALL_BLOCKING && collective->pending_count == 0;
    if (receive_at_once(collective->comm, wanted, to, fold, patient))
        return;
    MPIR_Request *request = NULL;
    if (fold)
        collective->fold = *fold;
    note(collective,
         receive_start(collective->comm, wanted, to, fold ? &collective->fold : NULL, &request));
    if (request)
        add_pending(collective, request);
}

static void check_received(struct collective *collective, MPIR_Request *receive)
{
    const MPI_Status *status = &receive->status;
    size_t size = (size_t)MPIR_STATUS_GET_COUNT(*status);
    size_t expected = transfer_of(receive)->buffer.size;
    if (MPIR_TAG_CHECK_ERROR_BIT(status->MPI_TAG))
        note(collective, device_error(MPI_ERR_OTHER,
                                      "the collective has failed on rank %d, or on one "
                                      "that it heard from. Its error says why.",
                                      status->MPI_SOURCE));
    else if (size != expected && !collective->takes_less)
        note(collective, mismatch(status->MPI_SOURCE, size, expected));
}

/* Retires what is complete. Returns a request that is not, or NULL. */
static MPIR_Request *first_incomplete(struct collective *collective, enum step_kind wait)
{
    for (; collective->pending_count > 0; collective->pending_count--) {
        MPIR_Request *request = collective->pending[collective->pending_count - 1];
        if (wait == STEP_WAIT_FOR_LATEST && request->kind != MPIR_REQUEST_KIND__RECV)
            return NULL;
        if (!MPIR_Request_is_complete(request))
            return request;
        note(collective, request->status.MPI_ERROR);
        if (request->kind == MPIR_REQUEST_KIND__RECV && !collective->error)
            check_received(collective, request);
        MPIR_Request_free_unsafe(request);
    }
    return NULL;
}

static NOINLINE void block(struct collective *collective, enum step_kind wait)
{
    struct lane *lane = comm_of(collective->comm)->lane;
    for (MPIR_Request *request; (request = first_incomplete(collective, wait));) {
        struct waiter waiter = waiter_for_peer(collective->comm, transfer_of(request)->peer);
        lock_leave(&lane->lock);
        while (!MPIR_Request_is_complete(request))
            note(collective, progress_wait(&waiter));
        lock_enter(&lane->lock);
    }
}

static NOINLINE void record(struct collective *collective, enum step_kind kind, int rank,
                            struct buffer to, struct buffer from, struct fold fold)
{
    if (collective->step_count == collective->step_capacity)
        collective->steps = doubled(collective->steps, collective->few_steps,
                                    &collective->step_capacity, sizeof(struct step));
    collective->steps[collective->step_count++] = (struct step){kind, rank, to, from, fold};
    buffer_hold(&to);
    buffer_hold(&from);
}

static const struct buffer NOTHING;
static const struct fold NO_FOLD;

LINK_INLINE void step_send(struct collective *collective, int rank, struct buffer from)
{
    if (collective->form == CALL_BLOCKING)
        do_send(collective, rank, from);
    else
        record(collective, STEP_SEND, rank, NOTHING, from, NO_FOLD);
}

LINK_INLINE void step_receive(struct collective *collective, int rank, struct buffer to)
{
    if (collective->form == CALL_BLOCKING)
        do_receive(collective, rank, to, NULL);
    else
        record(collective, STEP_RECEIVE, rank, to, NOTHING, NO_FOLD);
}

LINK_INLINE void step_fold(struct collective *collective, int rank, struct buffer to,
                           const char *own, bool own_is_left)
{
    struct fold fold = {collective->kernel, own, own_is_left};
    if (collective->form == CALL_BLOCKING)
        do_receive(collective, rank, to, &fold);
    else
        record(collective, STEP_FOLD, rank, to, NOTHING, fold);
}

static ALWAYS_INLINE void wait_step(struct collective *collective, enum step_kind wait)
{
    if (collective->form != CALL_BLOCKING)
        record(collective, wait, 0, NOTHING, NOTHING, NO_FOLD);
    else if (collective->pending_count > 0)
        block(collective, wait);
}

LINK_INLINE void step_wait(struct collective *collective)
{
    wait_step(collective, STEP_WAIT);
}

void step_wait_for_latest(struct collective *collective)
{
    wait_step(collective, STEP_WAIT_FOR_LATEST);
}

static void do_copy(struct collective *collective, const struct buffer *to,
                    const struct buffer *from)
{
    if (to->size < from->size || (to->size > from->size && !collective->takes_less))
        note(collective, mismatch(collective->comm->rank, from->size, to->size));
    else
        buffer_copy(to, from, from->size);
}

void step_copy(struct collective *collective, struct buffer to, struct buffer from)
{
    if (collective->form == CALL_BLOCKING)
        do_copy(collective, &to, &from);
    else
        record(collective, STEP_COPY, 0, to, from, NO_FOLD);
}

LINK_INLINE void step_reduce(struct collective *collective, struct buffer to, const char *left,
                             const char *right)
{
    if (collective->form == CALL_BLOCKING)
        collective->kernel(to.base, left, right, to.size);
    else
        record(collective, STEP_REDUCE, 0, to, buffer_of_bytes(right, to.size),
               (struct fold){collective->kernel, left, true});
}

void step_relay(struct collective *collective, int root, struct buffer bytes)
{
    record(collective, STEP_RELAY, root, bytes, NOTHING, NO_FOLD);
}

static MPIR_Request *begin_composite(MPIR_Comm *comm)
{
    MPIR_Request *request = request_create(comm_of(comm)->lane, MPIR_REQUEST_KIND__COLL, comm);
    if (!request)
        device_fatal(request_shortage());
    MPIR_Status_set_empty(&request->status);
    transfer_begin(request, COMPOSITE, NOTHING, NO_PEER);
    return request;
}

/* Neighbours take part through the netmod too, since shared memory forwards nothing by itself. */
static void do_relay(struct collective *collective, int root, struct buffer bytes)
{
    MPIR_Comm *comm = collective->comm;
    struct shape shape = shape_across_nodes(comm->local_size);
    struct branch branch;
    shape_wide_tree(&shape, comm->rank, root, &branch);
    for (int i = 0; i < branch.child_count; i++)
        branch.children[i] = comm_peer(comm, branch.children[i]);
    MPIR_Request *request = begin_composite(comm);
    add_pending(collective, request);
    netmod->relay(&(struct relay){comm->context_id, (uint32_t)collective->tag,
                                  comm_peer(comm, branch.parent), branch.child_count,
                                  branch.children, bytes.base, bytes.size},
                  transfer_of(request));
}

char *collective_scratch(struct collective *collective, size_t size)
{
    if (size <= SMALL_SCRATCH - collective->small_scratch_used) {
        char *small = collective->small_scratch + collective->small_scratch_used;
        collective->small_scratch_used += round_up(size, 16);
        return small;
    }
    assert(collective->scratch_count < MOST_SCRATCH_AREAS);
    return collective->scratch[collective->scratch_count++] = allocate_or_die(size, "a collective");
}

static ALWAYS_INLINE void begin(struct collective *collective, MPIR_Comm *comm, enum call_form form)
{
    struct comm *own = comm_of(comm);
    if (unlikely(!own->teams))
        own->teams = teams_create(comm);
    collective->comm = comm;
    collective->teams = own->teams;
    collective->form = form;
    bool is_recorded = form != CALL_BLOCKING;
    collective->tag =
        (own->collectives[is_recorded]++ << 1 | is_recorded) & MPIR_Process.attrs.tag_ub;
    collective->error = MPI_SUCCESS;
    collective->takes_less = collective->all_send = false;
    collective->pending = collective->few_pending;
    collective->pending_capacity = FEW_PENDING;
    collective->pending_count = collective->scratch_count = collective->small_scratch_used = 0;
}

static ALWAYS_INLINE void release(struct collective *collective)
{
    while (collective->scratch_count > 0)
        free(collective->scratch[--collective->scratch_count]);
    if (collective->pending != collective->few_pending)
        free(collective->pending);
}

static void destroy(struct collective *collective)
{
    for (struct step *step = collective->steps; step < collective->steps + collective->step_count;
         step++) {
        buffer_release(&step->to);
        buffer_release(&step->from);
    }
    if (collective->steps != collective->few_steps)
        free(collective->steps);
    release(collective);
    free(collective);
}

/* Returns false if it is a wait that is not over. */
static bool take_step(struct collective *collective, const struct step *step)
{
    switch (step->kind) {
    case STEP_SEND:
        do_send(collective, step->rank, step->from);
        return true;
    case STEP_RECEIVE:
    case STEP_FOLD:
        do_receive(collective, step->rank, step->to, step->kind == STEP_FOLD ? &step->fold : NULL);
        return true;
    case STEP_COPY:
        do_copy(collective, &step->to, &step->from);
        return true;
    case STEP_REDUCE:
        fold_apply(&step->fold, step->to.base, 0, step->from.base, step->to.size);
        return true;
    case STEP_RELAY:
        do_relay(collective, step->rank, step->to);
        return true;
    default:
        return !first_incomplete(collective, step->kind);
    }
}

/* Outside a poll, a step may cause one. The task is listed only afterwards, so this never nests. */
static bool advance(struct task *task)
{
    struct collective *collective = CONTAINER_OF(task, struct collective, task);
    size_t first_step = collective->next_step;
    while (collective->next_step < collective->step_count &&
           take_step(collective, &collective->steps[collective->next_step]))
        collective->next_step++;
    if (collective->next_step < collective->step_count) {
        lane_start_task(comm_of(collective->comm)->lane, task);
        return collective->next_step != first_step;
    }
    list_remove(&task->node);
    collective->request->status.MPI_ERROR = collective->error;
    transfer_complete(transfer_of(collective->request));
    if (collective->form == CALL_NONBLOCKING)
        destroy(collective);
    return true;
}

static void start(struct collective *collective, MPIR_Request **request)
{
    *request = collective->request = begin_composite(collective->comm);
    collective->error = MPI_SUCCESS;
    collective->next_step = 0;
    advance(&collective->task);
}

static NOINLINE int record_and_start(MPIR_Comm *comm, enum call_form form, algorithm *steps,
                                     const void *arguments, MPIR_Request **request)
{
    struct collective *collective = allocate_or_die(sizeof *collective, "a collective");
    begin(collective, comm, form);
    collective->steps = collective->few_steps;
    collective->step_count = 0;
    collective->step_capacity = FEW_STEPS;
    collective->task.advance = advance;
    list_init(&collective->task.node);
    steps(collective, arguments);
    step_wait(collective);
    if (form == CALL_NONBLOCKING) {
        start(collective, request);
        return MPI_SUCCESS;
    }
    int error = request_create_inactive(MPIR_REQUEST_KIND__PREQUEST_COLL, comm, request);
    if (error) {
        destroy(collective);
        return error;
    }
    (*request)->u.persist_coll.real_request = NULL;
    (*request)->u.persist_coll.sched_type = NATIVE_SCHEDULE;
    (*request)->u.persist_coll.sched = collective;
    return MPI_SUCCESS;
}

LINK_INLINE int collective_call(MPIR_Comm *comm, enum call_form form, algorithm *steps,
                                const void *arguments, MPIR_Request **request)
{
    struct lane *lane = comm_of(comm)->lane;
    sends_release_held();
    lock_enter(&lane->lock);
    if (form != CALL_BLOCKING) {
        int error = record_and_start(comm, form, steps, arguments, request);
        lock_leave(&lane->lock);
        return error;
    }
    struct collective collective;
    begin(&collective, comm, form);
    steps(&collective, arguments);
    step_wait(&collective);
    release(&collective);
    bool sweep_due = ++lane->polls % POLLS_PER_SWEEP == 0;
    lock_leave(&lane->lock);
    return sweep_due && !collective.error ? progress_sweep() : collective.error;
}

int collective_start(MPIR_Request *persistent)
{
    if (persistent->u.persist_coll.sched_type != NATIVE_SCHEDULE)
        return MPIR_Persist_coll_start(persistent);
    struct lane *lane = request_lane(persistent);
    lock_enter(&lane->lock);
    start(persistent->u.persist_coll.sched, &persistent->u.persist_coll.real_request);
    persistent->cc_ptr = &persistent->u.persist_coll.real_request->cc;
    lock_leave(&lane->lock);
    return MPI_SUCCESS;
}

bool collective_free(MPIR_Request *persistent)
{
    if (persistent->u.persist_coll.sched_type != NATIVE_SCHEDULE)
        return false;
    struct collective *collective = persistent->u.persist_coll.sched;
    if (list_is_empty(&collective->task.node))
        destroy(collective);
    else
        collective->form = CALL_NONBLOCKING; /* it is under way, and frees itself at the end */
    return true;
}
