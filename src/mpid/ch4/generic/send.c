/* Sends. A message that is small enough, and has credit, goes at once; any other is offered.
 *
 *   eager        EAGER ->   or   SPLIT, PART, PART, ... ->
 *   synchronous  SYNC ->  <- FINISHED
 *   offered      OFFER ->  and then rendezvous.c */
#include "send.h"
#include "comm.h"
#include "progress.h"
#include "settings.h"
#include "shm/shm.h"

#include <sched.h>

enum {
    /* A burst's first sends go at once, so that a lone message is never late. Later small ones, and
     * offers, are held, since on a network each packet costs a system call or a doorbell. */
    BURST_SENT_AT_ONCE = 4,
    HELD_SIZE_LIMIT = 8 * KIB,
    HELD_OVERHEAD = 256, /* counted for each held send, which bounds their number */
};

atomic_bool sends_are_held;

static bool is_tagged(const struct transfer *send)
{
    return send->link->tagged && send->envelope.context >> HOST_CONTEXT_BITS == 0;
}

struct offer send_offer(struct transfer *send)
{
    return (struct offer){.size = send->buffer.size,
                          .ticket = send->ticket.name,
                          .send = transfer_id(send),
                          .serial = send->ticket.serial};
}

void send_complete(struct transfer *send)
{
    if (send->ticket.word)
        ticket_return(send->link->lane, &send->ticket);
    transfer_complete(send);
}

/* Writes a PACKET_SYNC or a PACKET_OFFER. */
static bool write_offer(struct link *link, struct transfer *send, enum packet_kind kind)
{
    struct {
        struct offer offer;
        struct place place;
    } trailer = {send_offer(send), {.reachable = !send->buffer.layout}};
    if (kind == PACKET_OFFER && link->local)
        trailer.place = shm_place_of(&send->buffer);
    size_t payload = kind == PACKET_SYNC ? send->buffer.size : 0;
    size_t size = payload + (kind == PACKET_SYNC ? sizeof trailer.offer : sizeof trailer);
    char matched_body[MATCHED_BODY_LIMIT];
    char *body = is_tagged(send) ? matched_body : link->transport->reserve(link, size);
    if (!body)
        return false;
    memcpy(body + payload, &trailer, size - payload);
    link_fill(link, body, &send->buffer, 0, payload);
    struct packet header = message_header(kind, send->envelope);
    if (is_tagged(send))
        return netmod->matching->send_packet(link, header, body, size);
    link->transport->commit(link, header, size);
    return true;
}

/* For a send that the receiver must answer, and that can be recalled until then. */
static bool write_question(struct link *link, struct transfer *send, enum packet_kind kind)
{
    int error = link->local ? ticket_borrow(link->lane, &send->ticket) : MPI_SUCCESS;
    if (error)
        device_fatal(error);
    if (!link->local)
        send->ticket.serial = ++link->serial;
    if (write_offer(link, send, kind)) {
        send->stage = SEND_UNMATCHED;
        if (kind == PACKET_OFFER)
            link_tally_offer(&link->sent, send->buffer.size);
        return true;
    }
    if (link->local)
        ticket_return_unused(link->lane, &send->ticket);
    return false;
}

static bool write_parts(struct link *link, struct transfer *send)
{
    size_t part = link_part_size(link, &send->buffer);
    while (send->next < send->end) {
        size_t size = smaller(part, send->end - send->next);
        if (!link_write(link, (struct packet){.kind = PACKET_PART}, &send->buffer, send->next,
                        size))
            return false;
        send->next += size;
    }
    link_finish_send(link, send);
    return true;
}

/* Returns false if nothing was written. */
static bool start_eager(struct link *link, struct transfer *send)
{
    size_t size = send->buffer.size;
    struct packet header = message_header(PACKET_EAGER, send->envelope);
    if (send->mode & SEND_SYNCHRONOUS)
        return write_question(link, send, PACKET_SYNC);
    if (is_tagged(send)) {
        enum post_result result = netmod->matching->send_eager(link, header, send);
        send->stage = result == POST_RETRY ? SEND_QUEUED : SEND_MOVING;
        if (result == POST_DONE)
            transfer_complete(send);
        return result != POST_RETRY;
    }
    size_t part =
        send->mode & SEND_UNHURRIED ? link->packet_limit : link_part_size(link, &send->buffer);
    size_t first = smaller(size, part);
    if (first < size) {
        header.kind = PACKET_SPLIT;
        header.rest = (uint16_t)(size - first);
    }
    if (!link_write(link, header, &send->buffer, 0, first))
        return false;
    if (first < size) {
        send->stage = SEND_SPLITTING;
        send->next = first;
        send->end = size;
        return true;
    }
    send->stage = SEND_MOVING;
    link_finish_send(link, send);
    return true;
}

/* A synchronous message goes in one piece. On a node, an offer's round trip soon costs less than
 * copying in and out one after the other. */
static size_t eager_limit(const struct link *link, const struct transfer *send)
{
    size_t limit = (size_t)settings.eager_limit;
    if (!(send->mode & SEND_SYNCHRONOUS))
        return is_tagged(send) ? smaller(limit, link->packet_limit) : limit;
    size_t body = is_tagged(send) ? MATCHED_BODY_LIMIT : link->packet_limit;
    return smaller(smaller(limit, 4 * link->least_part), body - sizeof(struct offer));
}

static bool write_message(struct link *link, struct outgoing *outgoing)
{
    struct transfer *send = CONTAINER_OF(outgoing, struct transfer, outgoing);
    if (send->stage == SEND_QUEUED) {
        size_t size = send->buffer.size;
        ptrdiff_t cost = (ptrdiff_t)link_cost(link, size);
        if (size > eager_limit(link, send) || !link_can_pay(link, size))
            return write_question(link, send, PACKET_OFFER);
        if (!start_eager(link, send))
            return false;
        link->credit -= cost;
    }
    return send->stage != SEND_SPLITTING || write_parts(link, send);
}

/* Counts a send, and returns how many the link has had since the lane last polled. */
static uint32_t count_in_burst(struct link *link)
{
    if (link->burst_poll != link->lane->polls) {
        link->burst_poll = link->lane->polls;
        link->burst = 0;
    }
    return ++link->burst;
}

static bool should_hold(struct link *link, const struct transfer *send)
{
    size_t size = send->buffer.size > (size_t)settings.eager_limit ? 0 : send->buffer.size;
    if (link->local || link->tagged || size > HELD_SIZE_LIMIT)
        return false;
    link->held_bytes += size + HELD_OVERHEAD;
    return count_in_burst(link) > BURST_SENT_AT_ONCE && link->held_bytes < link->packet_limit;
}

NOINLINE void sends_drain_held(void)
{
    struct lane *lane = &lanes[0];
    lock_enter(&lane->lock);
    atomic_store_explicit(&sends_are_held, false, memory_order_relaxed);
    if (!lane->polling)
        links_drain(lane);
    lane->polls++; /* the burst is over */
    lock_leave(&lane->lock);
}

/* Connecting needs both ends to poll, and a nonblocking sender may not be back for a long time. So
 * the first send waits a little. Peers that do not answer use up a patience that is not renewed. */
static COLD void await_connection(struct link *link)
{
    static uint64_t patience_ns = SECOND;
    uint64_t start = now_ns();
    uint64_t allowed = patience_ns / 2;
    while (!link->established && !link->error && now_ns() - start < allowed)
        if (!lane_poll(link->lane, true))
            sched_yield();
    if (!link->established)
        patience_ns -= allowed;
}

static NOINLINE int send_with_request(MPIR_Comm *comm, int peer, struct envelope envelope,
                                      struct buffer buffer, enum send_mode mode,
                                      MPIR_Request **request)
{
    struct lane *lane = comm_of(comm)->lane;
    struct link *link;
    int error = lane_link(lane, peer, &link);
    if (error)
        return error;
    /* Credit may be waiting to be read, and a rank that only sends would never read it. */
    if (!link_can_pay(link, smaller(buffer.size, settings.eager_limit)))
        lane_poll(lane, !link->local);
    if (link->error)
        return link->error;
    *request = request_create(lane, MPIR_REQUEST_KIND__SEND, comm);
    if (!*request)
        return request_shortage();

    struct transfer *send = transfer_begin(*request, SEND_QUEUED, buffer, peer);
    send->link = link;
    send->envelope = envelope;
    /* Behind another message, a neighbour has copying to do already. */
    send->mode = mode | (link->local && count_in_burst(link) > 1 ? SEND_UNHURRIED : 0);
    send->size = buffer.size;
    send->ticket = (struct ticket){0};
    send->outgoing.write = write_message;
    if (mode & SEND_MAY_WAIT && should_hold(link, send)) {
        link_queue(link, &send->outgoing);
        atomic_store_explicit(&sends_are_held, true, memory_order_relaxed);
        return MPI_SUCCESS;
    }
    bool first = !link->established && link_is_clear(link);
    link_send(link, &send->outgoing);
    if (first && !link->local && !lane->polling)
        await_connection(link);
    return MPI_SUCCESS;
}

/* The short path: one packet into shared memory, with no request. */
static ALWAYS_INLINE bool send_quickly(struct link *link, struct envelope envelope,
                                       struct buffer buffer)
{
    if (!link || buffer.size >= link->quick_below || !link_is_clear(link))
        return false;
    link->credit -= (ptrdiff_t)link_cost(link, buffer.size);
    struct packet header = message_header(PACKET_EAGER, envelope);
    if ((int32_t)link->credit >= 0 &&
        (buffer.layout
             ? link_write(link, header, &(struct buffer){buffer.base, buffer.size, buffer.layout},
                          0, buffer.size)
             : shm_send(link, header, buffer.base, buffer.size)))
        return true;
    link->credit += (ptrdiff_t)link_cost(link, buffer.size);
    return false;
}

static ALWAYS_INLINE int start(MPIR_Comm *comm, int rank, struct envelope envelope,
                               struct buffer buffer, enum send_mode mode, MPIR_Request **request)
{
    int peer = rank_map_peer(&comm_of(comm)->remote, rank);
    if (!(mode & SEND_SYNCHRONOUS) &&
        send_quickly(lane_known_link(comm_of(comm)->lane, peer), envelope, buffer))
        return MPI_SUCCESS;
    return send_with_request(comm, peer, envelope, buffer, mode, request);
}

LINK_INLINE int send_start(MPIR_Comm *comm, int rank, struct envelope envelope,
                           struct buffer buffer, enum send_mode mode, MPIR_Request **request)
{
    return start(comm, rank, envelope, buffer, mode, request);
}

/* The host's collectives pass a failure on to their partners in the tag's top bits. */
static int tag_with_failure(int tag, int attr)
{
    int failure = MPIR_PT2PT_ATTR_GET_ERRFLAG(attr);
    if (failure == MPIX_ERR_PROC_FAILED)
        MPIR_TAG_SET_PROC_FAILURE_BIT(tag);
    else if (failure)
        MPIR_TAG_SET_ERROR_BIT(tag);
    return tag;
}

static ALWAYS_INLINE int send_for_host(const void *buf, MPI_Aint count, MPI_Datatype type, int rank,
                                       int tag, MPIR_Comm *comm, int attr, enum send_mode mode,
                                       MPIR_Request **request)
{
    struct buffer buffer;
    int error = buffer_describe(&buffer, buf, count, type);
    if (error)
        return error;
    struct envelope envelope = {comm->context_id, comm->rank, tag};
    if (attr) {
        envelope.context += MPIR_PT2PT_ATTR_CONTEXT_OFFSET(attr);
        envelope.tag = tag_with_failure(tag, attr);
        mode =
            (mode & SEND_SYNCHRONOUS) || MPIR_PT2PT_ATTR_GET_SYNCFLAG(attr) ? SEND_SYNCHRONOUS : 0;
    }
    struct lane *lane = comm_of(comm)->lane;
    lock_enter(&lane->lock);
    error = start(comm, rank, envelope, buffer, mode, request);
    lock_leave(&lane->lock);
    return error;
}

int MPID_Send(const void *buf, MPI_Aint count, MPI_Datatype type, int rank, int tag,
              MPIR_Comm *comm, int attr, MPIR_Request **request)
{
    sends_release_held();
    *request = NULL;
    return send_for_host(buf, count, type, rank, tag, comm, attr, 0, request);
}

int send_before_receiving(const void *buf, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                          MPIR_Comm *comm, MPIR_Request **request)
{
    *request = NULL;
    return send_for_host(buf, count, type, rank, tag, comm, 0, SEND_UNHURRIED, request);
}

int MPID_Isend(const void *buf, MPI_Aint count, MPI_Datatype type, int rank, int tag,
               MPIR_Comm *comm, int attr, MPIR_Request **request)
{
    *request = MPIR_Request_create_complete(MPIR_REQUEST_KIND__SEND);
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    return send_for_host(buf, count, type, rank, tag, comm, attr, SEND_MAY_WAIT, request);
}

int MPID_Issend(const void *buf, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                MPIR_Comm *comm, int attr, MPIR_Request **request)
{
    *request = MPIR_Request_create_complete(MPIR_REQUEST_KIND__SEND);
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    return send_for_host(buf, count, type, rank, tag, comm, attr, SEND_SYNCHRONOUS, request);
}
