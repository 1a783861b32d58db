/* Gives the core away when there is nothing to do. */
#ifndef METHANE_IDLE_H
#define METHANE_IDLE_H

#include "base/basics.h"

extern atomic_bool core_is_crowded; /* a hint, so relaxed */

void idle_init(void);

/* Whether other threads lately wanted this core, so that spinning would keep them waiting. */
static inline bool idle_is_crowded(void)
{
    return atomic_load_explicit(&core_is_crowded, memory_order_relaxed);
}

/* For a loop of tests that find nothing. The program may be working between them, so even in a
 * crowd it keeps the core for about as long as passing it on would take. */
enum { TESTS_PER_YIELD = 256, TESTS_PER_YIELD_IN_A_CROWD = 32 };

/* Yields, or where that is no use, may sleep for a moment. */
void idle_yield(void);

/* Yields, unless that has lately lost whole time slices. Returns whether it did. */
bool idle_pass_core(void);

/* Yields or sleeps, for a caller that has polled everything in vain and been idle for `idle_ns`.
 * Returns true if something woke it. */
bool idle_rest(uint64_t now, uint64_t idle_ns);

void idle_wake_threads(void);

#endif
