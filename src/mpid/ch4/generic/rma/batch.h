/* Records for one target, which travel in one packet. */
#ifndef METHANE_RMA_BATCH_H
#define METHANE_RMA_BATCH_H

#include "access.h"

enum { MOST_LOANS = 128, LARGEST_NEIGHBOUR_BATCH = 16 * KIB };

struct batch {
    struct list node; /* in the target's list, once sent */
    struct outgoing outgoing;
    struct target *target;
    struct packet header;
    struct ticket ticket; /* while it is on offer to a neighbour */
    uint64_t offered_ns;
    bool is_entrusted;
    bool is_direct; /* its one record is a direct copy */
    size_t size, fetched_size;
    size_t pieces; /* of contiguous memory, in all its records */
    size_t loan_count, first_loan;
    struct loan loans[MOST_LOANS];
    struct batch_prefix prefix;
    char records[MOST_EAGER - sizeof(struct batch_prefix)];
};

/* Ends its loans with what was fetched, and frees it. */
void batch_finish(struct batch *batch, const char *fetched, int error);

/* For a target that will execute it, whenever it gets to it. */
void batch_queue(struct batch *batch);

int outcome_error(const struct target *target, enum outcome outcome);

/* neighbour.c: for a target on this node whose memory the origin can reach. */

bool neighbour_is_reachable(struct target *target);

/* Lets the target execute it if that is quick, and otherwise executes it here. */
void neighbour_offer(struct batch *batch);
void neighbour_execute(struct batch *batch);

/* Takes back a batch that the target has left on offer for too long. Returns whether it did. */
bool neighbour_take_back(struct batch *batch);

#endif
