/* Opens the process's one netmod, whichever kind it is. That sets `netmod`. */
#ifndef METHANE_NETWORK_H
#define METHANE_NETWORK_H

#include "transport.h"

/* What all processes that talk to each other over the network must have alike. */
struct network_terms {
    char provider[44]; /* empty until they are settled */
    uint32_t address_format;
    uint32_t name_size;
    uint32_t key;              /* a digest of what the provider admits peers by, or 0 */
    uint32_t tagged, triggers; /* only within a job */
};

extern struct network {
    struct network_terms terms;
    char interface[64];
    /* The endpoint's name, followed by the port of its lifeline. */
    char address[ADDRESS_LIMIT];
} network;

enum { NETWORK_NAME_LIMIT = ADDRESS_LIMIT - sizeof(uint16_t) };

static inline size_t network_address_size(void)
{
    return network.terms.name_size + sizeof(uint16_t);
}

/* One kind of netmod. The two calls come in this order. */
struct driver {
    /* Finds what this host has, which is slow, and so is done before the terms are known.
     * `for_job`: the whole job does so, at start-up. `one_machine`: all peers are on this one. */
    int (*survey)(bool for_job, bool one_machine);
    /* Opens an endpoint on `network.terms`, or settles them, and fills in the rest of `network`. */
    int (*open)(const struct netmod **opened);
};

extern const struct driver ofi_driver, verbs_driver;

/* Collective over the job: opens one kind of endpoint everywhere, and fills the address table. */
int network_open_for_job(void);
/* For a job on one node that meets a process elsewhere. Needs lane 0's lock. */
int network_open_alone(const struct network_terms *terms);
/* Opens an endpoint as rank 0 of a job on several hosts would, for methane-info. */
int network_open_on_trial(void);
void network_close(void);

/* The MPI error for a peer that is lost. */
int network_unreachable(int peer, const char *cause);

#endif
