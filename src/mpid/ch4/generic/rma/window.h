/* Windows, and what an origin knows of each target. All of it is under the window's lane's lock.
 *
 * An operation takes one of three routes:
 *   mapped   the origin loads and stores (mapped.c)
 *   batched  records are executed by the target, or on a node by the origin itself (batch.c)
 *   native   the netmod reads, writes or updates the target's memory (native.c)
 *
 * Atomicity: whoever executes an accumulate holds the target's `updating` lock. The exception is a
 * type for which the whole window uses native atomics, whatever the origin. */
#ifndef METHANE_WINDOW_H
#define METHANE_WINDOW_H

#include "comm.h"
#include "generic/request.h"
#include "progress.h"
#include "wire.h"

struct region {
    int64_t start, size;
};

/* How many of some sorted regions begin at or before an address. */
static inline size_t regions_before(const struct region *regions, size_t count, int64_t address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (regions[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A rank's locks, in memory that its node shares. */
struct control {
    /* MPI's lock, served in order of asking. Shared requests count in the low half of each word and
     * exclusive ones in the high half. */
    alignas(SEPARATE) _Atomic uint64_t asked;
    _Atomic uint64_t released;
    alignas(SEPARATE) atomic_int updating; /* its holder's world rank plus one, or 0 */
    /* Of a dynamic window, guarded by `updating`: a sorted array in the owner's private memory. */
    uint64_t regions_address, region_count;
    atomic_int block_users; /* in the node's first control; see block.c */
};

/* What each rank tells all others when a window is made. A node keeps one table of these. */
struct window_card {
    int64_t size;
    int32_t unit;
    uint32_t id;
    struct place place;
    struct exposure exposure;
    int32_t error;
    int32_t takes_natively; /* NATIVE_ flags */
};

enum { NATIVE_TRANSFERS = 1, NATIVE_ATOMICS = 2 };

struct target {
    bool is_mapped;
    bool is_open;     /* by a lock or MPI_Win_start */
    bool awaits_lock; /* we have asked for its lock, and it has not been granted */
    bool is_opening;  /* a thread waits for its lock */
    char *base;       /* if it is mapped */
    char *view;       /* if that took a mapping of its own */
    struct window_card card;
    struct control *control; /* NULL unless it is a neighbour */

    struct window *window;
    int rank, peer;
    int lock_type;     /* 0 unless we hold its lock in fact, which MPI_MODE_NOCHECK does not */
    struct list known; /* in the window's list */
    struct list busy;  /* in the window's list, if anything may be unfinished */

    struct link *link;     /* NULL if all goes by the mapped route */
    struct batch *filling; /* the batch that records are added to */
    struct list batches;   /* sent and not yet answered, oldest first */
    struct task watching;  /* while one is on offer; see neighbour.c */
    unsigned offers_to_skip;

    struct unconfirmed {
        MPI_Aint offset;
        uint16_t type;          /* 0 if there is none */
    } unconfirmed;              /* the last injected update, if no fetch has followed it */
    uint64_t discarded;         /* what the fetch that confirms it brings */
    unsigned natives;           /* unfinished */
    unsigned native_atomics_do; /* READS and WRITES, of those */
    unsigned borrowed;          /* unfinished operations that still need the origin's buffers */
};

enum epoch { EPOCH_NONE, EPOCH_FENCE, EPOCH_START, EPOCH_LOCK, EPOCH_LOCK_ALL };

struct window {
    struct target **targets; /* by rank; NULL until first use */
    unsigned ranks;
    struct lane *lane;
    enum epoch epoch; /* of access */
    bool is_dynamic;
    bool all_mapped;    /* no rank needs another's help on this window */
    bool all_unchecked; /* MPI_Win_lock_all had MPI_MODE_NOCHECK */
    bool orders_accumulates;
    int natively;     /* NATIVE_ flags that hold for all ranks */
    unsigned flushes; /* counts synchronisations */
    int error;        /* of an operation that has returned; the next synchronisation reports it */

    MPIR_Win *win;
    MPIR_Comm *comm; /* our own duplicate */
    uint32_t id;
    struct list everywhere; /* among all windows of the lane */
    struct list known, busy;
    unsigned open_targets;
    unsigned suspect;    /* the next rank to check, while a lock is slow to come */
    unsigned unfinished; /* batches and native operations */
    unsigned copied_at;  /* what `flushes` was when `copied` was last 0 */
    size_t copied;       /* by large mapped puts and gets */
    struct batch *spare_batch;
    char *fetched; /* room for the answer to a batch */

    /* The node's block; see block.h. */
    uint64_t block;
    size_t block_size;
    struct control *controls, *own_control;
    struct window_card *cards;
    void *exposed; /* the netmod's */

    struct region *regions; /* attached, in order */
    size_t region_capacity;
    struct task granting;     /* of the locks that remote origins wait for */
    struct list lock_waiters; /* see serve.c */
    MPIR_Group *origins;      /* between MPI_Win_post and its end; otherwise NULL */
    int origins_heard;        /* the members before this one have completed, or are `tested` */
    MPIR_Request *tested;     /* the receive that MPI_Win_test last left, or NULL */
    MPIR_Info *hints;
};

/* A rank's place among the window's ranks on this node, or -1. */
static inline int rank_on_node(const struct window *window, int rank)
{
    MPIR_Comm *comm = window->comm;
    if (!comm->node_comm)
        return rank == comm->rank ? 0 : -1;
    return comm->intranode_table[rank];
}

/* The window of this id on a lane, or NULL. */
struct window *window_by_id(const struct lane *lane, uint32_t id);

int window_hints_init(struct window *window, MPIR_Info *given);

/* target.c */

int target_meet(struct window *window, int rank, struct target **target);

static inline int window_target(struct window *window, int rank, struct target **target)
{
    *target = window->targets[rank];
    return likely(*target) ? MPI_SUCCESS : target_meet(window, rank, target);
}

void targets_free(struct window *window);

static inline void target_mark_busy(struct target *target)
{
    if (list_is_empty(&target->busy))
        list_append(&target->window->busy, &target->busy);
}

/* One turn of waiting, during which the lock is given up. */
int target_wait(struct target *target, struct waiter *waiter);
struct waiter target_waiter(const struct target *target);

/* IN_ORDER is AT_TARGET, but for batches that were entrusted to the target; see batch_entrust(). */
enum completion_level { AT_ORIGIN, IN_ORDER, AT_TARGET };
int target_finish(struct target *target, enum completion_level level);
int window_finish(struct window *window, enum completion_level level);

enum { MOST_UNFINISHED = 128 };

/* Waits while too much is unfinished, which bounds the memory of an epoch. */
int window_make_room(struct window *window);

/* Returns and clears the window's pending error, unless `error` is one already. */
int window_take_error(struct window *window, int error);

COLD int sync_error(const char *call, const char *problem);

/* passive.c: takes the lock that MPI_Win_lock_all put off. */
int target_lock_late(struct target *target);

#endif
