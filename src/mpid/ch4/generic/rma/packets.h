/* The handlers of one-sided packets; see wire.h. */
#ifndef METHANE_RMA_PACKETS_H
#define METHANE_RMA_PACKETS_H

#include "lane.h"

bool rma_on_batch(struct link *link, struct packet header, const void *body, size_t size);
bool rma_on_lock(struct link *link, struct packet header, const void *body, size_t size);
bool rma_on_unlock(struct link *link, struct packet header, const void *body, size_t size);
bool rma_on_done(struct link *link, struct packet header, const void *body, size_t size);

/* The task that answers lock requests as they are granted. */
bool rma_grant_locks(struct task *task);

void rma_finalize(void);

#endif
