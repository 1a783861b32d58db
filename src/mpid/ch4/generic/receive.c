/* Receives: pairs each with a message, whichever comes first, and delivers what came with it. */
#include "receive.h"
#include "comm.h"
#include "rendezvous.h"

static_assert(MATCH_ANY_SOURCE == MPI_ANY_SOURCE && MATCH_ANY_TAG == MPI_ANY_TAG, "match.h");

static COLD int truncation(struct packet header, size_t size, size_t room)
{
    return device_error(MPI_ERR_TRUNCATE,
                        "Message truncated: %zu bytes came from rank %d with tag %d, and the "
                        "receive buffer holds %zu. Pass a larger count, or probe for the size.",
                        size, header.source, header.tag, room);
}

static int check_whole_elements(struct packet header, size_t size, const MPIR_Datatype *type)
{
    if (type->builtin_element_size <= 0 || !HANDLE_IS_BUILTIN(type->basic_type) ||
        size % (size_t)type->builtin_element_size == 0)
        return MPI_SUCCESS;
    return device_error(MPI_ERR_TYPE,
                        "the %zu bytes from rank %d with tag %d end within one of the receive's "
                        "%d-byte elements. Make the two datatypes' signatures agree.",
                        size, header.source, header.tag, (int)type->builtin_element_size);
}

/* Sets the status, and how much of the message the receive takes. */
static ALWAYS_INLINE void describe(struct transfer *receive, struct packet header, size_t size)
{
    MPI_Status *status = &request_of(receive)->status;
    receive->size = smaller(size, receive->buffer.size);
    status_describe(status, header, receive->size);
    if (unlikely(size > receive->size))
        status->MPI_ERROR = truncation(header, size, receive->size);
    else if (unlikely(receive->buffer.layout) && size < receive->buffer.size)
        status->MPI_ERROR = check_whole_elements(header, size, receive->buffer.layout->type);
}

static void store_what_fits(struct transfer *receive, size_t position, const void *bytes,
                            size_t size)
{
    /* A provider may have put the payload in its place already. */
    if (position < receive->size && (bytes != receive->buffer.base || receive->buffer.layout))
        receive_store(receive, position, bytes, smaller(size, receive->size - position));
}

static COLD struct link *link_by_rank(struct transfer *receive, struct packet header)
{
    MPIR_Request *request = request_of(receive);
    if (header.source >= request->comm->remote_size)
        link_reject(NULL, header);
    struct link *link;
    int error = lane_link(request_lane(request), comm_peer(request->comm, header.source), &link);
    if (error)
        device_fatal(error);
    return link;
}

/* The message is taken, and `size` bytes of its payload are here. Returns whether that was all. */
static bool deliver(struct transfer *receive, struct arrival *arrival, const void *payload,
                    size_t size)
{
    if (!arrival->link)
        arrival->link = link_by_rank(receive, arrival->header);
    struct link *link = receive->link = arrival->link;
    receive->peer = link->peer;
    receive->envelope = packet_envelope(arrival->header);
    if (arrival->header.kind == PACKET_SYNC)
        link_send_control(link, (struct packet){PACKET_FINISHED, .id = arrival->offer.send}, NULL,
                          0);
    describe(receive, arrival->header, arrival->offer.size);
    arrival_repay(arrival);
    if (size < arrival->offer.size && link->error) {
        request_of(receive)->status.MPI_ERROR = link->error;
        transfer_complete(receive);
        return true;
    }
    if (arrival->header.kind == PACKET_OFFER) {
        rendezvous_accept(receive, arrival);
        return false;
    }
    store_what_fits(receive, 0, payload, size);
    if (size == arrival->offer.size) {
        transfer_complete(receive);
        return true;
    }
    receive->stage = RECEIVE_FILLING;
    link->filling = (struct filling){receive, NULL, size, arrival->offer.size};
    return false;
}

static void deliver_kept(struct transfer *receive, struct message *message)
{
    deliver(receive, &message->arrival, message->payload, message->arrived);
    free(message);
}

static ALWAYS_INLINE void unpost(struct lane *lane, struct transfer *receive)
{
    match_remove_receive(&lane->matcher, &receive->entry);
    if (unlikely(receive->netmod))
        netmod->matching->withdraw(receive);
}

void receive_unpost(struct lane *lane, struct transfer *receive)
{
    unpost(lane, receive);
}

static NOINLINE bool receive_any_message(struct link *link, struct packet header, const void *body,
                                         size_t size)
{
    struct lane *lane = link ? link->lane : &lanes[0];
    struct arrival arrival = arrival_decode(link, header, body, &size);
    struct match_entry *entry = match_find_receive(&lane->matcher, packet_envelope(header));
    if (!entry) {
        message_keep(lane, &arrival, body, size);
        return true;
    }
    if (!arrival_take(&arrival)) {
        arrival_repay(&arrival);
        return true;
    }
    struct transfer *receive = CONTAINER_OF(entry, struct transfer, entry);
    unpost(lane, receive);
    return !deliver(receive, &arrival, body, size) || match_has_receives(&lane->matcher);
}

bool receive_message(struct link *link, struct packet header, const void *body, size_t size)
{
    /* The short path: a whole message for a receive that is waiting. */
    struct match_entry *entry = NULL;
    if (likely(header.kind == PACKET_EAGER && link))
        entry = match_find_receive(&link->lane->matcher, packet_envelope(header));
    if (!entry)
        return receive_any_message(link, header, body, size);
    struct transfer *receive = CONTAINER_OF(entry, struct transfer, entry);
    unpost(link->lane, receive);
    describe(receive, header, size);
    receive_store(receive, 0, body, receive->size);
    transfer_complete(receive);
    link_repay(link, size);
    return match_has_receives(&link->lane->matcher);
}

bool receive_part(struct link *link, struct packet header, const void *body, size_t size)
{
    struct filling *filling = &link->filling;
    size_t position = filling->position;
    if (size == 0 || size > filling->size - position)
        link_reject(link, header);
    filling->position += size;
    if (filling->message) {
        copy_bytes(filling->message->payload + position, body, size);
        filling->message->arrived += size;
        return true;
    }
    store_what_fits(filling->receive, position, body, size);
    if (filling->position < filling->size)
        return true;
    transfer_complete(filling->receive);
    return match_has_receives(&link->lane->matcher);
}

void receive_matched(struct transfer *receive, struct link *link, struct packet header,
                     const void *body, size_t size)
{
    if (header.kind == PACKET_SPLIT)
        link_reject(link, header);
    struct arrival arrival = arrival_decode(link, header, body, &size);
    deliver(receive, &arrival, body, size);
}

/* Returns whether the receive needs no place in our own matcher. */
static NOINLINE bool post_elsewhere(MPIR_Comm *comm, struct transfer *receive,
                                    struct envelope wanted)
{
    struct link *link = NULL;
    int error = MPI_SUCCESS;
    if (receive->peer != NO_PEER)
        error = lane_link(comm_of(comm)->lane, receive->peer, &link);
    if (error || (link && link->error)) {
        request_of(receive)->status.MPI_ERROR = error ? error : link->error;
        transfer_complete(receive);
        return true;
    }
    if (!comm_of(comm)->uses_tagged || wanted.context >> HOST_CONTEXT_BITS ||
        (link && !link->tagged) || !netmod->matching->post(link, receive, wanted))
        return false;
    receive->stage = RECEIVE_IN_PROVIDER;
    receive->envelope = wanted;
    return true;
}

static ALWAYS_INLINE int start(MPIR_Comm *comm, struct envelope wanted, struct buffer buffer,
                               const struct fold *fold, MPIR_Request **request)
{
    struct lane *lane = comm_of(comm)->lane;
    *request = request_create(lane, MPIR_REQUEST_KIND__RECV, comm);
    if (!*request)
        return request_shortage();
    struct transfer *receive =
        transfer_begin(*request, RECEIVE_POSTED, buffer, comm_peer(comm, wanted.source));
    receive->fold = fold;
    struct message *message =
        match_has_messages(&lane->matcher) ? message_take(lane, wanted) : NULL;
    if (message)
        deliver_kept(receive, message);
    else if (likely(!comm_of(comm)->uses_tagged && !lane->has_lost_peers) ||
             !post_elsewhere(comm, receive, wanted))
        match_add_receive(&lane->matcher, &receive->entry, wanted);
    return MPI_SUCCESS;
}

int receive_start(MPIR_Comm *comm, struct envelope wanted, struct buffer buffer,
                  const struct fold *fold, MPIR_Request **request)
{
    return start(comm, wanted, buffer, fold, request);
}

int MPID_Irecv(void *buf, MPI_Aint count, MPI_Datatype type, int rank, int tag, MPIR_Comm *comm,
               int attr, MPIR_Request **request)
{
    if (rank == MPI_PROC_NULL) {
        *request = MPIR_Request_create_null_recv();
        return MPI_SUCCESS;
    }
    struct buffer buffer;
    int error = buffer_describe(&buffer, buf, count, type);
    if (error)
        return error;
    struct lane *lane = comm_of(comm)->lane;
    lock_enter(&lane->lock);
    error = start(comm, comm_wanted(comm, rank, tag, attr), buffer, NULL, request);
    lock_leave(&lane->lock);
    return error;
}

/* A matched probe's request holds its message where a transfer would be; see probe.c. */
int MPID_Imrecv(void *buf, MPI_Aint count, MPI_Datatype type, MPIR_Request *probed,
                MPIR_Request **request)
{
    struct buffer buffer;
    int error = buffer_describe(&buffer, buf, count, type);
    if (error)
        return error;
    struct lane *lane = request_lane(probed);
    struct message *message = *(struct message **)&probed->dev;
    lock_enter(&lane->lock);
    probed->kind = MPIR_REQUEST_KIND__RECV;
    deliver_kept(transfer_begin(probed, RECEIVE_FILLING, buffer, NO_PEER), message);
    lock_leave(&lane->lock);
    *request = probed;
    return MPI_SUCCESS;
}
