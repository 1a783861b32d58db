/* Keeps each rank's working time in its mailbox. */
#include "workload.h"
#include "segment.h"

static uint64_t worked_ns(const struct mailbox *mailbox, uint64_t now)
{
    uint64_t since = atomic_load_explicit(&mailbox->working_since_ns, memory_order_relaxed);
    return atomic_load_explicit(&mailbox->worked_ns, memory_order_relaxed) +
           (since && since < now ? now - since : 0);
}

void workload_resume(uint64_t now)
{
    atomic_store_explicit(&own_mailbox->working_since_ns, now, memory_order_relaxed);
}

void workload_pause(uint64_t now)
{
    atomic_store_explicit(&own_mailbox->worked_ns, worked_ns(own_mailbox, now),
                          memory_order_relaxed);
    workload_resume(0);
}

uint64_t workload_total_ns(uint64_t now)
{
    uint64_t total = 0;
    for (uint32_t rank = 0; rank < own_segment->header->ranks; rank++)
        total += worked_ns(&own_segment->header->mailboxes[rank], now);
    return total;
}
