/* The device's part of a request: the state of one send or receive.
 *
 * A request has one reference, its owner's. If the owner frees it while it is in flight, the device
 * adopts it as an orphan. Everything here needs the lock of the request's lane. */
#ifndef METHANE_REQUEST_H
#define METHANE_REQUEST_H

#include "link.h"
#include "shm/ticket.h"

enum stage {
    SEND_QUEUED,    /* nothing has been written */
    SEND_SPLITTING, /* some parts of an eager message have been */
    SEND_UNMATCHED, /* waits for the receiver's answer */
    SEND_MOVING,    /* matched; the payload is on its way */
    RECEIVE_POSTED,
    RECEIVE_IN_PROVIDER,
    RECEIVE_FILLING, /* takes the parts of a split message */
    RECEIVE_MOVING,  /* has accepted an offer */
    COMPOSITE,       /* not a transfer at all: other code completes it */
};

struct transfer {
    union {
        struct match_entry entry; /* while RECEIVE_POSTED */
        struct {
            struct outgoing outgoing; /* a receive uses just the node, in its link's pulls */
            struct place place;       /* the other side's buffer */
        };
    };
    struct buffer buffer;
    struct link *link; /* for a receive, set when it is matched */
    void *netmod;      /* the netmod's record of this transfer, if it has one */
    int peer;          /* NO_PEER for a wildcard */
    uint8_t stage;
    bool orphan;
    uint8_t mode; /* a send's enum send_mode */
    bool direct;  /* this side copies straight to or from `place` by preference */

    size_t size, moved; /* of what the receiver takes */
    union {
        struct {
            size_t next, end; /* a send: the part that it has undertaken and not yet written */
        };
        struct {
            const struct fold *fold; /* a receive: NULL unless it reduces what arrives */
            uint64_t timed_from_ns;  /* 0 unless a duel wants its time */
        };
        struct partitioned *partitioned; /* a partitioned request, even between its rounds */
    };
    struct envelope envelope; /* the message's, or what a RECEIVE_IN_PROVIDER wants */
    uint32_t partner;         /* the other side's id */
    struct ticket ticket;     /* off the node, only its serial is used */
};
static_assert(sizeof(struct transfer) <= sizeof(((MPIR_Request *)0)->dev), "see mpidpre.h");

static inline struct transfer *transfer_of(MPIR_Request *request)
{
    return (struct transfer *)&request->dev;
}

static inline MPIR_Request *request_of(struct transfer *transfer)
{
    return CONTAINER_OF(transfer, MPIR_Request, dev);
}

static inline struct lane *request_lane(const MPIR_Request *request)
{
    return &lanes[MPIR_REQUEST_POOL(request)];
}

static inline uint32_t transfer_id(struct transfer *transfer)
{
    return (uint32_t)request_of(transfer)->handle;
}

static inline bool transfer_is_send(const struct transfer *transfer)
{
    return transfer->stage <= SEND_MOVING;
}

COLD int request_shortage(void);

/* Returns NULL if there are no more; see request_shortage(). The request holds `comm`. */
static ALWAYS_INLINE MPIR_Request *request_create(struct lane *lane, MPIR_Request_kind_t kind,
                                                  MPIR_Comm *comm)
{
    MPIR_Request *request = MPIR_Request_create_from_pool(kind, lane->index, 1);
    if (likely(request)) {
        MPIR_Comm_add_ref(comm);
        request->comm = comm;
    }
    return request;
}

/* A persistent request of any kind, as the host expects one before its first start. Locks. */
int request_create_inactive(MPIR_Request_kind_t kind, MPIR_Comm *comm, MPIR_Request **request);

/* Puts a request in flight. Its stage's own fields are the caller's to set. */
static ALWAYS_INLINE struct transfer *transfer_begin(MPIR_Request *request, enum stage stage,
                                                     struct buffer buffer, int peer)
{
    struct transfer *transfer = transfer_of(request);
    request->dev_in_flight = true;
    transfer->buffer = buffer;
    transfer->link = NULL;
    transfer->netmod = NULL;
    transfer->fold = NULL;
    transfer->peer = peer;
    transfer->stage = stage;
    transfer->orphan = transfer->direct = false;
    transfer->mode = 0;
    buffer_hold(&buffer);
    return transfer;
}

/* The transfer is in no queue. */
static ALWAYS_INLINE void transfer_complete(struct transfer *transfer)
{
    MPIR_Request *request = request_of(transfer);
    request->dev_in_flight = false;
    buffer_release(&transfer->buffer);
    if (unlikely(transfer->orphan))
        list_append(&request_lane(request)->orphans, &transfer->outgoing.node);
    /* Release, paired with the host's loads of the count: who sees zero sees the data. */
    MPL_atomic_release_store_int(&request->cc, 0);
}

/* The transfer in flight on `link` that an id from the wire names, or NULL. */
struct transfer *transfer_by_id(struct link *link, uint32_t id);

/* Calls `visit`, which may complete it, on each of the lane's transfers in flight. Slow. */
void transfers_visit(struct lane *lane, void (*visit)(struct transfer *, void *), void *context);

void requests_reap(struct lane *lane);

#endif
