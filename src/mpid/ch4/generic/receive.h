/* Starting receives, and giving them their messages. All of these need the lane's lock. */
#ifndef METHANE_RECEIVE_H
#define METHANE_RECEIVE_H

#include "message.h"
#include "reduce.h"

/* `fold` may be NULL. Otherwise it must outlast the receive, whose source must be a neighbour. */
int receive_start(MPIR_Comm *comm, struct envelope wanted, struct buffer buffer,
                  const struct fold *fold, MPIR_Request **request);

/* shortcut.c. Returns true if it got a message that fills the buffer exactly, without a request. If
 * `patient`, it waits a moment for one. */
bool receive_at_once(MPIR_Comm *comm, struct envelope wanted, struct buffer buffer,
                     const struct fold *fold, bool patient);

/* Also there. Returns true, and sets the status, if the message is a named sender's next packet.
 * That is left there, so that its receive can take the short path. */
bool receive_foresee(MPIR_Comm *comm, struct envelope wanted, MPI_Status *status);

/* Takes a RECEIVE_POSTED receive out of the matcher. */
void receive_unpost(struct lane *lane, struct transfer *receive);

/* Each of these two returns what packet_arrived() does. */
bool receive_message(struct link *link, struct packet header, const void *body, size_t size);
bool receive_part(struct link *link, struct packet header, const void *body, size_t size);

/* Stores bytes that lie within what the receive takes. */
static ALWAYS_INLINE void receive_store(struct transfer *receive, size_t position,
                                        const void *bytes, size_t size)
{
    if (unlikely(receive->fold))
        fold_apply(receive->fold, receive->buffer.base, position, bytes, size);
    else
        buffer_write(&receive->buffer, position, bytes, size);
}

#endif
