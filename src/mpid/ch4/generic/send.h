/* Starting sends. */
#ifndef METHANE_SEND_H
#define METHANE_SEND_H

#include "request.h"

enum send_mode {
    SEND_SYNCHRONOUS = 1,
    SEND_MAY_WAIT = 2,  /* it may be held for a while, to share a packet with the next */
    SEND_UNHURRIED = 4, /* the receiver is sending too, and could not start on a first part */
};

/* Needs the lane's lock. Leaves `*request` alone if the message has gone and no request is needed.
 */
int send_start(MPIR_Comm *comm, int rank, struct envelope envelope, struct buffer buffer,
               enum send_mode mode, MPIR_Request **request);

/* MPID_Send, for a rank whose receiver is probably sending too. */
int send_before_receiving(const void *buf, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                          MPIR_Comm *comm, MPIR_Request **request);

static inline struct packet message_header(enum packet_kind kind, struct envelope envelope)
{
    return (struct packet){
        .kind = kind, .context = envelope.context, .source = envelope.source, .tag = envelope.tag};
}

/* The offer that names a send to its receiver. */
struct offer send_offer(struct transfer *send);

/* Completes a send that has had its answer, or was recalled. */
void send_complete(struct transfer *send);

extern atomic_bool sends_are_held; /* a hint, read without a lock */

void sends_drain_held(void);

/* Every call that waits, tests or blocks starts with this. */
static inline void sends_release_held(void)
{
    if (unlikely(atomic_load_explicit(&sends_are_held, memory_order_relaxed)))
        sends_drain_held();
}

#endif
