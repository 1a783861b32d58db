/* What the files of shm/ know about a link. */
#ifndef METHANE_SHM_LINK_H
#define METHANE_SHM_LINK_H

#include "base/fence.h"
#include "generic/link.h"
#include "pace.h"
#include "ring.h"
#include "segment.h"
#include "shm.h"

enum attach_state { ATTACH_UNTRIED, ATTACH_WORKS, ATTACH_DENIED };

enum { LEAST_STREAMED = 9 * KIB / 8, STORE_SIZE_CLASSES = 6 }; /* see fill.c */

struct shm_link {
    struct link link;
    struct ring_end in; /* its `ring` is NULL while the peer writes to our inbox */
    struct ring_end out;
    bool owns_ring; /* otherwise `out` is the peer's inbox, which all its quiet senders share */
    /* Since we last sent, we have waited for a message and got it at once. Only such a
     * conversation is quick enough to gain by the shuttle. */
    bool is_conversing;
    bool spoke_last; /* we have sent since we last received, so an answer may be on its way */
    /* Where a turn has several packets, a seat and a slot cost more than two slots. */
    uint8_t turns_to_calm;
    struct pace pace;
    size_t last_size;    /* of what came in the ring */
    size_t likely_size;  /* of what comes next: the larger of the last two */
    bool peeked_shuttle; /* where the packet that we last looked at is */
    struct shuttle_end shuttle;
    uint32_t sender;
    struct mailbox *mailbox; /* the peer's */

    struct peer peer;
    unsigned inbox_packets;
    int granted_ring; /* reserved for us and not yet announced, or 0 */
    enum attach_state attach;
    uint64_t ticket_block; /* the last that the peer named, and its mapping */
    char *tickets;
    struct duel store_duels[2][STORE_SIZE_CLASSES]; /* for contiguous buffers, and for others */
};

static inline struct shm_link *shm_link_of(const struct link *link)
{
    return CONTAINER_OF(link, struct shm_link, link);
}

static inline size_t footprint(const struct segment *segment)
{
    return ring_footprint(segment->header->ring_capacity);
}

static inline struct ring_end open_ring(const struct segment *segment, int local_rank, int index)
{
    return ring_open(segment_ring(segment, local_rank, index), segment->header->ring_capacity);
}

/* Whichever of its reader and its writers comes first reserves an inbox. */
int open_inbox(const struct segment *segment, int local_rank, const struct lane *lane,
               struct ring_end *end);

/* Whoever learns of both rings can use it at once: the peer knows of both before it reads ours. */
void open_shuttle(struct shm_link *shm);

/* One call instead of a fault for each page. A ring's bytes wait for its first long packet, since
 * many rings never have one, and mapping them takes as long as ten thousand short ones. */
void map_slots(const struct ring_end *end);
void map_bytes(struct ring_end *end);

static ALWAYS_INLINE void map_bytes_for(struct ring_end *end, size_t size)
{
    if (size > SLOT_BODY && unlikely(!end->bytes_are_mapped))
        map_bytes(end);
}

void mailbox_wake(struct mailbox *mailbox, const struct job *job, int rank);

static ALWAYS_INLINE void wake_if(const struct shm_link *shm, enum sleep_state at_least)
{
    fence_cheaply();
    if (unlikely(atomic_load_explicit(&shm->mailbox->sleep, memory_order_relaxed) >= at_least))
        mailbox_wake(shm->mailbox, shm->peer.job, shm->peer.rank);
}

/* writer.c: the transport's own two operations. */
void *shm_reserve(struct link *link, size_t size);
void shm_commit(struct link *link, struct packet header, size_t size);

/* Lets the job's other ranks find and read this process. */
void shm_allow_attach(struct mailbox *own);

#endif
