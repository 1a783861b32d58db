/* A lane's connection to one peer: what waits to be sent on it, and its eager credit. */
#ifndef METHANE_LINK_H
#define METHANE_LINK_H

#include "base/duel.h"
#include "buffer.h"
#include "lane.h"

/* Something that waits for its turn to put packets on a link. */
struct outgoing {
    struct list node;
    /* Writes what fits. Returns false to be called again; after true, it may be gone. On a failed
     * link, all but a send's must give up and return true. */
    bool (*write)(struct link *link, struct outgoing *outgoing);
};

/* The split message that is arriving. At most one of the two pointers is set. */
struct filling {
    struct transfer *receive;
    struct message *message;
    size_t position, size;
};

/* Receives that share their copying with the sender; see direct.c. */
struct pulls {
    struct task task;
    struct list receives;
    uint32_t activity; /* the peer's, when we last saw it change */
    uint64_t looked_ns;
    struct duel duels[2][4]; /* by whether the sender's buffer is mapped, and by size */
};

/* One direction's traffic, apart from what the link's credit still shows. */
struct link_tally {
    uint64_t credit, eager_messages; /* `credit` is all that was ever granted */
    uint64_t offers, offered_bytes;
};

/* Credit is in the low half of its word. A message's cost includes this, so that the high half
 * counts messages with no instruction of its own. */
#define ONE_MESSAGE (UINT64_C(1) << 32)

struct link {
    /* Set by the transport */
    size_t packet_limit;  /* the largest body */
    size_t least_part;    /* below this size, splitting a payload to overlap its copies loses */
    size_t least_cost;    /* what the peer's transport spends to hold the smallest message */
    bool local;           /* the transport is shm/ */
    bool tagged;          /* messages go through netmod->matching */
    unsigned undelivered; /* what it has taken from us and still works on */

    bool awaited;           /* the next failure_check() includes the peer */
    bool established;       /* something has been sent */
    size_t quick_below;     /* a message smaller than this can take the short path in send.c */
    ptrdiff_t credit;       /* what we may still send eagerly */
    size_t credit_owed;     /* what the peer has spent and we have since freed */
    uint32_t credit_batch;  /* how much of that is worth a packet */
    struct list congestion; /* in the lane's list, while any of the next three is not empty */
    struct list control;    /* small packets, which overtake the backlog */
    struct list backlog;    /* struct outgoing, in order */
    struct list unflushed;  /* sends that are complete once flush() succeeds */

    const struct transport *transport;
    struct lane *lane;
    int peer;
    int error;    /* once set, the peer is lost and everything on the link fails with this */
    int lifeline; /* the socket that watches a remote peer, or -1 */
    uint32_t serial;
    uint32_t burst, burst_poll; /* sends with requests since that count of the lane's polls */
    size_t held_bytes;
    struct filling filling;
    struct pulls pulls;
    struct link_tally sent, received;
};

void link_init(struct link *link, const struct transport *transport, struct lane *lane, int peer);
void link_close(struct link *link);

/* For a failed link, once its transfers are complete. */
void link_abandon_queues(struct link *link);

static inline bool link_is_clear(const struct link *link)
{
    return list_is_empty(&link->congestion);
}

/* Queues `outgoing` behind the backlog. link_send() also sends what it can. */
void link_queue(struct link *link, struct outgoing *outgoing);
void link_send(struct link *link, struct outgoing *outgoing);

/* Both return whether anything was sent. */
bool link_drain(struct link *link);
bool links_drain(struct lane *lane);

/* Sends a packet ahead of the backlog, from a copy if there is no room now. */
void link_send_control(struct link *link, struct packet header, const void *body, size_t size);

/* Copies part of a buffer to a body that the transport has reserved. */
void link_fill(struct link *link, void *body, const struct buffer *buffer, size_t position,
               size_t size);

/* For write(): one packet whose body is part of a buffer. Returns false if there is no room. */
bool link_write(struct link *link, struct packet header, const struct buffer *buffer,
                size_t position, size_t size);

/* For write(): completes a send once its packets have left. */
void link_finish_send(struct link *link, struct transfer *send);

/* The size of the parts that a buffer travels in. A multiple of the cache line. The last part is
 * read with nothing to overlap it, which costs the more, the slower the bytes are to copy. */
static inline size_t link_part_size(const struct link *link, const struct buffer *buffer)
{
    size_t part = round_up(buffer->size / (buffer->layout ? 16 : 4), CACHE_LINE);
    return clamp(part, link->least_part, link->packet_limit);
}

/* The credit that an eager message takes: roughly, the memory that the receiver may hold it in. */
static inline size_t link_cost(const struct link *link, size_t size)
{
    return size + link->least_cost;
}

static inline bool link_can_pay(const struct link *link, size_t size)
{
    return (uint32_t)link->credit >= (uint32_t)link_cost(link, size);
}

/* Since credit last came. */
static inline uint32_t link_messages_paid(const struct link *link)
{
    return -(uint32_t)((uint64_t)link->credit / ONE_MESSAGE);
}

static inline void link_tally_offer(struct link_tally *tally, size_t size)
{
    tally->offers++;
    tally->offered_bytes += size;
}

void link_return_credit(struct link *link);

static inline void link_repay(struct link *link, size_t size)
{
    link->credit_owed += link_cost(link, size);
    if ((uint32_t)link->credit_owed >= link->credit_batch)
        link_return_credit(link);
}

/* Ends the job: the peer broke the protocol. */
COLD _Noreturn void link_reject(const struct link *link, struct packet header);

#endif
