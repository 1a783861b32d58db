/* One collective operation, as the steps that this rank takes.
 *
 * An algorithm just calls the step_ functions in order. In a blocking call each is done there and
 * then; otherwise they are recorded, to be done as progress allows, and again at each start of a
 * persistent request. Messages travel on the links, in a context of the device's own. */
#ifndef METHANE_COLLECTIVE_H
#define METHANE_COLLECTIVE_H

#include "comm.h"
#include "generic/receive.h"
#include "team.h"

enum step_kind {
    STEP_SEND,
    STEP_RECEIVE,
    STEP_FOLD,
    STEP_COPY,
    STEP_REDUCE,
    STEP_RELAY,
    STEP_WAIT,
    STEP_WAIT_FOR_LATEST,
};

struct step {
    enum step_kind kind;
    int rank;
    struct buffer to, from;
    struct fold fold; /* STEP_FOLD and STEP_REDUCE */
};

enum call_form { CALL_BLOCKING, CALL_NONBLOCKING, CALL_PERSISTENT };

enum { FEW_PENDING = 16, FEW_STEPS = 8, MOST_SCRATCH_AREAS = 6, SMALL_SCRATCH = 512 };

struct collective {
    MPIR_Comm *comm;
    const struct teams *teams;
    enum call_form form;
    int tag;
    int error;
    /* Other libraries let a block be shorter than its receiver says, and programs lean on that. */
    bool takes_less;
    bool all_send;         /* every rank sends before it receives */
    reduce_kernel *kernel; /* these two are a reduction's */
    size_t element;

    MPIR_Request **pending; /* sends and receives since the last wait */
    size_t pending_count, pending_capacity;
    struct fold fold; /* of the one that may be pending */

    struct step *steps; /* unless the call is blocking */
    size_t step_count, step_capacity, next_step;
    struct task task;
    MPIR_Request *request;

    size_t scratch_count, small_scratch_used;
    void *scratch[MOST_SCRATCH_AREAS];
    MPIR_Request *few_pending[FEW_PENDING];
    struct step few_steps[FEW_STEPS];
    alignas(16) char small_scratch[SMALL_SCRATCH];
};

typedef void algorithm(struct collective *collective, const void *arguments);

/* Runs, starts or prepares an algorithm. `request` is NULL for a blocking call. */
int collective_call(MPIR_Comm *comm, enum call_form form, algorithm *steps, const void *arguments,
                    MPIR_Request **request);

/* A send or receive is complete after the next step_wait(). */
void step_send(struct collective *collective, int rank, struct buffer from);
void step_receive(struct collective *collective, int rank, struct buffer to);
void step_wait(struct collective *collective);
/* Waits only for the receives that came after the last send. */
void step_wait_for_latest(struct collective *collective);

/* Receives from a neighbour, and reduces what arrives with `own` into `to`, straight from the ring.
 * No other fold may be pending. */
void step_fold(struct collective *collective, int rank, struct buffer to, const char *own,
               bool own_is_left);

/* Has the netmod broadcast contiguous bytes, or with none, hold a barrier. Not for a blocking call.
 */
void step_relay(struct collective *collective, int root, struct buffer bytes);

/* These are complete at once. */
void step_copy(struct collective *collective, struct buffer to, struct buffer from);
void step_reduce(struct collective *collective, struct buffer to, const char *left,
                 const char *right);

/* Memory that lasts as long as the collective. */
char *collective_scratch(struct collective *collective, size_t size);

#endif
