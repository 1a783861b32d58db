/* Finds the providers and interfaces that can carry MPI, best first. */
#ifndef METHANE_OFI_PROVIDER_H
#define METHANE_OFI_PROVIDER_H

#include "device.h"
#include "library.h"

/* What libfabric's attributes do not tell about a provider. */
enum provider_traits {
    /* The NIC matches messages and does atomics. */
    TRAIT_IN_HARDWARE = 1,
    /* A message of several datagrams is corrupted if a receive takes an earlier, unexpected message
     * of that peer while it arrives. So none may be longer than what can be injected. */
    TRAIT_SINGLE_DATAGRAMS = 2,
    /* A peek that claims can take an earlier receive's message (sockets), corrupt the queue of
     * unexpected ones (rxd), or get only the first segment of one (rxm, except over TCP). */
    TRAIT_UNSOUND_PEEK = 4,
    /* A send is only queued, and without the provider's own thread, stays until our next poll. */
    TRAIT_NEEDS_THREAD = 8,
    /* A fetching atomic can crash its target: its header has a count that was never set. */
    TRAIT_UNSOUND_ATOMICS = 16,
};

struct candidate {
    struct fi_info *info;
    unsigned traits;
    int provider_rank, interface_rank, position;
};

/* What libfabric is asked for, in this order. */
enum wants { WANTS_ORDERED_ATOMICS, WANTS_ATOMICS, WANTS_NO_ATOMICS, WANTS_COUNT };

struct candidates {
    struct candidate *each;
    size_t count;
    struct fi_info *infos[WANTS_COUNT]; /* its answers, which the candidates point into */
};

/* With `one_machine`, all peers are on this machine, and loopback is the best interface. */
int providers_find(bool one_machine, struct candidates *found);
void providers_release(struct candidates *found);

#endif
