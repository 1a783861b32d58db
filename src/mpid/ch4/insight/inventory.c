/* Walks the request pools and the matchers. All of it is slow, and done only when asked for. */
#include "inventory.h"
#include "generic/message.h"
#include "progress.h"

enum { HOST_BITS_MASK = (1 << HOST_CONTEXT_BITS) - 1, MOST_FETCHES = 4 * MOST_LISTED };

/* Communicators */

static MPIR_Comm *comm_among(MPIR_Comm *comms, int count, uint32_t context)
{
    for (MPIR_Comm *comm = comms; comm < comms + count; comm++)
        if (comm_of(comm)->lane && comm->recvcontext_id == context)
            return comm;
    return NULL;
}

/* The host's pool is never freed while MPI runs, and a communicator not in use has no lane. */
static MPIR_Comm *comm_by_context(uint32_t context)
{
    const MPIR_Object_alloc_t *pool = &MPIR_Comm_mem;
    MPIR_Comm *comm = comm_among(MPIR_Comm_builtin, MPIR_COMM_N_BUILTIN, context);
    if (!comm)
        comm = comm_among(pool->direct, pool->direct_size, context);
    for (int block = 0; !comm && block < pool->indirect_size; block++)
        comm = comm_among(pool->indirect[block], HANDLE_NUM_INDICES, context);
    return comm;
}

/* The host's collectives run on parts of the program's communicator, which share this prefix. */
static uint32_t user_context(uint32_t context)
{
    return context & HOST_BITS_MASK & ~((1U << MPIR_CONTEXT_PREFIX_SHIFT) - 1);
}

static void name_communicator(struct item *item)
{
    const MPIR_Comm *comm = comm_by_context(item->context);
    if (comm && comm->name[0])
        snprintf(item->communicator, sizeof item->communicator, "%.*s", BOARD_NAME - 1, comm->name);
    else if (comm)
        snprintf(item->communicator, sizeof item->communicator, "communicator %u of %d ranks",
                 item->context >> MPIR_CONTEXT_PREFIX_SHIFT, comm->local_size);
    else
        snprintf(item->communicator, sizeof item->communicator, "a freed or future communicator");
}

/* Items, as yet without their communicators' names */

static enum item_purpose purpose_of(uint32_t context)
{
    uint32_t device_bits = context & ~HOST_BITS_MASK;
    if (device_bits == CONTEXT_PARTITION_SETUP || device_bits == CONTEXT_PARTITION_DATA)
        return PURPOSE_PARTITIONED;
    if (device_bits == CONTEXT_EPOCH)
        return PURPOSE_EPOCH;
    return device_bits || context & MPIR_CONTEXT_COLL_OFFSET ? PURPOSE_COLLECTIVE : PURPOSE_USER;
}

static struct item item_of(enum item_kind kind, int peer, struct envelope envelope, size_t bytes)
{
    bool is_ours = peer != NO_PEER && !peer_is_foreign(peer);
    int stranger = peer == NO_PEER ? ITEM_ANY : ITEM_OTHER_JOB;
    return (struct item){.kind = kind,
                         .purpose = purpose_of(envelope.context),
                         .peer_is_neighbour = is_ours && peer_is_neighbour(peer),
                         .peer = is_ours ? peer : stranger,
                         .tag = envelope.tag == MPI_ANY_TAG ? ITEM_ANY : envelope.tag,
                         .context = user_context(envelope.context),
                         .count = 1,
                         .bytes = bytes};
}

static struct item item_of_transfer(struct transfer *transfer)
{
    const MPIR_Request *request = request_of(transfer);
    bool is_matched = transfer->stage == SEND_MOVING || transfer->stage >= RECEIVE_FILLING;
    struct envelope envelope = transfer->envelope;
    if (transfer->stage == RECEIVE_POSTED)
        envelope = transfer->entry.key;
    else if (transfer->stage == COMPOSITE)
        envelope = (struct envelope){request->comm->recvcontext_id, .tag = request->status.MPI_TAG};
    struct item item = item_of(transfer_is_send(transfer) ? ITEM_SEND : ITEM_RECEIVE,
                               transfer->peer, envelope, transfer->buffer.size);
    item.is_matched = is_matched;
    if (request->comm) /* an intercommunicator sends in the other group's context */
        item.context = user_context(request->comm->recvcontext_id);
    return item;
}

static struct item item_of_message(const struct message *message)
{
    const struct arrival *arrival = &message->arrival;
    struct envelope envelope = packet_envelope(arrival->header);
    int peer = arrival->link ? arrival->link->peer : NO_PEER;
    MPIR_Comm *comm =
        arrival->link ? NULL : comm_by_context(envelope.context & ~MPIR_CONTEXT_COLL_OFFSET);
    if (comm && envelope.source < comm_of(comm)->remote.size)
        peer = comm_peer(comm, envelope.source);
    return item_of(ITEM_MESSAGE, peer, envelope, arrival->offer.size);
}

/* Walks */

struct walk {
    void (*visit)(const struct item *item, void *context);
    void *context;
};

static void visit_transfer(struct transfer *transfer, void *context)
{
    const struct walk *walk = context;
    if (transfer->stage == COMPOSITE)
        return;
    struct item item = item_of_transfer(transfer);
    walk->visit(&item, walk->context);
}

static void visit_messages(struct lane *lane, const struct walk *walk)
{
    LIST_EACH (node, &lane->matcher.arrivals) {
        const struct message *message = CONTAINER_OF(node, struct message, match.arrivals);
        struct item item = item_of_message(message);
        if (message->arrival.header.context != CONTEXT_ALARM)
            walk->visit(&item, walk->context);
    }
}

/* Visits the transfers in flight, and the unmatched messages. */
static void visit_items(void (*visit)(const struct item *, void *), void *context)
{
    struct walk walk = {visit, context};
    for (unsigned rest = active_lanes; rest; rest &= rest - 1) {
        struct lane *lane = &lanes[__builtin_ctz(rest)];
        lock_enter(&lane->lock);
        transfers_visit(lane, visit_transfer, &walk);
        visit_messages(lane, &walk);
        lock_leave(&lane->lock);
    }
}

bool inventory_is_in_use(void)
{
    bool in_use = false;
    for (unsigned rest = active_lanes; rest && !in_use; rest &= rest - 1) {
        struct lane *lane = &lanes[__builtin_ctz(rest)];
        if (!lock_try_enter(&lane->lock))
            return true;
        in_use = lane->polling;
        lock_leave(&lane->lock);
    }
    return in_use;
}

static void fetch_for(struct transfer *transfer, void *unused)
{
    (void)unused;
    if (transfer->stage == RECEIVE_IN_PROVIDER)
        netmod->matching->probe(transfer->envelope.context);
}

bool inventory_fetch_from_provider(void)
{
    if (!netmod || !netmod->matching)
        return false;
    MPIR_Comm *world = MPIR_Process.comm_world;
    lock_enter(&lanes[0].lock);
    for (int fetches = 0; fetches < MOST_FETCHES; fetches++) {
        if (world && comm_of(world)->uses_tagged)
            netmod->matching->probe(world->recvcontext_id);
        transfers_visit(&lanes[0], fetch_for, NULL);
        lane_poll(&lanes[0], true);
    }
    lock_leave(&lanes[0].lock);
    return true;
}

/* Lists */

static bool are_alike(const struct item *a, const struct item *b)
{
    return a->kind == b->kind && a->purpose == b->purpose && a->is_matched == b->is_matched &&
           a->peer == b->peer && a->context == b->context &&
           (a->tag == b->tag || a->purpose != PURPOSE_USER);
}

static void add_to_list(const struct item *item, void *context)
{
    struct item_list **lists = context;
    struct item_list *list = lists[item->kind == ITEM_MESSAGE];
    list->total++;
    for (struct item *listed = list->items; listed < list->items + list->length; listed++) {
        if (are_alike(listed, item)) {
            listed->count++;
            listed->bytes += item->bytes;
            return;
        }
    }
    if (list->length < MOST_LISTED) {
        list->items[list->length] = *item;
        name_communicator(&list->items[list->length++]);
    }
}

void inventory_list(struct item_list *pending, struct item_list *unmatched)
{
    *pending = *unmatched = (struct item_list){0};
    visit_items(add_to_list, (struct item_list *[]){pending, unmatched});
}

/* Waits */

/* Looks for the step that a collective or a partitioned request is held up at. An epoch's signal
 * is never one, though MPI_Win_test may have left its receive posted. */
static void take_if_step(const struct item *item, void *context)
{
    struct item *awaited = context;
    bool is_step = item->purpose == PURPOSE_COLLECTIVE || item->purpose == PURPOSE_PARTITIONED;
    if (awaited->kind == ITEM_TARGET && item->kind != ITEM_MESSAGE && is_step &&
        item->context == awaited->context &&
        (awaited->peer == ITEM_ANY || awaited->peer == item->peer))
        *awaited = *item;
}

static struct item awaited_on(const MPIR_Comm *comm, int peer)
{
    struct item awaited =
        item_of(ITEM_TARGET, peer, (struct envelope){.context = comm->recvcontext_id}, 0);
    visit_items(take_if_step, &awaited);
    return awaited.kind == ITEM_TARGET && peer == NO_PEER ? (struct item){0} : awaited;
}

static struct item awaited_by_request(MPIR_Request *request)
{
    struct lane *lane = request_lane(request);
    struct item awaited = {0};
    lock_enter(&lane->lock);
    if (request->dev_in_flight && transfer_of(request)->stage != COMPOSITE)
        awaited = item_of_transfer(transfer_of(request));
    lock_leave(&lane->lock);
    return awaited.kind || !request->comm ? awaited : awaited_on(request->comm, NO_PEER);
}

/* A wait for any of several operations has one peer to name only if they all have. */
static struct item awaited_among(const struct item_list *pending)
{
    uint64_t with_that_peer = 0;
    for (size_t i = 0; i < pending->length; i++)
        if (pending->items[i].peer == pending->items[0].peer)
            with_that_peer += pending->items[i].count;
    return with_that_peer == pending->total ? pending->items[0] : (struct item){0};
}

static struct item awaited_by(const struct waiter *waiter, const struct item_list *pending)
{
    switch (waiter->subject_kind) {
    case SUBJECT_REQUEST:
        return awaited_by_request(waiter->subject);
    case SUBJECT_COMM:
        return awaited_on(waiter->subject, waiter->peer);
    case SUBJECT_ENVELOPE:
        return item_of(ITEM_PROBE, waiter->peer, *(struct envelope *)waiter->subject, 0);
    case SUBJECT_PENDING:
        return awaited_among(pending);
    default:
        return (struct item){0};
    }
}

/* A wrong tag is the likeliest slip, so such a message displaces any other. */
static void take_if_near(const struct item *message, void *context)
{
    struct wait *wait = context;
    const struct item *wanted = &wait->missed;
    if (message->kind != ITEM_MESSAGE || message->purpose != PURPOSE_USER)
        return;
    bool other_tag = wanted->tag != ITEM_ANY && wanted->tag != message->tag;
    bool other_peer = wanted->peer != ITEM_ANY && wanted->peer != message->peer;
    if (other_tag + other_peer + (wanted->context != message->context) == 1 &&
        (!wait->queued.kind || (other_tag && wait->queued.tag == wanted->tag)))
        wait->queued = *message;
}

static void find_near_miss(const struct item *wanted, struct wait *wait)
{
    if (wait->queued.kind || (wanted->kind != ITEM_RECEIVE && wanted->kind != ITEM_PROBE) ||
        wanted->purpose != PURPOSE_USER || wanted->is_matched)
        return;
    wait->missed = *wanted;
    visit_items(take_if_near, wait);
    if (wait->queued.kind)
        name_communicator(&wait->queued);
}

void inventory_describe_wait(const struct waiter *waiter, const struct item_list *pending,
                             struct wait *wait)
{
    wait->awaited = awaited_by(waiter, pending);
    if (wait->awaited.kind)
        name_communicator(&wait->awaited);
    find_near_miss(&wait->awaited, wait);
    for (size_t i = 0; waiter->subject_kind == SUBJECT_PENDING && i < pending->length; i++)
        find_near_miss(&pending->items[i], wait);
}
