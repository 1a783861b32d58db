/* The process's one libfabric endpoint, and the operations posted to it, under lane 0's lock. */
#ifndef METHANE_OFI_ENDPOINT_H
#define METHANE_OFI_ENDPOINT_H

#include "generic/link.h"
#include "library.h"
#include "netmod/network.h"
#include "provider.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

struct ofi_link {
    struct link link;
    fi_addr_t address;
    const struct job *job; /* the peer's */

    int provider_error;         /* what the link is about to fail with */
    bool greeted;               /* we have asked it to speak */
    bool heard;                 /* it has, so it knows our address */
    uint32_t next_out, next_in; /* frames' sequence numbers */
    struct frame *filling;      /* the frame that packets are added to */
    struct list early_frames;   /* received ahead of their turn */
};

static inline struct ofi_link *ofi_link_of(const struct link *link)
{
    return CONTAINER_OF(link, struct ofi_link, link);
}

/* No launcher's barrier spans two jobs, so only delivery tells when a foreign link may close. */
static inline uint64_t completion_level(const struct ofi_link *link)
{
    return FI_COMPLETION |
           (peer_is_foreign(link->link.peer) ? FI_DELIVERY_COMPLETE : FI_INJECT_COMPLETE);
}

struct completion {
    int error; /* 0, or a positive libfabric error */
    size_t size;
    uint64_t tag, data;
};

/* Anything that the provider completes. Each is in one of the endpoint's lists until it ends. */
struct operation {
    struct fi_context2 context;
    struct list node;
    ssize_t (*post)(struct operation *operation);
    void (*done)(struct operation *operation, const struct completion *completion);
    struct ofi_link *link;     /* NULL if it names no peer */
    struct transfer *transfer; /* NULL if it serves none, or that one was abandoned */
    bool cancelling;
};

extern struct endpoint {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *addresses;
    struct fid_cq *completions;
    struct fid_ep *endpoint;
    int wait_descriptor; /* or -1 */
    unsigned traits;
    size_t inject_size, largest_message;
    unsigned tag_bits; /* of MPI's tag, in the match bits */

    uint64_t disguise;            /* xored into all match bits but a bulk transfer's */
    fi_addr_t *neighbours;        /* by local rank */
    struct list posted, deferred; /* operations; each came from malloc */
    bool poll_again;              /* done() has posted something that may be complete already */
    bool uneventful;              /* done() found that its completion changed nothing */
} ofi;

/* Returns 0 or a negative libfabric error, and names the call that failed. */
int endpoint_open(const struct candidate *candidate, const char **failed_call);
void endpoint_close(void);

bool endpoint_poll(void);
bool endpoint_prepare_sleep(int *descriptor);

/* Posts the operation now, or in later polls if the provider has no room. done() reports errors. */
void operation_start(struct operation *operation);

/* Posts it now or not at all. On any error but -FI_EAGAIN, the link has failed. */
bool operation_try(struct operation *operation);

/* Interprets the result of a call that makes no completion in the same way. */
bool endpoint_accepted(struct ofi_link *link, ssize_t result);

void operation_abandon(struct transfer *transfer);

/* Enters the peer in the provider's table of addresses. Returns an MPI error. */
int endpoint_insert(int peer, fi_addr_t *address);

/* Also of a neighbour, which has no link of ours. Failure ends the job. */
fi_addr_t endpoint_address(int peer);

#endif
