/* hwloc's picture of the machine, which the host keeps. Making it took two thirds of start-up, and
 * most jobs never look at it, so that waits until one does. */
#ifndef METHANE_TOPOLOGY_H
#define METHANE_TOPOLOGY_H

/* Must come before any call of the host's MPIR_hwtopo_ functions. */
void topology_load(void);

#endif
