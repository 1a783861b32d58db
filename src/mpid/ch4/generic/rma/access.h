/* One one-sided operation, checked and ready for a route. */
#ifndef METHANE_RMA_ACCESS_H
#define METHANE_RMA_ACCESS_H

#include "apply.h"

struct access {
    struct target *target;
    struct action action;
    size_t element;                /* the size that a split must respect */
    size_t size;                   /* of the stream */
    MPI_Aint offset;               /* in bytes from the target's base */
    const struct layout *layout;   /* of the target's elements there, or NULL */
    struct buffer operand, result; /* each only if the action has one */
    MPIR_Request *request;         /* or NULL */
    int error;
};

/* A route's part in an access: one run of the target, which starts at `position` in the stream. */
typedef void run_route(struct access *access, struct run run, size_t position);

/* Hands the access to a route, in runs of at most `most` bytes, and stops at the first error. */
void access_split(struct access *access, size_t most, run_route *route);

/* Part of an access whose effect at the origin is still to come. It keeps the result buffer's
 * datatype alive, and the request incomplete. */
struct loan {
    struct buffer result;
    size_t position, size; /* of what is fetched */
    MPIR_Request *request;
};

struct loan loan_begin(struct access *access, size_t position, size_t fetched_size);

/* `fetched` is NULL if the result is in place already, or if there is an error. */
void loan_end(struct target *target, const struct loan *loan, const void *fetched, int error);

/* Counts off one part of a request, and completes it with the last. */
void request_part_done(MPIR_Request *request, int error);

/* mapped.c */
void mapped_access(struct access *access);

/* batch.c */
void batch_access(struct access *access);
int batch_send(struct target *target);
/* For a target that will wait for our next message: sends a last small batch of updates so that
 * no answer need be waited for. Leaves any other batch alone. */
void batch_entrust(struct target *target);
bool batches_are_entrusted(const struct target *target); /* all that are unanswered */
int batch_lock(struct target *target, int type);
void batch_unlock(struct target *target, int type);
bool batches_watch(struct task *task); /* a target's `watching` */
void batches_fail(struct target *target, int error);

/* native.c */
bool native_suits(const struct access *access);
void native_access(struct access *access);

/* Starts what will show that injected updates have landed. */
int native_confirm(struct target *target);

#endif
