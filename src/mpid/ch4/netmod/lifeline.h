/* Tells a peer that is gone or unreachable from one that merely is not calling MPI.
 *
 * A provider cannot: its connections need the peer's own polling, so both look like silence. Each
 * process therefore also listens on a TCP port, where it serves no one. Its kernel alone completes
 * a connection there, answers keep-alive probes, and resets it when the process ends. */
#ifndef METHANE_LIFELINE_H
#define METHANE_LIFELINE_H

#include "generic/link.h"

/* Listens on the host in `network.address`, if the netmod finds one, and appends the port. */
int lifeline_open(void);
void lifeline_close(void);

/* A netmod's check(). */
int lifeline_check(struct link *link);
/* Stops watching the peer, until the next check. */
void lifeline_drop(struct link *link);

#endif
