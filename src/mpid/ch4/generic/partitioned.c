/* Partitioned communication, as ordinary messages in two contexts of the device's own.
 *
 *   at init          setup ->            under the user's tag, so requests pair up in init order
 *   at each Pready   notice, payload ->  under the tag that the setup named, its "channel"
 *
 * The sender needs no answer, so ready partitions leave at once, unless they are so small that they
 * had better wait for the next, or for a poll. A round ends for the receiver when every one of the
 * sender's partitions has come. Since a channel keeps its order, a sender that is rounds ahead does
 * no harm. All state is under the lock of the communicator's lane. */
#include "partitioned.h"
#include "progress.h"
#include "receive.h"
#include "send.h"

enum { LEAST_SENT_AT_ONCE = 16 * KIB };

/* A run of the sender's partitions, on its way. */
struct piece {
    struct list node;
    struct partition_notice notice;
    MPIR_Request *announcement, *payload; /* NULL if complete */
    size_t position, size;                /* of what the receiver takes */
    char *staged; /* holds a payload that starts within one of the receiver's elements */
};

struct partitioned {
    struct task task;
    MPIR_Request *request; /* the user's; in flight, as a COMPOSITE, during a round */
    struct buffer buffer;
    int rank, tag, partitions;
    int error; /* once set, the channel is out of step and every round fails with this */

    struct partition_setup setup;
    MPIR_Request *setting_up; /* NULL if complete */
    struct list sibling;      /* a send, among its lane's */

    uint32_t announced;           /* the sender's partitions that this round has had notices for */
    struct partition_notice held; /* a send: ready, and not yet announced */
    struct list pieces;           /* oldest first */
    struct piece *expected;       /* a receive: the piece whose notice is awaited */
    size_t done[]; /* by partition. A send: 1 once ready. A receive: the bytes so far. */
};

static struct channels {
    uint64_t opened;
    struct list sends; /* valid once one has been opened */
} lane_channels[LANES];

static struct partitioned *partitioned_of(MPIR_Request *request)
{
    return transfer_of(request)->partitioned;
}

static size_t partition_size(size_t size, size_t partitions)
{
    return partitions ? size / partitions : 0;
}

/* How much of the `size` bytes from `position` lies below `end`. */
static size_t size_below(size_t end, size_t position, size_t size)
{
    return position < end ? smaller(size, end - position) : 0;
}

/* In a non-contiguous buffer, `position` must be the start of an element. */
static struct buffer slice(const struct buffer *buffer, size_t position, size_t size)
{
    const struct layout *layout = buffer->layout;
    ptrdiff_t offset =
        layout ? (ptrdiff_t)(position / layout->size) * layout->extent : (ptrdiff_t)position;
    return (struct buffer){address_at(buffer->base, offset), size, layout};
}

static void note(struct partitioned *own, int error)
{
    if (!own->error)
        own->error = error;
}

/* Frees an inner request if it is complete, and returns whether it is gone. A round reports its own
 * truncation, with the whole sizes. */
static bool retire(struct partitioned *own, MPIR_Request **inner)
{
    if (!*inner)
        return true;
    if (!MPIR_Request_is_complete(*inner))
        return false;
    if (MPIR_ERR_GET_CLASS((*inner)->status.MPI_ERROR) != MPI_ERR_TRUNCATE)
        note(own, (*inner)->status.MPI_ERROR);
    MPIR_Request_free_unsafe(*inner);
    *inner = NULL;
    return true;
}

static struct piece *piece_create(void)
{
    struct piece *piece = allocate_or_die(sizeof *piece, "a partition");
    *piece = (struct piece){0};
    return piece;
}

/* Credits the piece's bytes to the receiver's partitions. */
static void land(struct partitioned *own, const struct piece *piece)
{
    if (piece->staged)
        buffer_write(&own->buffer, piece->position, piece->staged, piece->size);
    size_t each = partition_size(own->buffer.size, (size_t)own->partitions);
    size_t end = piece->position + piece->size;
    for (size_t position = piece->position; each > 0 && position < end;) {
        size_t size = smaller(each - position % each, end - position);
        own->done[position / each] += size;
        position += size;
    }
}

/* Only from the front, so that a poll's cost does not grow with their number. None waits for the
 * user, so none holds up the rest for long. */
static bool retire_pieces(struct partitioned *own)
{
    bool moved = false;
    while (!list_is_empty(&own->pieces)) {
        struct piece *piece = CONTAINER_OF(own->pieces.next, struct piece, node);
        if (!retire(own, &piece->announcement) || !retire(own, &piece->payload))
            break;
        if (own->request->kind == MPIR_REQUEST_KIND__PART_RECV && !own->error)
            land(own, piece);
        list_pop(&own->pieces);
        free(piece->staged);
        free(piece);
        moved = true;
    }
    return moved;
}

static void end_round(struct partitioned *own, int error)
{
    list_remove(&own->task.node);
    own->request->status.MPI_ERROR = error;
    transfer_complete(transfer_of(own->request));
}

/* Sending */

static void send_to_peer(struct partitioned *own, uint32_t context, int tag, struct buffer buffer,
                         enum send_mode mode, MPIR_Request **inner)
{
    MPIR_Comm *comm = own->request->comm;
    struct envelope envelope = {comm->context_id | context, comm->rank, tag};
    if (!own->error)
        note(own, send_start(comm, own->rank, envelope, buffer, mode, inner));
}

static bool channel_is_taken(struct channels *channels, int32_t channel)
{
    LIST_EACH (node, &channels->sends)
        if (CONTAINER_OF(node, struct partitioned, sibling)->setup.channel == channel)
            return true;
    return false;
}

/* A channel is not used again until all others have been, since its last messages may outlast it.
 */
static void open_channel(struct partitioned *own)
{
    struct channels *channels = &lane_channels[request_lane(own->request)->index];
    uint64_t last = (uint64_t)MPIR_Process.attrs.tag_ub;
    if (channels->opened == 0)
        list_init(&channels->sends);
    int32_t channel;
    do
        channel = (int32_t)(channels->opened++ & last);
    while (channels->opened > last && channel_is_taken(channels, channel));
    own->setup = (struct partition_setup){own->buffer.size, (uint32_t)own->partitions, channel};
    list_append(&channels->sends, &own->sibling);
    send_to_peer(own, CONTEXT_PARTITION_SETUP, own->tag,
                 buffer_of_bytes(&own->setup, sizeof own->setup), 0, &own->setting_up);
}

static void send_held(struct partitioned *own)
{
    size_t each = partition_size(own->buffer.size, (size_t)own->partitions);
    struct partition_notice notice = own->held;
    own->held.count = 0; /* first, and `announced` last, since sending may poll */
    if (notice.count > 0 && own->rank != MPI_PROC_NULL) {
        struct piece *piece = piece_create();
        piece->notice = notice;
        send_to_peer(own, CONTEXT_PARTITION_DATA, own->setup.channel,
                     buffer_of_bytes(&piece->notice, sizeof piece->notice), SEND_MAY_WAIT,
                     &piece->announcement);
        send_to_peer(own, CONTEXT_PARTITION_DATA, own->setup.channel,
                     slice(&own->buffer, notice.first * each, notice.count * each), 0,
                     &piece->payload);
        list_append(&own->pieces, &piece->node);
    }
    own->announced += notice.count;
}

/* A send is a task only while it has work, so that the lane is quiet while the user computes. */
static bool advance_send(struct task *task)
{
    struct partitioned *own = CONTAINER_OF(task, struct partitioned, task);
    bool moved = own->held.count > 0;
    send_held(own);
    retire(own, &own->setting_up);
    moved |= retire_pieces(own);
    if (!list_is_empty(&own->pieces)) {
        lane_start_task(request_lane(own->request), task);
        return moved;
    }
    list_remove(&task->node);
    if (own->announced == (uint32_t)own->partitions)
        end_round(own, own->error);
    return moved;
}

static int make_ready(struct partitioned *own, int first, int count)
{
    for (int partition = first; partition < first + count; partition++)
        if (own->done[partition])
            return device_error(MPI_ERR_ARG,
                                "partition %d is already ready. Mark each partition once for "
                                "each MPI_Start.",
                                partition);
    for (int partition = first; partition < first + count; partition++)
        own->done[partition] = 1;
    if ((uint32_t)first != own->held.first + own->held.count)
        send_held(own);
    if (own->held.count == 0)
        own->held.first = (uint32_t)first;
    own->held.count += (uint32_t)count;
    size_t held = own->held.count * partition_size(own->buffer.size, (size_t)own->partitions);
    if (held >= LEAST_SENT_AT_ONCE || own->announced + own->held.count == (uint32_t)own->partitions)
        advance_send(&own->task);
    else
        lane_start_task(request_lane(own->request), &own->task);
    return MPI_SUCCESS;
}

int MPID_Pready_range(int first, int last, MPIR_Request *request)
{
    struct lane *lane = request_lane(request);
    lock_enter(&lane->lock);
    int error = make_ready(partitioned_of(request), first, last - first + 1);
    lock_leave(&lane->lock);
    progress_wake_threads();
    return error;
}

int MPID_Pready_list(int count, const int partitions[], MPIR_Request *request)
{
    int error = MPI_SUCCESS;
    for (int start = 0, end = 1; start < count && !error; start = end++) {
        while (end < count && partitions[end] == partitions[end - 1] + 1)
            end++;
        error = MPID_Pready_range(partitions[start], partitions[end - 1], request);
    }
    return error;
}

/* Receiving */

static void receive_from_peer(struct partitioned *own, uint32_t context, int tag,
                              struct buffer buffer, MPIR_Request **inner)
{
    MPIR_Comm *comm = own->request->comm;
    struct envelope wanted = {comm->recvcontext_id | context, own->rank, tag};
    note(own, receive_start(comm, wanted, buffer, NULL, inner));
}

static void receive_piece(struct partitioned *own, struct piece *piece)
{
    struct partition_notice notice = piece->notice;
    uint32_t partitions = own->setup.partitions;
    if (notice.count > partitions - own->announced || notice.first > partitions - notice.count)
        link_reject(NULL, (struct packet){.kind = PACKET_EAGER});
    own->announced += notice.count;

    size_t each = partition_size(own->setup.size, partitions);
    piece->position = notice.first * each;
    piece->size = size_below(own->buffer.size, piece->position, notice.count * each);
    const struct layout *layout = own->buffer.layout;
    if (layout && piece->size > 0 && piece->position % layout->size != 0)
        piece->staged = allocate_or_die(piece->size, "a partition");
    struct buffer to = piece->staged ? buffer_of_bytes(piece->staged, piece->size)
                                     : slice(&own->buffer, piece->position, piece->size);
    receive_from_peer(own, CONTEXT_PARTITION_DATA, own->setup.channel, to, &piece->payload);
}

static bool awaits_notice(const struct partitioned *own)
{
    return own->expected || (!own->error && own->announced < own->setup.partitions);
}

/* Returns false if the next notice has not come. */
static bool take_notice(struct partitioned *own)
{
    if (!own->expected) {
        own->expected = piece_create();
        receive_from_peer(own, CONTEXT_PARTITION_DATA, own->setup.channel,
                          buffer_of_bytes(&own->expected->notice, sizeof own->expected->notice),
                          &own->expected->announcement);
    }
    struct piece *piece = own->expected;
    if (!retire(own, &piece->announcement))
        return false;
    own->expected = NULL;
    if (!own->error)
        receive_piece(own, piece);
    list_append(&own->pieces, &piece->node);
    return true;
}

static int describe_round(struct partitioned *own)
{
    struct packet header = {.source = own->rank, .tag = own->tag};
    size_t size = own->setup.size;
    status_describe(&own->request->status, header, smaller(size, own->buffer.size));
    if (own->error || size <= own->buffer.size)
        return own->error;
    return device_error(MPI_ERR_TRUNCATE,
                        "Message truncated: the partitions from rank %d with tag %d have %zu "
                        "bytes, and the receive buffer holds %zu. Make the two totals agree.",
                        own->rank, own->tag, size, own->buffer.size);
}

static bool advance_receive(struct task *task)
{
    struct partitioned *own = CONTAINER_OF(task, struct partitioned, task);
    if (!retire(own, &own->setting_up))
        return false;
    bool moved = retire_pieces(own);
    while (awaits_notice(own) && take_notice(own)) {
        retire_pieces(own);
        moved = true;
    }
    if (awaits_notice(own) || !list_is_empty(&own->pieces))
        return moved;
    end_round(own, describe_round(own));
    return true;
}

/* A partition that the sender's data does not fill arrives with the end of the round. */
static bool has_arrived(MPIR_Request *request, int partition, int *error)
{
    struct lane *lane = request_lane(request);
    lock_enter(&lane->lock);
    const struct partitioned *own = partitioned_of(request);
    size_t each = partition_size(own->buffer.size, (size_t)own->partitions);
    bool full = each > 0 && own->done[partition] == each;
    bool over = !request->dev_in_flight;
    *error = over && !full ? own->error : MPI_SUCCESS;
    lock_leave(&lane->lock);
    return full || over;
}

int MPID_Parrived(MPIR_Request *request, int partition, int *arrived)
{
    sends_release_held();
    int error;
    *arrived = has_arrived(request, partition, &error);
    if (*arrived)
        return error;
    struct waiter waiter = waiter_for_anything();
    error = progress_test(&waiter);
    if (!error)
        *arrived = has_arrived(request, partition, &error);
    return error;
}

/* The life of a request */

static int create(MPIR_Request_kind_t kind, struct partitioned call, MPIR_Comm *comm,
                  MPIR_Request **request)
{
    if (comm->threadcomm)
        return MPIDI_unsupported("partitioned communication on a thread communicator");
    if (call.partitions < 0)
        return device_error(MPI_ERR_ARG, "%d is not a number of partitions. Pass 1 or more.",
                            call.partitions);
    struct partitioned *own = calloc(1, sizeof *own + (size_t)call.partitions * sizeof *own->done);
    if (!own)
        return out_of_memory("partitions");
    int error = request_create_inactive(kind, comm, request);
    if (error) {
        free(own);
        return error;
    }
    bool sends = kind == MPIR_REQUEST_KIND__PART_SEND;
    *own = call;
    own->request = *request;
    own->task.advance = sends ? advance_send : advance_receive;
    list_init(&own->task.node);
    list_init(&own->sibling);
    list_init(&own->pieces);
    buffer_hold(&own->buffer);
    transfer_of(*request)->partitioned = own;
    (*request)->u.part.partitions = own->partitions;
    MPIR_Part_request_inactivate(*request);
    if (own->rank == MPI_PROC_NULL) {
        own->tag = MPI_ANY_TAG; /* for the status */
        return MPI_SUCCESS;
    }

    struct lane *lane = request_lane(*request);
    lock_enter(&lane->lock);
    if (sends)
        open_channel(own);
    else
        receive_from_peer(own, CONTEXT_PARTITION_SETUP, own->tag,
                          buffer_of_bytes(&own->setup, sizeof own->setup), &own->setting_up);
    error = own->error;
    if (error)
        MPIR_Request_free_unsafe(*request);
    lock_leave(&lane->lock);
    return error;
}

int MPID_Psend_init(const void *buf, int partitions, MPI_Aint count, MPI_Datatype type, int rank,
                    int tag, MPIR_Comm *comm, MPIR_Info *info, MPIR_Request **request)
{
    (void)info;
    struct partitioned call = {.rank = rank, .tag = tag, .partitions = partitions};
    int error = buffer_describe(&call.buffer, buf, partitions * count, type);
    return error ? error : create(MPIR_REQUEST_KIND__PART_SEND, call, comm, request);
}

int MPID_Precv_init(void *buf, int partitions, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                    MPIR_Comm *comm, MPIR_Info *info, MPIR_Request **request)
{
    (void)info;
    struct partitioned call = {.rank = rank, .tag = tag, .partitions = partitions};
    int error = buffer_describe(&call.buffer, buf, partitions * count, type);
    return error ? error : create(MPIR_REQUEST_KIND__PART_RECV, call, comm, request);
}

void partitioned_start(MPIR_Request *request)
{
    struct lane *lane = request_lane(request);
    lock_enter(&lane->lock);
    struct partitioned *own = partitioned_of(request);
    memset(own->done, 0, (size_t)own->partitions * sizeof *own->done);
    own->announced = 0;
    MPIR_Status_set_empty(&request->status);
    MPIR_cc_set(&request->cc, 1);
    transfer_begin(request, COMPOSITE, (struct buffer){0}, comm_peer(request->comm, own->rank))
        ->partitioned = own;
    MPIR_Part_request_activate(request);
    lane_start_task(lane, &own->task);
    own->task.advance(&own->task);
    lock_leave(&lane->lock);
}

/* A setup that is still on its way must go on, or later requests would pair up wrongly. It becomes
 * an orphan, with its bytes in the part of its request that only other kinds use. */
static void abandon_setup(MPIR_Request *inner, const struct partition_setup *setup)
{
    static_assert(sizeof *setup <= sizeof inner->u, "the setup needs another place");
    transfer_of(inner)->buffer.base = memcpy(&inner->u, setup, sizeof *setup);
    /* A receive keeps its context from being used again. A predefined communicator's never is, and
     * MPI_Finalize expects no reference to one. */
    if (inner->kind == MPIR_REQUEST_KIND__RECV && HANDLE_IS_BUILTIN(inner->comm->handle)) {
        MPIR_Comm_release(inner->comm);
        inner->comm = NULL;
    }
    MPIR_Request_free_unsafe(inner);
}

/* The host calls this with the lane locked, and never during a round: a request that is freed in
 * one is an orphan until it ends. */
void MPID_Part_request_free_hook(MPIR_Request *request)
{
    struct partitioned *own = partitioned_of(request);
    if (!retire(own, &own->setting_up))
        abandon_setup(own->setting_up, &own->setup);
    list_remove(&own->sibling);
    buffer_release(&own->buffer);
    free(own);
}
