/* What the files of shm/ know about a link. */
#ifndef METHANE_SHM_LINK_H
#define METHANE_SHM_LINK_H

#include "generic/link.h"
#include "pace.h"
#include "ring.h"
#include "segment.h"
#include "shm.h"

enum attach_state { ATTACH_UNTRIED, ATTACH_WORKS, ATTACH_DENIED };

enum { LEAST_STREAMED = 3 * KIB / 2, STORE_SIZE_CLASSES = 6 }; /* see fill.c */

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

/* Lets the job's other ranks find and read this process. */
void shm_allow_attach(struct mailbox *own);

#endif
