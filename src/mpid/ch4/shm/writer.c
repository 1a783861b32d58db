/* Writes packets to a neighbour.
 *
 * A sender starts in the receiver's inbox. Once it has proved busy it takes one of the receiver's
 * rings for itself, and says so with a last packet in the inbox. So neither memory nor polling
 * grows with the number of ranks on the node. */
#include "shm_link.h"

enum {
    PACKETS_TO_EARN_A_RING = 16,
    INBOX_LOCK_TRIES = 512, /* enough for a holder that is running to finish its packet */
    TURNS_TO_CALM = 3,
};

static void *reserve_in_inbox(struct shm_link *shm, size_t size)
{
    for (int tries = 0; !ring_try_take(&shm->out, shm->sender); tries++) {
        if (tries == INBOX_LOCK_TRIES)
            return NULL;
        spin_pause();
    }
    void *body = ring_reserve(&shm->out, size);
    if (!body)
        ring_give_back(&shm->out);
    return body;
}

static ALWAYS_INLINE void commit(struct link *link, struct packet header, size_t size)
{
    struct shm_link *shm = shm_link_of(link);
    ring_publish(&shm->out, shm->sender, header, size);
    if (shm->owns_ring) {
        shuttle_note_ring_packet(&shm->shuttle.out, header);
        if (size <= SLOT_BODY || !shm->spoke_last) /* or the bodies set the pace */
            ring_claim_ahead(&shm->out);
    } else {
        ring_give_back(&shm->out);
    }
    shm->is_conversing = false;
    shm->turns_to_calm =
        shm->spoke_last ? TURNS_TO_CALM : shm->turns_to_calm - (shm->turns_to_calm > 0);
    shm->spoke_last = true;
    wake_if(shm, ASLEEP);
}

/* Another job's segment may be unmapped and mapped again, so links to it keep no ring. */
static void ask_for_ring(struct shm_link *shm)
{
    const struct segment *segment = shm->peer.segment;
    if (segment != own_segment)
        return;
    unsigned index = atomic_fetch_add(&shm->mailbox->rings_lent, 1);
    if (index < segment->header->rings &&
        segment_reserve(segment, segment_ring(segment, shm->peer.local_rank, (int)(LANES + index)),
                        footprint(segment)))
        shm->granted_ring = (int)(LANES + index);
}

static NOINLINE void *reserve_without_ring(struct shm_link *shm, size_t size)
{
    if (shm->inbox_packets < PACKETS_TO_EARN_A_RING &&
        ++shm->inbox_packets == PACKETS_TO_EARN_A_RING)
        ask_for_ring(shm);
    if (!shm->granted_ring)
        return reserve_in_inbox(shm, size);
    if (!reserve_in_inbox(shm, 0))
        return NULL;
    commit(&shm->link, (struct packet){PACKET_TRANSPORT, .id = (uint32_t)shm->granted_ring}, 0);
    shm->out = open_ring(shm->peer.segment, shm->peer.local_rank, shm->granted_ring);
    shm->owns_ring = true;
    open_shuttle(shm);
    map_slots(&shm->out);
    return ring_reserve(&shm->out, size);
}

static ALWAYS_INLINE void *reserve(struct link *link, size_t size)
{
    struct shm_link *shm = shm_link_of(link);
    if (unlikely(!shm->owns_ring))
        return reserve_without_ring(shm, size);
    map_bytes_for(&shm->out, size);
    return ring_reserve(&shm->out, size);
}

LINK_INLINE bool shm_send(struct link *link, struct packet header, const void *bytes, size_t size)
{
    struct shm_link *shm = shm_link_of(link);
    if (shm->is_conversing && shuttle_send(&shm->shuttle, shm->out.at.slots, header, bytes, size)) {
        shm->is_conversing = false;
        shm->spoke_last = true;
        wake_if(shm, ASLEEP);
        return true;
    }
    void *body = reserve(link, size);
    if (!body)
        return false;
    if (size < LEAST_STREAMED)
        copy_bytes(body, bytes, size);
    else
        shm_fill(link, body, &(struct buffer){(char *)bytes, size, NULL}, 0, size);
    commit(link, header, size);
    return true;
}

void *shm_reserve(struct link *link, size_t size)
{
    return reserve(link, size);
}

void shm_commit(struct link *link, struct packet header, size_t size)
{
    commit(link, header, size);
}

uint32_t shm_peer_activity(const struct link *link)
{
    const struct shm_link *shm = shm_link_of(link);
    return atomic_load_explicit(&shm->out.ring->consumed_slots, memory_order_relaxed) +
           shm->in.at.slots;
}
