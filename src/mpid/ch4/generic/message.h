/* Messages as the receiver sees them, and those that wait for a receive. */
#ifndef METHANE_MESSAGE_H
#define METHANE_MESSAGE_H

#include "request.h"

/* What the packet that starts a message says. An eager one has only `offer.size`. */
struct arrival {
    struct link *link; /* NULL: see packet_arrived() */
    struct packet header;
    struct offer offer;
    struct place place;
    struct ticket ticket; /* set once taken */
};

struct message {
    struct match_message match;
    struct arrival arrival;
    size_t arrived; /* bytes of payload so far */
    char payload[];
};

/* Clears the bits in which the host's collectives report failures, which matching ignores. */
extern int32_t matched_tag_bits;

static inline struct envelope packet_envelope(struct packet header)
{
    return (struct envelope){header.context, header.source, header.tag & matched_tag_bits};
}

static inline void status_describe(MPI_Status *status, struct packet header, size_t size)
{
    status->MPI_SOURCE = header.source;
    status->MPI_TAG = header.tag;
    status->count_hi_and_cancelled = 0;
    MPIR_STATUS_SET_COUNT(*status, size);
}

/* Checks and decodes a packet that starts a message. Leaves `*size` as that of its payload. */
struct arrival arrival_decode(struct link *link, struct packet header, const void *body,
                              size_t *size);

/* Makes the message ours to deliver. Returns false if its sender has cancelled it. */
bool arrival_take(struct arrival *arrival);

/* Returns the credit that the message took. */
void arrival_repay(const struct arrival *arrival);

/* Keeps a message that no receive wants yet. */
void message_keep(struct lane *lane, const struct arrival *arrival, const void *payload,
                  size_t size);

/* The earliest waiting message for `wanted` that has not been cancelled, or NULL. */
struct message *message_peek(struct lane *lane, struct envelope wanted);

/* Likewise, and takes it from the queue for good. */
struct message *message_take(struct lane *lane, struct envelope wanted);

/* Drops the waiting message that `offer` names. Returns false if there is none. */
bool message_recall(struct link *link, struct packet header, const struct offer *offer);

void messages_discard_from(const struct link *link);
void messages_discard(struct lane *lane);

#endif
