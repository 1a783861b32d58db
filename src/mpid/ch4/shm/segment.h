/* A job's shared memory on one node: a single nameless, sparse file.
 *
 * Every rank maps its fixed part, which holds mailboxes and rings. Blocks come after that, and are
 * mapped by whoever needs them. A block's name is its offset, which is never used twice, so a stale
 * mapping can never show another block. Memory is reserved before use, so no access raises SIGBUS.
 */
#ifndef METHANE_SEGMENT_H
#define METHANE_SEGMENT_H

#include "base/list.h"
#include "peers.h"

#include <sched.h>

enum sleep_state { AWAKE, ASLEEP, ASLEEP_FOR_ROOM };

struct mailbox {
    /* Set by the owner, and cleared by whoever rings its doorbell. */
    alignas(SEPARATE) _Atomic(enum sleep_state) sleep;
    alignas(SEPARATE) _Atomic uint64_t worked_ns; /* these two: see workload.h */
    _Atomic uint64_t working_since_ns;
    alignas(SEPARATE) atomic_uint rings_lent; /* senders count it up */
    atomic_bool finalizing;
    /* Written once at start-up. A pid may name some other process in the reader's namespace, so it
     * is trusted only after `nonce` has been read back from `nonce_address`. */
    int32_t pid;
    uint64_t nonce, nonce_address;
    int32_t numa_domain, cache; /* hwloc's objects that cover the cores it is bound to */
};

struct segment_header {
    uint32_t version;
    uint32_t ranks, rings, ring_capacity;
    uint64_t addresses_offset, rings_offset, fixed_size;
    _Atomic uint64_t end;                     /* of the last block */
    atomic_uint joined;                       /* ranks that have mapped it */
    atomic_bool threaded;                     /* some rank has asked for MPI_THREAD_MULTIPLE */
    _Atomic uint64_t cores[CPU_SETSIZE / 64]; /* a bit for each that some rank may run on */
    struct mailbox mailboxes[];
};

struct segment {
    int file;
    struct segment_header *header; /* the fixed part */
    struct list views;             /* of blocks, the most recently used first */
};

extern struct segment *own_segment;
extern struct mailbox *own_mailbox;

/* Collective over the node: its first rank makes `own_segment`, and hands it to the others. */
int segment_join(void);

/* Maps the segment that a process of another job offers. */
int segment_attach(const struct job *job, int rank, struct segment **segment);
void segment_detach(struct segment *segment);

/* Meaningful once all ranks have passed a barrier after MPID_Init. */
static inline bool segment_is_threaded(const struct segment *segment)
{
    return segment->header->threaded;
}

/* The node's one table of network addresses, by world rank. */
static inline char *segment_addresses(const struct segment *segment)
{
    return (char *)segment->header + segment->header->addresses_offset;
}

/* A rank's inbox for a lane, if `index` is below LANES; after those come the rings that it lends.
 */
void *segment_ring(const struct segment *segment, int local_rank, int index);

/* Reserves memory within the fixed part. Harmless if it was already. Sets errno on failure. */
bool segment_reserve(const struct segment *segment, const void *memory, size_t size);
int segment_shortage(size_t size);

/* Makes a zeroed block in our own segment, reserved unless told not to. Returns 0 and sets errno on
 * failure. */
enum { BLOCK_ALIGNMENT = 2 * MIB };
uint64_t segment_add_block(size_t size, bool reserve);
bool segment_reserve_block(const struct segment *segment, uint64_t offset, size_t size);
void segment_remove_block(const struct segment *segment, uint64_t block, size_t size);

/* Maps a block, or returns NULL and sets errno. The mapping lasts until a matching unview, and is
 * then kept for a while. */
char *segment_view(struct segment *segment, uint64_t block, size_t size);
void segment_unview(struct segment *segment, uint64_t block, bool for_good);

#endif
