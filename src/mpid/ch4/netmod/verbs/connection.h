/* A link over verbs: a reliable queue pair on each rail, made on first use. */
#ifndef METHANE_VERBS_CONNECTION_H
#define METHANE_VERBS_CONNECTION_H

#include "frame.h"
#include "generic/link.h"
#include "queue.h"

/* Our end of the peer's ring. */
struct ring_writer {
    struct ring_offer offer;
    bool open;
    unsigned next, free_slots;
};

struct ring_reader {
    struct list node; /* among the rings that are polled, unless it is RING_CLOSED */
    enum { RING_CLOSED, RING_OPEN, RING_PAUSING } state;
    struct ibv_mr *region; /* NULL until it is first offered */
    bool checksummed;
    unsigned next;
    unsigned missed; /* frames that a ring could have carried, since the last offer or refusal */
};

struct verbs_link {
    struct link link;
    struct list opened;    /* among the links that have queue pairs */
    struct list attention; /* among those that the next poll looks after */
    int loss;              /* the error that the link is about to fail with */

    enum connection_stage stage;
    struct queue *queues; /* by rail */
    int queue_count;
    struct ibv_ah *route; /* for greetings */
    uint64_t greet_at_ns, greeting_pause_ns;

    struct {
        struct parcel *parcel; /* holds the frame that is being filled, or is NULL */
        struct frame frame;
        struct packet cached;
        uint16_t sequence;
        unsigned credits, granted; /* of the peer's buffers: what is left, out of how many */
        struct ring_writer ring;
    } out;
    struct {
        struct list parcels; /* frames that have arrived, and wait to be delivered */
        struct packet cached;
        uint16_t sequence;
        unsigned buffers_owed, slots_owed;
        struct ring_reader ring;
    } in;

    /* From the last NOTICE_KEYS. */
    uint32_t stripe_keys[MOST_RAILS];
    int stripe_count;
};

static inline struct verbs_link *verbs_link_of(struct link *link)
{
    return CONTAINER_OF(link, struct verbs_link, link);
}

/* The transport's connect() and disconnect(). The first takes nothing from the device. */
int connection_create(struct lane *lane, int peer, struct link **created);
void connection_destroy(struct link *generic);

/* Opens the queue pair for greetings, and gives its address. */
int connections_open(struct port_address *address);
void connections_close(void);

/* Opens the queue pairs of an unused link, and greets the peer. */
COLD void connection_call(struct verbs_link *link);

/* Returns whether the link can send. If not, it starts to connect. */
static inline bool connection_is_ready(struct verbs_link *link)
{
    if (unlikely(link->stage == CONNECTION_UNUSED))
        connection_call(link);
    return link->stage == CONNECTION_READY && !link->loss;
}

/* The link to a remote peer, or to this process itself through its own device. */
struct verbs_link *connection_to(int peer);

/* A receive has completed. This takes over its parcel. */
void connection_on_arrival(const struct ibv_wc *completion, struct parcel *parcel);

/* Has the next poll look after the link. */
void connection_attend(struct verbs_link *link);
/* Does so for all that asked. `drained` says that no completion is waiting. Returns whether
 * anything happened. */
bool connections_tend(bool drained);

/* Both fail the link in a later poll, once what has arrived is delivered. With no link, the second
 * ends the job. */
COLD void connection_lose(struct verbs_link *link, int error);
COLD void connection_break(struct verbs_link *link, const char *cause);

/* Ends all that a lost link has under way. */
void connection_stop(struct verbs_link *link);

#endif
