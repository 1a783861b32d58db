/* Posts frames, and delivers them in order. A frame is written into the peer's ring if it has one
 * with a free slot and the frame is small, and is otherwise sent to its receive queue. One sequence
 * of numbers runs through both paths.
 *
 * Every seal returns the credit that is owed. A note does so where nothing else is going back; it
 * needs no credit itself, so two ranks can never wait for each other's. */
#include "packets.h"
#include "events.h"
#include "fast_path.h"
#include "inbox.h"
#include "settings.h"
#include "stripes.h"
#include "tally.h"

static _Noreturn void reject(const struct verbs_link *link)
{
    link_reject(&link->link, (struct packet){.kind = PACKET_TRANSPORT});
}

/* Sending */

/* Closes the frame and posts it, to the ring if `ring` is not NULL. */
static void post_frame(struct verbs_link *link, struct parcel *parcel, struct frame *frame,
                       struct ring_writer *ring)
{
    frame->seal.buffers = (uint8_t)smaller(link->in.buffers_owed, UINT8_MAX);
    frame->seal.slots = (uint8_t)link->in.slots_owed;
    link->in.buffers_owed -= frame->seal.buffers;
    link->in.slots_owed = 0;
    size_t size = frame_close(frame, ring && ring->offer.checksummed);

    struct ibv_send_wr request = {.opcode = IBV_WR_SEND_WITH_IMM, .imm_data = own_number()};
    if (ring) {
        request.opcode = IBV_WR_RDMA_WRITE;
        request.wr.rdma.remote_addr = ring->offer.address + (ring->next + 1) * SLOT_SIZE - size;
        request.wr.rdma.rkey = ring->offer.key;
        ring->next = ring->next + 1 == ring->offer.slots ? 0 : ring->next + 1;
        ring->free_slots--;
    }
    /* No barrier keeps us alive for another job, so we have to know that its frames arrived. */
    bool signalled = peer_is_foreign(link->link.peer);
    queue_post(link->queues, &request, parcel_bytes(parcel, size),
               (struct posting){.parcel = parcel, .signalled = signalled});
}

/* A rank that only sends may never poll, so it looks here for the room and credit that it lacks. */
bool packets_flush(struct link *generic)
{
    struct verbs_link *link = verbs_link_of(generic);
    if (!link->out.parcel)
        return true;
    struct frame *frame = &link->out.frame;
    struct ring_writer *ring = &link->out.ring;
    bool suits_ring = ring->open && frame->seal.size <= SLOT_RECORDS_CAPACITY;
    if (!queue_has_room(link->queues, 1) || (suits_ring && ring->free_slots == 0))
        events_collect();
    if (!queue_has_room(link->queues, 1) || link->loss)
        return false;
    if (suits_ring && ring->free_slots > 0) {
        tally.ring_frames++;
    } else {
        ring = NULL;
        link->out.credits--;
        tally.sent_frames++;
    }
    frame->seal.sequence = link->out.sequence++;
    post_frame(link, link->out.parcel, frame, ring);
    link->out.parcel = NULL;
    return true;
}

/* A frame is begun only with credit to send it, so no parcel is held until a peer polls. */
static bool begin_frame(struct verbs_link *link)
{
    if (link->out.credits == 0 || list_is_empty(&rails->spare_parcels))
        events_collect();
    tally.credit_stalls += link->out.credits == 0;
    link->out.parcel = link->out.credits > 0 ? parcel_take(rails) : NULL;
    if (link->out.parcel)
        link->out.frame = (struct frame){.records = link->out.parcel->bytes};
    return link->out.parcel;
}

void *packets_reserve(struct link *generic, size_t size)
{
    struct verbs_link *link = verbs_link_of(generic);
    if (!connection_is_ready(link))
        return NULL;
    bool fits = link->out.parcel && frame_has_room(&link->out.frame, size);
    if (!fits && !(packets_flush(generic) && begin_frame(link)))
        return NULL;
    return frame_next_body(&link->out.frame);
}

void packets_commit(struct link *generic, struct packet header, size_t size)
{
    struct verbs_link *link = verbs_link_of(generic);
    tally.cached_headers += frame_add(&link->out.frame, &link->out.cached, header, size);
}

static bool owes_much(const struct verbs_link *link)
{
    return 2 * link->in.buffers_owed >= (unsigned)settings.verbs_credits ||
           2 * link->in.slots_owed >= fast_path_slots();
}

bool packets_repay(struct verbs_link *link)
{
    while (owes_much(link)) {
        struct parcel *parcel = queue_take_parcel(link->queues, 1);
        if (!parcel)
            return false;
        post_frame(link, parcel, &(struct frame){.records = parcel->bytes}, NULL);
        tally.credit_notes++;
    }
    return true;
}

/* Receiving */

static void take_credit(struct verbs_link *link, struct seal seal)
{
    link->out.credits += seal.buffers;
    link->out.ring.free_slots += seal.slots & ~SEAL_MARK;
    if (link->out.credits > link->out.granted ||
        link->out.ring.free_slots > link->out.ring.offer.slots)
        reject(link);
}

static struct frame frame_in(const struct verbs_link *link, struct parcel *parcel)
{
    struct frame frame;
    if (!frame_open(&frame, parcel->bytes, parcel->size))
        reject(link);
    return frame;
}

void packets_on_frame(struct verbs_link *link, struct parcel *parcel)
{
    struct frame frame = frame_in(link, parcel);
    take_credit(link, frame.seal);
    if (frame.seal.first) {
        list_append(&link->in.parcels, &parcel->node);
        connection_attend(link);
    } else {
        verbs_inbox_post(parcel);
    }
}

static void on_notice(struct verbs_link *link, const struct record *notice)
{
    if (link->loss)
        return;
    bool is_of_stripes = notice->header.id == NOTICE_KEYS || notice->header.id == NOTICE_LANDED;
    if (!(is_of_stripes ? stripes_on_notice : fast_path_on_notice)(link, notice))
        reject(link);
}

static void unpack(struct verbs_link *link, const struct frame *frame)
{
    link->in.sequence++;
    size_t position = 0;
    for (bool first = true; first || position < frame->seal.size; first = false) {
        struct record record;
        if (!frame_read(frame, first, &position, &link->in.cached, &record))
            reject(link);
        if (record.header.kind == PACKET_TRANSPORT)
            on_notice(link, &record);
        else
            packet_arrived(&link->link, record.header, record.body, record.size);
    }
}

static bool deliver_from_ring(struct verbs_link *link)
{
    struct frame frame;
    if (!fast_path_peek(link, &frame) || frame.seal.sequence != link->in.sequence)
        return false;
    take_credit(link, frame.seal);
    unpack(link, &frame);
    fast_path_consume(link);
    link->in.slots_owed++;
    return true;
}

static bool deliver_from_inbox(struct verbs_link *link)
{
    if (list_is_empty(&link->in.parcels))
        return false;
    struct parcel *parcel = CONTAINER_OF(link->in.parcels.next, struct parcel, node);
    struct frame frame = frame_in(link, parcel);
    if (frame.seal.sequence != link->in.sequence) {
        if (link->in.ring.state == RING_CLOSED && !link->loss)
            reject(link);
        return false;
    }
    list_remove(&parcel->node);
    unpack(link, &frame);
    verbs_inbox_post(parcel);
    link->in.buffers_owed++;
    if (frame.seal.size <= SLOT_RECORDS_CAPACITY)
        fast_path_consider(link);
    return true;
}

bool packets_deliver(struct verbs_link *link)
{
    bool delivered = false;
    while (deliver_from_ring(link) || deliver_from_inbox(link))
        delivered = true;
    return delivered;
}
