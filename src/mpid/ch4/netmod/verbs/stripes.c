/* Moves a large payload in stripes, each of which the receiver registers with one rail alone.
 *
 *   OFFER ->  <- KEYS, ACCEPT  a write on each rail ->  LANDED ->
 *
 * A receiver that cannot register its buffer sends no keys, and gets the payload in packets. */
#include "stripes.h"
#include "copy.h"
#include "generic/request.h"
#include "packets.h"

enum { LEAST_STRIPE = 64 * KIB };

struct landing {
    int count;
    struct ibv_mr *regions[MOST_RAILS];
};

struct departure {
    struct transfer *send;
    int stripes_left;
    bool failed;
};

static size_t stripe_start(size_t size, int index, int count)
{
    return index == count ? size : size / (size_t)count / CACHE_LINE * CACHE_LINE * (size_t)index;
}

static size_t stripe_size(size_t size, int index, int count)
{
    return stripe_start(size, index + 1, count) - stripe_start(size, index, count);
}

static int most_stripes(const struct verbs_link *link, size_t size)
{
    return (int)clamp(size / LEAST_STRIPE, 1, (size_t)link->queue_count);
}

/* Receiving */

static void close_landing(struct transfer *receive)
{
    struct landing *landing = receive->netmod;
    while (landing->count > 0)
        ibv.dereg_mr(landing->regions[--landing->count]);
    free(landing);
    receive->netmod = NULL;
}

void stripes_receive(struct link *generic, struct transfer *receive, struct place *place)
{
    struct landing *landing = receive->netmod = calloc(1, sizeof *landing);
    if (!landing)
        return;
    int count = most_stripes(verbs_link_of(generic), receive->size);
    uint32_t keys[MOST_RAILS];
    for (int rail = 0; rail < count; rail++) {
        struct ibv_mr *region = rail_register(
            &rails[rail], receive->buffer.base + stripe_start(receive->size, rail, count),
            stripe_size(receive->size, rail, count),
            IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
        if (!region) {
            close_landing(receive);
            return;
        }
        landing->regions[landing->count++] = region;
        keys[rail] = region->rkey;
    }
    /* Control packets keep their order, so these come just before the caller's PACKET_ACCEPT. */
    link_send_control(generic, notice_header(NOTICE_KEYS), keys, (size_t)count * sizeof *keys);
    *place = (struct place){.reachable = true, .address = (uintptr_t)receive->buffer.base};
}

static bool on_landed(struct verbs_link *link, uint32_t id)
{
    struct transfer *receive = transfer_by_id(&link->link, id);
    if (!receive || receive->stage != RECEIVE_MOVING || !receive->netmod)
        return false;
    close_landing(receive);
    transfer_finished(receive);
    return true;
}

bool stripes_on_notice(struct verbs_link *link, const struct record *notice)
{
    if (notice->header.id == NOTICE_LANDED)
        return on_landed(link, (uint32_t)notice->header.amount);
    if (notice->size > sizeof link->stripe_keys)
        return false;
    memcpy(link->stripe_keys, notice->body, notice->size);
    link->stripe_count = (int)(notice->size / sizeof *link->stripe_keys);
    return true;
}

/* Sending */

/* The send is complete only once this has left, since its owner may then stop calling MPI. */
static bool write_landed(struct link *link, struct outgoing *outgoing)
{
    struct transfer *send = CONTAINER_OF(outgoing, struct transfer, outgoing);
    struct packet header = notice_header(NOTICE_LANDED);
    header.amount = send->partner;
    if (!link_write(link, header, &(struct buffer){0}, 0, 0))
        return false;
    link_finish_send(link, send);
    return true;
}

/* After an error, the failure of the link completes the send. */
static void on_stripe(void *context, int error)
{
    struct departure *departure = context;
    departure->failed |= error != MPI_SUCCESS;
    if (--departure->stripes_left > 0)
        return;
    struct transfer *send = departure->send;
    send->netmod = NULL;
    send->outgoing.write = write_landed;
    list_init(&send->outgoing.node);
    if (!departure->failed)
        link_queue(send->link, &send->outgoing);
    free(departure);
}

bool stripes_send(struct link *generic, struct transfer *send)
{
    struct verbs_link *link = verbs_link_of(generic);
    if (link->loss)
        return false; /* it waits in the backlog, to fail with the link */
    int count = link->stripe_count;
    link->stripe_count = 0;
    if (count == 0 || count > most_stripes(link, send->size))
        link_reject(generic, (struct packet){.kind = PACKET_ACCEPT});
    struct departure *departure = send->netmod = allocate_or_die(sizeof *departure, "a transfer");
    *departure = (struct departure){.send = send, .stripes_left = count};
    for (int rail = 0; rail < count; rail++) {
        size_t start = stripe_start(send->size, rail, count);
        rdma_copy_start(&link->queues[rail],
                        (struct rdma_copy){.local = send->buffer.base + start,
                                           .remote = send->place.address + start,
                                           .key = link->stripe_keys[rail],
                                           .size = stripe_size(send->size, rail, count),
                                           .confirms = rail > 0, /* LANDED follows on rail 0 */
                                           .done = on_stripe,
                                           .context = departure});
    }
    return true;
}

void stripes_abandon(struct transfer *transfer)
{
    struct verbs_link *link = verbs_link_of(transfer->link);
    connection_lose(link, link->link.error);
    connection_stop(link);
    if (!transfer_is_send(transfer))
        close_landing(transfer);
}
