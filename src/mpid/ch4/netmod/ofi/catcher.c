/* Serves the receives and probes that the provider cannot have.
 *
 * A wildcard receive may be matched from shared memory too, and posting it to two matchers would
 * race. So it stays in ours, and the context's "catcher" brings the provider's messages up to it,
 * one at a time and oldest first: by a receive for anything, or for a probe, by peek and claim.
 *
 * MPI's order holds because a receive goes to the provider only while no earlier one is held and no
 * fetch is under way. So all that the provider has are older than all that we hold. */
#include "generic/request.h"
#include "tagged.h"

enum fetch_step { FETCH_NONE, FETCH_RECEIVING, FETCH_PEEKING, FETCH_CLAIMING };

struct catcher {
    uint32_t context;
    size_t held;         /* receives in our own matcher */
    struct fetch *fetch; /* NULL unless a fetch is under way */
    UT_hash_handle hh;
};

struct fetch {
    struct operation operation;
    struct catcher *catcher;
    enum fetch_step step;
    char bytes[MOST_EAGER];
};

static struct catcher *catchers; /* by context */

static struct catcher *find(uint32_t context)
{
    struct catcher *catcher;
    HASH_FIND_INT(catchers, &context, catcher);
    return catcher;
}

static struct catcher *find_or_add(uint32_t context)
{
    struct catcher *catcher = find(context);
    if (!catcher) {
        catcher = allocate_or_die(sizeof *catcher, "a wildcard receive");
        *catcher = (struct catcher){.context = context};
        HASH_ADD_INT(catchers, context, catcher, MPL_MEM_OTHER);
    }
    return catcher;
}

static void remove_if_idle(struct catcher *catcher)
{
    if (catcher->held == 0 && !catcher->fetch) {
        HASH_DEL(catchers, catcher);
        free(catcher);
    }
}

static ssize_t post_fetch(struct operation *operation)
{
    static const uint64_t flags[] = {
        [FETCH_PEEKING] = FI_PEEK | FI_CLAIM, [FETCH_CLAIMING] = FI_CLAIM, [FETCH_RECEIVING] = 0};
    struct fetch *fetch = CONTAINER_OF(operation, struct fetch, operation);
    struct envelope anything = {fetch->catcher->context, MPI_ANY_SOURCE, MPI_ANY_TAG};
    struct iovec bytes = {fetch->bytes, sizeof fetch->bytes};
    struct fi_msg_tagged message = {.msg_iov = &bytes,
                                    .iov_count = fetch->step != FETCH_PEEKING,
                                    .addr = FI_ADDR_UNSPEC,
                                    .tag = tagged_wanted_bits(anything),
                                    .ignore = tagged_ignored_bits(anything),
                                    .context = operation};
    return fi_trecvmsg(ofi.endpoint, &message, FI_COMPLETION | flags[fetch->step]);
}

static enum fetch_step next_step(const struct fetch *fetch, bool succeeded)
{
    if (fetch->step == FETCH_PEEKING && succeeded)
        return FETCH_CLAIMING;
    if (fetch->catcher->held > 0)
        return FETCH_RECEIVING;
    return fetch->step == FETCH_CLAIMING ? FETCH_PEEKING : FETCH_NONE;
}

static void on_fetch(struct operation *operation, const struct completion *completion)
{
    struct fetch *fetch = CONTAINER_OF(operation, struct fetch, operation);
    struct matched matched;
    if (!completion->error && fetch->step != FETCH_PEEKING &&
        tagged_decode(completion, fetch->bytes, &matched))
        packet_arrived(matched.link, matched.header, matched.body, matched.size);
    ofi.uneventful = completion->error != 0;

    fetch->step = next_step(fetch, !completion->error);
    if (fetch->step != FETCH_NONE) {
        ofi.poll_again |= fetch->step != FETCH_RECEIVING;
        operation_start(operation);
        return;
    }
    fetch->catcher->fetch = NULL;
    remove_if_idle(fetch->catcher);
    free(fetch);
}

static void start_fetch(struct catcher *catcher, enum fetch_step step)
{
    if (catcher->fetch)
        return;
    struct fetch *fetch = catcher->fetch = allocate_or_die(sizeof *fetch, "a wildcard receive");
    fetch->operation = (struct operation){.post = post_fetch, .done = on_fetch};
    fetch->catcher = catcher;
    fetch->step = step;
    operation_start(&fetch->operation);
}

bool catcher_is_engaged(uint32_t context)
{
    return find(context) != NULL;
}

void catcher_hold(struct transfer *receive, uint32_t context)
{
    struct catcher *catcher = receive->netmod = find_or_add(context);
    catcher->held++;
    start_fetch(catcher, FETCH_RECEIVING);
}

/* While a receive is held a fetch is under way, and its end removes the catcher. */
void catcher_withdraw(struct transfer *receive)
{
    ((struct catcher *)receive->netmod)->held--;
    receive->netmod = NULL;
}

void catcher_probe(uint32_t context)
{
    start_fetch(find_or_add(context),
                ofi.traits & TRAIT_UNSOUND_PEEK ? FETCH_RECEIVING : FETCH_PEEKING);
}

void catcher_forget(uint32_t context)
{
    struct catcher *catcher = find(context);
    if (catcher && catcher->fetch->step == FETCH_RECEIVING)
        fi_cancel(&ofi.endpoint->fid, &catcher->fetch->operation);
}

/* The endpoint frees their operations. */
void catchers_close(void)
{
    struct catcher *first = catchers;
    HASH_CLEAR(hh, catchers);
    while (first) {
        struct catcher *next = first->hh.next;
        free(first);
        first = next;
    }
}
