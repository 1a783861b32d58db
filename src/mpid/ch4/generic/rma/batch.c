/* The origin's side of the batched route. Records gather until a batch is full or a synchronisation
 * needs them, and the target answers each batch with what it fetched. */
#include "batch.h"
#include "packets.h"
#include "shm/shm.h"

/* From here on, a put or get on a node is not copied into records. */
enum { LEAST_DIRECT = 16 * KIB, LEAST_SHARED = 32 * KIB };
enum { LARGEST_ENTRUSTED = 16 * KIB };

/* A batch, and its answer, must each fit in a packet. A neighbour is offered one at a time. */
static size_t capacity(const struct target *target)
{
    size_t most = target->link->local ? LARGEST_NEIGHBOUR_BATCH : MOST_EAGER;
    return smaller(most, target->link->packet_limit) - sizeof(struct batch_prefix);
}

static struct batch *batch_begin(struct target *target, enum packet_kind kind)
{
    struct window *window = target->window;
    struct batch *batch = window->spare_batch ? window->spare_batch : malloc(sizeof *batch);
    if (!batch)
        return NULL;
    window->spare_batch = NULL;
    window->unfinished++;
    list_init(&batch->node);
    list_init(&batch->outgoing.node);
    batch->target = target;
    batch->header = (struct packet){kind, .id = target->card.id};
    batch->ticket.word = NULL;
    batch->is_direct = batch->is_entrusted = false;
    batch->size = batch->pieces = batch->fetched_size = batch->loan_count = batch->first_loan = 0;
    batch->prefix = (struct batch_prefix){window->id, 0};
    target_mark_busy(target);
    return batch;
}

void batch_finish(struct batch *batch, const char *fetched, int error)
{
    struct window *window = batch->target->window;
    for (struct loan *loan = batch->loans + batch->first_loan;
         loan < batch->loans + batch->loan_count; loan++) {
        loan_end(batch->target, loan, error ? NULL : fetched, error);
        fetched = address_at(fetched, (ptrdiff_t)loan->size);
    }
    if (error)
        window->error = error;
    list_remove(&batch->node);
    list_remove(&batch->outgoing.node);
    window->unfinished--;
    free(window->spare_batch);
    window->spare_batch = batch;
}

int outcome_error(const struct target *target, enum outcome outcome)
{
    if (outcome == OUTCOME_DONE)
        return MPI_SUCCESS;
    return device_error(MPI_ERR_RMA_RANGE,
                        "an operation reached memory that rank %d has not attached to the "
                        "window. Check the address, and that MPI_Win_attach came first.",
                        target->rank);
}

static bool write_batch(struct link *link, struct outgoing *outgoing)
{
    struct batch *batch = CONTAINER_OF(outgoing, struct batch, outgoing);
    struct buffer bytes = buffer_of_bytes(&batch->prefix, sizeof batch->prefix + batch->size);
    return link->error || link_write(link, batch->header, &bytes, 0, bytes.size);
}

void batch_queue(struct batch *batch)
{
    batch->header.amount = batch->header.kind == PACKET_BATCH ? 0 : batch->header.amount;
    batch->outgoing.write = write_batch;
    list_remove(&batch->node);
    list_append(&batch->target->batches, &batch->node);
    if (batch->is_entrusted && !batch->target->link->local)
        link_queue(batch->target->link, &batch->outgoing); /* to share the next message's packet */
    else
        link_send(batch->target->link, &batch->outgoing);
}

static struct batch *oldest(const struct target *target)
{
    return list_is_empty(&target->batches) ? NULL
                                           : CONTAINER_OF(target->batches.next, struct batch, node);
}

bool batches_watch(struct task *task)
{
    struct batch *batch = oldest(CONTAINER_OF(task, struct target, watching));
    if (batch && batch->ticket.word)
        return neighbour_take_back(batch);
    list_remove(&task->node);
    return false;
}

void batches_fail(struct target *target, int error)
{
    if (target->filling)
        batch_finish(target->filling, NULL, error);
    target->filling = NULL;
    while (oldest(target))
        batch_finish(oldest(target), NULL, error);
}

/* Either side may execute a neighbour's batch, so to keep their order it has one at a time. */
static int await_turn(struct target *target)
{
    struct waiter waiter = target_waiter(target);
    int error = MPI_SUCCESS;
    while (!error && oldest(target) &&
           (oldest(target)->ticket.word || neighbour_is_reachable(target)))
        error = target_wait(target, &waiter);
    return error;
}

int batch_send(struct target *target)
{
    int error = target->filling ? await_turn(target) : MPI_SUCCESS;
    struct batch *batch = target->filling; /* another thread may have sent it meanwhile */
    if (error || !batch)
        return error;
    target->filling = NULL;
    if (neighbour_is_reachable(target))
        neighbour_offer(batch);
    else
        batch_queue(batch);
    return MPI_SUCCESS;
}

/* Entrusted batches are the oldest, so it is enough to look at the newest. */
bool batches_are_entrusted(const struct target *target)
{
    return !oldest(target) ||
           CONTAINER_OF(target->batches.previous, struct batch, node)->is_entrusted;
}

/* A larger batch, or a first one, might need our polls to leave, and a dynamic window's answer can
 * be an error. */
void batch_entrust(struct target *target)
{
    struct batch *batch = target->filling;
    if (!batch || batch->loan_count > 0 || batch->size > LARGEST_ENTRUSTED ||
        target->window->is_dynamic || !batches_are_entrusted(target) ||
        !link_is_clear(target->link) || !(target->link->local || target->link->established))
        return;
    target->filling = NULL;
    batch->is_entrusted = true;
    batch_queue(batch);
}

static bool fits(const struct batch *batch, size_t size, size_t fetched_size)
{
    return batch->size + size <= capacity(batch->target) && batch->loan_count < MOST_LOANS &&
           batch->fetched_size + fetched_size <= capacity(batch->target);
}

static struct batch *batch_with_room(struct access *access, size_t size, size_t fetched_size)
{
    struct target *target = access->target;
    /* Each wait lets other threads at the target, so everything is looked at again. */
    while (!access->error && !(target->filling && fits(target->filling, size, fetched_size))) {
        access->error = target->filling ? batch_send(target) : window_make_room(target->window);
        if (!access->error && !target->filling && target->window->unfinished < MOST_UNFINISHED &&
            !(target->filling = batch_begin(target, PACKET_BATCH)))
            access->error = out_of_memory("one-sided operations");
    }
    return access->error ? NULL : target->filling;
}

/* Returns where the operand goes. */
static char *add_record(struct batch *batch, struct action action, struct run run)
{
    char *at = batch->records + batch->size;
    batch->size += record_size(action, run);
    batch->pieces += run.count;
    memset(batch->records + batch->size - 8, 0, 8); /* padding */
    *(struct rma_record *)at =
        (struct rma_record){run.offset, (uint16_t)run.size, (uint16_t)run.count, action};
    at += sizeof(struct rma_record);
    if (run.count == 1)
        return at;
    *(int64_t *)at = run.stride;
    return at + sizeof(int64_t);
}

static void add_run(struct access *access, struct run run, size_t position)
{
    size_t size = run.size * run.count;
    size_t fetched_size = access->action.flags & ACTION_FETCH ? size : 0;
    struct batch *batch = batch_with_room(access, record_size(access->action, run), fetched_size);
    if (!batch)
        return;
    buffer_read(&access->operand, position, add_record(batch, access->action, run),
                action_operand_size(access->action, size));
    if (!fetched_size)
        return;
    batch->fetched_size += size;
    struct loan *last = batch->loan_count ? &batch->loans[batch->loan_count - 1] : NULL;
    if (position > 0 && last && last->position + last->size == position &&
        last->result.base == access->result.base && last->result.layout == access->result.layout &&
        last->request == access->request)
        last->size += size;
    else
        batch->loans[batch->loan_count++] = loan_begin(access, position, size);
}

static struct batch *direct_batch(struct access *access, size_t position, size_t size)
{
    struct batch *batch = batch_begin(access->target, PACKET_BATCH);
    if (!batch) {
        access->error = out_of_memory("one-sided operations");
        return NULL;
    }
    struct action action = access->action;
    action.flags |= ACTION_DIRECT;
    char *own =
        (action_has_operand(action) ? access->operand.base : access->result.base) + position;
    struct direct_copy copy = {size, shm_place_of(&(struct buffer){own, size, NULL}),
                               (uintptr_t)own};
    memcpy(add_record(batch, action, (struct run){access->offset + (MPI_Aint)position, 0, 0, 1}),
           &copy, sizeof copy);
    batch->is_direct = true;
    batch->loans[batch->loan_count++] = loan_begin(access, position, 0);
    return batch;
}

/* A target that is inside MPI copies the second half while we copy the first. Returns false if a
 * copy was refused; then all of it must go in records. */
static bool copy_directly(struct access *access)
{
    struct target *target = access->target;
    size_t own_share =
        access->size < LEAST_SHARED ? access->size : round_up(access->size / 2, CACHE_LINE);
    access->error = await_turn(target);
    struct batch *batch = NULL;
    if (!access->error && own_share < access->size &&
        (batch = direct_batch(access, own_share, access->size - own_share)))
        neighbour_offer(batch);
    if (!access->error && (batch = direct_batch(access, 0, own_share)))
        neighbour_execute(batch);
    if (!access->error)
        access->error = await_turn(target);
    return neighbour_is_reachable(target);
}

void batch_access(struct access *access)
{
    if (access->size >= LEAST_DIRECT && !(access->action.flags & ACTION_ATOMIC) &&
        !access->layout && !access->operand.layout && !access->result.layout &&
        neighbour_is_reachable(access->target) && copy_directly(access))
        return;
    size_t overhead = sizeof(struct rma_record) + sizeof(int64_t);
    size_t most = capacity(access->target) / 2 - overhead;
    access_split(access, most - most % 8, add_run);
}

int batch_lock(struct target *target, int type)
{
    struct batch *request = batch_begin(target, PACKET_LOCK);
    if (!request)
        return out_of_memory("a lock request");
    request->header.tag = type;
    batch_queue(request);
    return target_finish(target, AT_TARGET);
}

struct unlock {
    struct outgoing outgoing;
    struct packet header;
};

static bool write_unlock(struct link *link, struct outgoing *outgoing)
{
    struct unlock *unlock = CONTAINER_OF(outgoing, struct unlock, outgoing);
    if (!link->error && !link_write(link, unlock->header, &(struct buffer){0}, 0, 0))
        return false;
    free(unlock);
    return true;
}

void batch_unlock(struct target *target, int type)
{
    struct unlock *unlock = allocate_or_die(sizeof *unlock, "an unlock");
    *unlock = (struct unlock){{.write = write_unlock},
                              {PACKET_UNLOCK, .id = target->card.id, .tag = type}};
    link_send(target->link, &unlock->outgoing);
}

bool rma_on_done(struct link *link, struct packet header, const void *body, size_t size)
{
    struct window *window = window_by_id(link->lane, header.id);
    bool known = window && header.source >= 0 && header.source < window->comm->local_size;
    struct target *target = known ? window->targets[header.source] : NULL;
    struct batch *batch = target && target->link == link ? oldest(target) : NULL;
    if (!batch || size != batch->fetched_size)
        link_reject(link, header);
    if (batch->ticket.word)
        ticket_return(link->lane, &batch->ticket);
    if (header.tag == OUTCOME_UNREACHABLE && batch->is_direct)
        neighbour_execute(batch);
    else
        batch_finish(batch, body, outcome_error(target, header.tag));
    return false;
}
