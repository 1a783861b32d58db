/* A queue of packets in shared memory, with one reader and one writer at a time.
 *
 * Each packet takes one slot, a cache line that holds its arrival mark, its header and, if it is
 * small, its body. A larger body goes in a byte ring behind the slots, at a place that both ends
 * work out alike. Since a slot's first word is always a mark, old payload is never taken for one.
 * Memory that is all zero is an empty ring. */
#ifndef METHANE_RING_H
#define METHANE_RING_H

#include "base/basics.h"
#include "generic/wire.h"
#include "shuttle.h"

enum { SLOT_BODY = 40, RING_BYTES_PER_SLOT = KIB, MARK_STAMP_BITS = 12, LARGEST_RING = 2 * MIB };

struct slot {
    _Atomic uint32_t mark; /* the body's size, above the low bits of the packet's count */
    uint32_t sender;       /* the writer's process number */
    struct packet header;
    char body[SLOT_BODY];
};
static_assert(sizeof(struct slot) == CACHE_LINE, "a slot is one cache line");

/* How much has passed one end. Both counts wrap around, and only their differences matter. */
struct ring_position {
    alignas(uint64_t) uint32_t slots;
    uint32_t bytes;
};

struct ring {
    /* Used in the ring from the lower rank of a pair to the higher. */
    alignas(SEPARATE) struct shuttle shuttle;
    alignas(SEPARATE) _Atomic uint32_t consumed_slots; /* these two are written by the reader */
    _Atomic uint32_t consumed_bytes;
    /* For a ring that several writers take turns at: their lock, and the state that it guards. */
    alignas(SEPARATE) _Atomic uint64_t holder; /* its process number plus one, or 0 */
    _Atomic(struct ring_position)
        shared_written; /* one store, since a holder may die at any time */
    struct ring_position shared_seen;
    alignas(SEPARATE) struct slot slots[];
};

/* One end's private view. */
struct ring_end {
    struct slot *slot; /* the next one, which `at.slots` names */
    struct ring *ring;
    char *bytes; /* which is also where the slots end */
    uint32_t byte_capacity, slot_count;
    bool bytes_are_mapped; /* see map_bytes() */
    struct ring_position at;
    struct ring_position seen; /* for the writer: what had been consumed when it last looked */
};

/* The memory that a ring takes. `byte_capacity` is a power of two from 4 KiB to LARGEST_RING. */
static inline size_t ring_footprint(size_t byte_capacity)
{
    return sizeof(struct ring) + byte_capacity / RING_BYTES_PER_SLOT * sizeof(struct slot) +
           byte_capacity;
}

static inline size_t ring_largest_body(size_t byte_capacity)
{
    return byte_capacity / 4;
}

static inline struct ring_end ring_open(void *memory, size_t byte_capacity)
{
    struct ring *ring = memory;
    size_t slots = byte_capacity / RING_BYTES_PER_SLOT;
    return (struct ring_end){.slot = ring->slots,
                             .ring = ring,
                             .bytes = (char *)&ring->slots[slots],
                             .byte_capacity = (uint32_t)byte_capacity,
                             .slot_count = (uint32_t)slots};
}

/* The byte count at which the next body starts. A body never wraps: it skips to the start. */
static inline uint32_t ring_body_start(const struct ring_end *end, size_t size)
{
    uint32_t until_wrap = end->byte_capacity - (end->at.bytes & (end->byte_capacity - 1));
    return end->at.bytes + (size > until_wrap ? until_wrap : 0);
}

static inline uint32_t ring_body_end(const struct ring_end *end, size_t size)
{
    return ring_body_start(end, size) + (uint32_t)round_up(size, CACHE_LINE);
}

static inline char *ring_body(const struct ring_end *end, size_t size)
{
    if (size <= SLOT_BODY)
        return end->slot->body;
    return end->bytes + (ring_body_start(end, size) & (end->byte_capacity - 1));
}

static ALWAYS_INLINE void ring_advance(struct ring_end *end, size_t size)
{
    end->at.slots++;
    end->slot = (char *)(end->slot + 1) == end->bytes ? end->ring->slots : end->slot + 1;
    if (size > SLOT_BODY)
        end->at.bytes = ring_body_end(end, size);
}

static ALWAYS_INLINE bool ring_has_room(const struct ring_end *writer, size_t size)
{
    return writer->at.slots - writer->seen.slots < writer->slot_count &&
           (size <= SLOT_BODY ||
            ring_body_end(writer, size) - writer->seen.bytes <= writer->byte_capacity);
}

/* Returns where to put the next packet's body, or NULL if the ring is full. */
static ALWAYS_INLINE void *ring_reserve(struct ring_end *writer, size_t size)
{
    if (!ring_has_room(writer, size)) {
        /* Acquire, paired with the releases in ring_consume(): the reader is done with the space.
         * Reading these only when the ring looks full keeps their line in the reader's cache. */
        struct ring *ring = writer->ring;
        writer->seen.slots = atomic_load_explicit(&ring->consumed_slots, memory_order_acquire);
        writer->seen.bytes = atomic_load_explicit(&ring->consumed_bytes, memory_order_acquire);
        if (!ring_has_room(writer, size))
            return NULL;
    }
    return ring_body(writer, size);
}

/* Packets count from 1, so that zeroed slots are empty. A ring has too few slots for the last
 * lap's stamp to be the same. */
static inline uint32_t ring_stamp(const struct ring_end *end)
{
    return (end->at.slots + 1) & ((1U << MARK_STAMP_BITS) - 1);
}

/* The slot's stores come one after another, so that its line changes hands only once. */
static ALWAYS_INLINE void ring_publish(struct ring_end *writer, uint32_t sender,
                                       struct packet header, size_t size)
{
    struct slot *slot = writer->slot;
    slot->sender = sender;
    slot->header = header;
    /* Release, paired with the acquire in ring_peek(): who sees the mark sees the packet. */
    atomic_store_explicit(&slot->mark, (uint32_t)size << MARK_STAMP_BITS | ring_stamp(writer),
                          memory_order_release);
    ring_advance(writer, size);
}

/* A store to a line that the reader holds waits for the line, and holds up all stores behind it. So
 * the writer takes several free slots' lines at once, whose waits then overlap. A prefetch would do
 * nothing, since the writer has a shared copy. Only for a ring with one writer. */
static ALWAYS_INLINE void ring_claim_ahead(const struct ring_end *writer)
{
    enum { FIRST = 2 /* the reader may be watching those before */, COUNT = 8 };
    uint32_t next = writer->at.slots;
    if (next % COUNT == 0 && next + FIRST + COUNT - writer->seen.slots <= writer->slot_count)
        for (uint32_t ahead = FIRST; ahead < FIRST + COUNT; ahead++)
            writer->ring->slots[(next + ahead) & (writer->slot_count - 1)].sender = 0;
}

/* Returns the next packet's slot and its body's size, or NULL. */
static ALWAYS_INLINE const struct slot *ring_peek(const struct ring_end *reader, size_t *size)
{
    uint32_t mark = atomic_load_explicit(&reader->slot->mark, memory_order_acquire);
    *size = mark >> MARK_STAMP_BITS;
    return (mark & ((1U << MARK_STAMP_BITS) - 1)) == ring_stamp(reader) ? reader->slot : NULL;
}

/* Asks for a short body's lines while we wait for its slot, so that they travel at the same time.
 */
static ALWAYS_INLINE void ring_expect(const struct ring_end *reader, size_t size)
{
    if (size > SLOT_BODY && size <= KIB)
        for (size_t line = 0; line < size; line += CACHE_LINE)
            __builtin_prefetch(ring_body(reader, size) + line);
}

/* These two ask for the lines of the packet after this one, so that they travel while we deal with
 * this one. Its body is guessed to be as long. */

static ALWAYS_INLINE void ring_look_ahead(const struct ring_end *reader)
{
    __builtin_prefetch(reader->slot + 1);
}

static ALWAYS_INLINE void ring_expect_after(const struct ring_end *reader, size_t size)
{
    if (size > SLOT_BODY && size <= KIB / 2)
        for (size_t line = 0; line < size; line += CACHE_LINE)
            __builtin_prefetch(ring_body(reader, size) + round_up(size, CACHE_LINE) + line);
}

static ALWAYS_INLINE void ring_consume(struct ring_end *reader, size_t size)
{
    ring_advance(reader, size);
    if (size > SLOT_BODY)
        atomic_store_explicit(&reader->ring->consumed_bytes, reader->at.bytes,
                              memory_order_release);
    atomic_store_explicit(&reader->ring->consumed_slots, reader->at.slots, memory_order_release);
}

/* Makes the caller the writer of a shared ring, if `holder` is. Acquire, paired with the release in
 * ring_give_back(), for the last writer's position. */
static inline bool ring_take_from(struct ring_end *writer, uint64_t holder, uint32_t sender)
{
    if (atomic_load_explicit(&writer->ring->holder, memory_order_relaxed) != holder ||
        !atomic_compare_exchange_strong_explicit(&writer->ring->holder, &holder,
                                                 (uint64_t)sender + 1, memory_order_acquire,
                                                 memory_order_relaxed))
        return false;
    writer->at = atomic_load_explicit(&writer->ring->shared_written, memory_order_relaxed);
    writer->seen = writer->ring->shared_seen;
    writer->slot = &writer->ring->slots[writer->at.slots & (writer->slot_count - 1)];
    return true;
}

static inline bool ring_try_take(struct ring_end *writer, uint32_t sender)
{
    return ring_take_from(writer, 0, sender);
}

static inline void ring_give_back(const struct ring_end *writer)
{
    struct ring *ring = writer->ring;
    atomic_store_explicit(&ring->shared_written, writer->at, memory_order_relaxed);
    ring->shared_seen = writer->seen;
    atomic_store_explicit(&ring->holder, 0, memory_order_release);
}

/* Frees a ring whose holder has died, perhaps after publishing one more packet. */
static inline void ring_recover(struct ring_end *writer, uint64_t dead_holder, uint32_t sender)
{
    size_t size;
    if (!ring_take_from(writer, dead_holder, sender))
        return;
    if (ring_peek(writer, &size))
        ring_advance(writer, size);
    ring_give_back(writer);
}

#endif
