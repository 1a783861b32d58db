/* MPI's one-sided calls: checks each, and picks its route. */
#include "access.h"
#include "ordinary.h"

struct typed {
    const void *address;
    MPI_Aint count;
    MPI_Datatype type;
};

/* A call's arguments. `target.address` is unused. */
struct call {
    struct action action;
    struct typed operand, result, target;
    int rank;
    MPI_Aint displacement;
    MPIR_Request **request;
};

static ALWAYS_INLINE bool operate_quickly(MPIR_Win *win, struct action action, int rank,
                                          MPI_Aint displacement, const void *operand, void *result,
                                          MPI_Aint count, MPI_Datatype type)
{
    lock_enter(&win->dev->lane->lock);
    bool done =
        operate_if_ordinary(win->dev, action, rank, displacement, operand, result, count, type);
    lock_leave(&win->dev->lane->lock);
    return done;
}

static int check_epoch(struct target *target)
{
    if (target->is_open || target->window->epoch == EPOCH_FENCE)
        return MPI_SUCCESS;
    if (target->window->epoch == EPOCH_LOCK_ALL)
        return target_lock_late(target);
    return device_error(MPI_ERR_RMA_SYNC,
                        "an operation on rank %d is outside any access epoch. Call MPI_Win_fence, "
                        "MPI_Win_lock or MPI_Win_start for it first.",
                        target->rank);
}

/* Sets the offset of the target's buffer. A dynamic window's ranges are checked by the executor. */
static int check_range(const struct call *call, struct access *access)
{
    const struct window_card *card = &access->target->card;
    MPI_Aint first;
    MPI_Aint span;
    MPI_Aint extent;
    MPI_Aint last_element;
    MPIR_Type_get_true_extent_impl(call->target.type, &first, &span);
    MPIR_Datatype_get_extent_macro(call->target.type, extent);
    bool overflows = __builtin_mul_overflow(call->displacement, card->unit, &access->offset) ||
                     __builtin_mul_overflow(call->target.count - 1, extent, &last_element) ||
                     __builtin_add_overflow(first, access->offset, &first) ||
                     __builtin_add_overflow(first, MPL_MIN(last_element, 0), &first) ||
                     __builtin_add_overflow(span, labs(last_element), &span);
    if (!overflows &&
        (access->target->window->is_dynamic || (first >= 0 && span <= card->size - first)))
        return MPI_SUCCESS;
    return device_error(MPI_ERR_RMA_RANGE,
                        "displacement %ld reaches %ld bytes from offset %ld, but rank %d's window "
                        "has %ld. Check the displacement, its unit (%d), and the count.",
                        (long)call->displacement, (long)span, (long)first, call->rank,
                        (long)card->size, card->unit);
}

static int describe(struct buffer *buffer, struct typed typed)
{
    return buffer_describe(buffer, typed.address, typed.count, typed.type);
}

/* As in a message, the side that receives may be the larger. */
static int describe_buffers(const struct call *call, struct access *access)
{
    struct buffer target;
    int error = describe(&target, call->target);
    if (!error && action_has_operand(call->action))
        error = describe(&access->operand, call->operand);
    if (!error && call->action.flags & ACTION_FETCH)
        error = describe(&access->result, call->result);
    if (error)
        return error;
    access->size = action_has_operand(call->action) ? access->operand.size : target.size;
    access->layout = target.layout;
    if (access->size > target.size ||
        (call->action.flags & ACTION_FETCH && access->size > access->result.size))
        return device_error(
            MPI_ERR_TRUNCATE,
            "an operation on rank %d moves %zu bytes, more than the buffer for them "
            "holds. Make the origin's and target's counts and types agree.",
            call->rank, access->size);
    error = access->size ? check_range(call, access) : MPI_SUCCESS;
    access->offset += (MPI_Aint)(uintptr_t)target.base; /* a contiguous type's lower bound */
    return error;
}

static int begin_request(struct window *window, MPIR_Request **request)
{
    *request = request_create(window->lane, MPIR_REQUEST_KIND__RMA, window->comm);
    if (!*request)
        return request_shortage();
    MPIR_Status_set_empty(&(*request)->status);
    (*request)->u.rma.win = window->win;
    /* `size` counts the parts that are unfinished, and the call itself is one. */
    transfer_begin(*request, COMPOSITE, (struct buffer){0}, NO_PEER)->size = 1;
    return MPI_SUCCESS;
}

static void take_route(struct access *access)
{
    if (native_suits(access))
        native_access(access);
    else if (access->target->is_mapped && !access->target->window->is_dynamic)
        mapped_access(access);
    else
        batch_access(access);
}

static int operate_locked(struct window *window, const struct call *call)
{
    struct access access = {.action = call->action, .element = 1};
    int error = window_target(window, call->rank, &access.target);
    if (!error)
        error = check_epoch(access.target);
    if (!error)
        error = describe_buffers(call, &access);
    if (!error && call->request)
        error = begin_request(window, &access.request);
    if (error)
        return error;
    if (call->action.flags & ACTION_ATOMIC)
        MPIR_Datatype_get_size_macro(action_type(call->action), access.element);
    if (access.size)
        take_route(&access);
    if (!call->request)
        return access.error;

    /* No synchronisation need follow, so a batch that the request waits for must leave now. */
    if (!access.error && transfer_of(access.request)->size > 1)
        access.error = batch_send(access.target);
    request_part_done(access.request, access.error);
    if (access.error)
        MPIR_Request_free_unsafe(access.request);
    else
        *call->request = access.request;
    return access.error;
}

static NOINLINE int operate(MPIR_Win *win, const struct call *call)
{
    if (call->rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    lock_enter(&win->dev->lane->lock);
    int error = operate_locked(win->dev, call);
    lock_leave(&win->dev->lane->lock);
    return error;
}

static ALWAYS_INLINE int completed(MPIR_Request **request)
{
    if (request)
        *request = MPIR_Request_create_complete(MPIR_REQUEST_KIND__RMA);
    return MPI_SUCCESS;
}

int MPID_Rput(const void *origin, MPI_Aint count, MPI_Datatype type, int rank, MPI_Aint disp,
              MPI_Aint target_count, MPI_Datatype target_type, MPIR_Win *win,
              MPIR_Request **request)
{
    if (type == target_type && count == target_count &&
        operate_quickly(win, PUT, rank, disp, origin, NULL, count, type))
        return completed(request);
    return operate(win, &(struct call){PUT,
                                       {origin, count, type},
                                       {0},
                                       {NULL, target_count, target_type},
                                       rank,
                                       disp,
                                       request});
}

int MPID_Rget(void *origin, MPI_Aint count, MPI_Datatype type, int rank, MPI_Aint disp,
              MPI_Aint target_count, MPI_Datatype target_type, MPIR_Win *win,
              MPIR_Request **request)
{
    if (type == target_type && count == target_count &&
        operate_quickly(win, GET, rank, disp, NULL, origin, count, type))
        return completed(request);
    return operate(win, &(struct call){GET,
                                       {0},
                                       {origin, count, type},
                                       {NULL, target_count, target_type},
                                       rank,
                                       disp,
                                       request});
}

/* Completes the call's action, from the predefined type that the target's is made of. */
static NOINLINE int accumulate(MPIR_Win *win, MPI_Op op, unsigned flags, struct call *call)
{
    MPI_Datatype basic = call->target.type;
    if (!MPIR_DATATYPE_IS_PREDEFINED(basic)) {
        MPIR_Datatype *derived;
        MPIR_Datatype_get_ptr(basic, derived);
        basic = derived->basic_type;
        if (derived->size == 0 && op != MPI_NO_OP)
            op = MPI_REPLACE; /* on no elements, every operation is defined and all are alike */
    }
    if (basic == MPI_DATATYPE_NULL && is_plain(op, basic))
        basic = MPI_BYTE;
    if (basic == MPI_DATATYPE_NULL || (!is_plain(op, basic) && MPIR_OP_HDL_TO_DTYPE_FN(op)(basic)))
        return device_error(MPI_ERR_OP,
                            "the operation is not defined for the target's datatype. Use a type "
                            "built from one predefined type that the operation accepts.");
    call->action = update(op, basic, flags);
    return operate(win, call);
}

int MPID_Raccumulate(const void *origin, MPI_Aint count, MPI_Datatype type, int rank, MPI_Aint disp,
                     MPI_Aint target_count, MPI_Datatype target_type, MPI_Op op, MPIR_Win *win,
                     MPIR_Request **request)
{
    if (op == MPI_NO_OP ||
        (type == target_type && count == target_count && is_plain(op, type) &&
         operate_quickly(win, update(op, type, 0), rank, disp, origin, NULL, count, type)))
        return completed(request);
    return accumulate(win, op, 0,
                      &(struct call){{0},
                                     {origin, count, type},
                                     {0},
                                     {NULL, target_count, target_type},
                                     rank,
                                     disp,
                                     request});
}

int MPID_Rget_accumulate(const void *origin, MPI_Aint count, MPI_Datatype type, void *result,
                         MPI_Aint result_count, MPI_Datatype result_type, int rank, MPI_Aint disp,
                         MPI_Aint target_count, MPI_Datatype target_type, MPI_Op op, MPIR_Win *win,
                         MPIR_Request **request)
{
    bool alike = result_type == target_type && result_count == target_count &&
                 (op == MPI_NO_OP || (type == target_type && count == target_count));
    if (alike && is_plain(op, target_type) &&
        operate_quickly(win, update(op, target_type, ACTION_FETCH), rank, disp, origin, result,
                        target_count, target_type))
        return completed(request);
    return accumulate(win, op, ACTION_FETCH,
                      &(struct call){{0},
                                     {origin, count, type},
                                     {result, result_count, result_type},
                                     {NULL, target_count, target_type},
                                     rank,
                                     disp,
                                     request});
}

int MPID_Fetch_and_op(const void *origin, void *result, MPI_Datatype type, int rank, MPI_Aint disp,
                      MPI_Op op, MPIR_Win *win)
{
    if (is_plain(op, type) &&
        operate_quickly(win, update(op, type, ACTION_FETCH), rank, disp, origin, result, 1, type))
        return MPI_SUCCESS;
    return MPID_Rget_accumulate(origin, 1, type, result, 1, type, rank, disp, 1, type, op, win,
                                NULL);
}

int MPID_Compare_and_swap(const void *origin, const void *compare, void *result, MPI_Datatype type,
                          int rank, MPI_Aint disp, MPIR_Win *win)
{
    char both[2 * 16]; /* the host admits only integers */
    size_t size = smaller(MPIR_Datatype_get_basic_size(type), sizeof both / 2);
    copy_bytes(both, origin, size);
    copy_bytes(both + size, compare, size);
    struct action action = update(MPI_REPLACE, type, ACTION_FETCH | ACTION_COMPARE);
    if (operate_quickly(win, action, rank, disp, both, result, 1, type))
        return MPI_SUCCESS;
    return operate(
        win, &(struct call){
                 action, {both, 1, type}, {result, 1, type}, {NULL, 1, type}, rank, disp, NULL});
}
