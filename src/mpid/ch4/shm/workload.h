/* How long the node's ranks have spent working, which is all their time but yields and sleeps.
 * It is only a hint, and a rank's threads share one count. */
#ifndef METHANE_WORKLOAD_H
#define METHANE_WORKLOAD_H

#include <stdint.h>

void workload_resume(uint64_t now);
void workload_pause(uint64_t now);

/* The sum over all ranks. */
uint64_t workload_total_ns(uint64_t now);

#endif
