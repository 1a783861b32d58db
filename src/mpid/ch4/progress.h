/* The one loop in which every wait is spent: `while (!done) progress_wait(&waiter);` */
#ifndef METHANE_PROGRESS_H
#define METHANE_PROGRESS_H

#include "comm.h"

/* What a waiter's `subject` is. Only reports on stuck ranks look at it. */
enum subject_kind {
    SUBJECT_NONE,
    SUBJECT_UPKEEP,  /* none, and nothing is waited for, as in a progress thread */
    SUBJECT_PENDING, /* none, but the wait is for some of the operations in flight */
    SUBJECT_COMM,
    SUBJECT_REQUEST,
    SUBJECT_ENVELOPE, /* that a probe wants */
};

/* What is waited for decides what is polled most, but everything is polled in time. */
struct waiter {
    struct lane *lane; /* NULL: all alike */
    int peer;          /* or NO_PEER */
    bool remote;       /* the network may bring it */
    uint8_t subject_kind : 3;
    uint8_t checks : 3; /* changes each time that it looks for lost peers */
    bool has_rested : 1;
    bool trusts_peers : 1; /* does not look for lost ones */
    uint16_t idle_polls;
    uint64_t idle_since_ns; /* 0 while still spinning */
    void *subject;
};

static inline struct waiter waiter_for_anything(void)
{
    return (struct waiter){.peer = NO_PEER, .remote = true};
}

static ALWAYS_INLINE struct waiter waiter_on(MPIR_Comm *comm, int peer, enum subject_kind kind,
                                             void *subject)
{
    bool remote = !comm_of(comm)->on_node && (peer == NO_PEER || !peer_is_neighbour(peer));
    return (struct waiter){.lane = comm_of(comm)->lane,
                           .peer = peer,
                           .remote = remote,
                           .subject_kind = kind,
                           .subject = subject};
}

static inline struct waiter waiter_for_peer(MPIR_Comm *comm, int peer)
{
    return waiter_on(comm, peer, SUBJECT_COMM, comm);
}

static inline struct waiter waiter_for_message(MPIR_Comm *comm, struct envelope *wanted)
{
    return waiter_on(comm, comm_peer(comm, wanted->source), SUBJECT_ENVELOPE, wanted);
}

/* Polls once, and if all stays quiet over many calls, yields or sleeps. No lock may be held. */
int progress_wait(struct waiter *waiter);

/* Polls once and never sleeps. Callers loop on it too, so it yields when the core is wanted. */
int progress_test(const struct waiter *waiter);

/* Polls everything once. A path that bypasses the loop counts itself in its lane's `polls`, and
 * calls this when that reaches a multiple of POLLS_PER_SWEEP, so that it starves nothing. */
enum { POLLS_PER_SWEEP = 1024 };
int progress_sweep(void);

/* For a thread that has completed a request which another may be asleep on. */
void progress_wake_threads(void);

#endif
