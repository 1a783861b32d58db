/* Connects links by datagrams, looks after them in each poll, and ends those that are lost.
 *
 *   CALLING ->   <- JOINED   READY ->
 *
 * Each end repeats its greeting until it is ready, and answers every greeting of a peer that is
 * not. So a lost datagram, or both ends calling at once, needs no rule of its own. */
#include "connection.h"
#include "fast_path.h"
#include "inbox.h"
#include "netmod/network.h"
#include "packets.h"
#include "settings.h"
#include "tally.h"

static const uint64_t FIRST_PAUSE_NS = 20 * MILLISECOND, LONGEST_PAUSE_NS = SECOND;

static struct queue greetings;
static struct link *loopback;
static struct list opened = {&opened, &opened}; /* links that have queue pairs */
static struct list attention = {&attention, &attention};

int connection_create(struct lane *lane, int peer, struct link **created)
{
    (void)lane;
    (void)peer;
    struct verbs_link *link = calloc(1, sizeof *link);
    if (!link)
        return out_of_memory("a connection");
    link->link.packet_limit = link->link.least_part = LARGEST_BODY;
    link->out.sequence = link->in.sequence = FIRST_FRAME;
    list_init(&link->opened);
    list_init(&link->attention);
    list_init(&link->in.parcels);
    list_init(&link->in.ring.node);
    *created = &link->link;
    return MPI_SUCCESS;
}

/* A link over the network lasts until after connections_close(). */
void connection_destroy(struct link *generic)
{
    free(verbs_link_of(generic));
}

void connection_attend(struct verbs_link *link)
{
    if (list_is_empty(&link->attention))
        list_append(&attention, &link->attention);
}

/* Losing */

void connection_lose(struct verbs_link *link, int error)
{
    if (&link->link == loopback)
        device_fatal(error);
    if (!link->loss)
        link->loss = error;
    connection_attend(link);
}

void connection_break(struct verbs_link *link, const char *cause)
{
    if (!link)
        device_fatal(device_error(MPI_ERR_OTHER,
                                  "rank %d on %s can no longer use %s: %s. See the kernel's log, "
                                  "and what ibv_devinfo shows.",
                                  MPIR_Process.rank, host_name(), network.interface, cause));
    if (!link->loss)
        connection_lose(link, network_unreachable(link->link.peer, cause));
}

void connection_stop(struct verbs_link *link)
{
    for (int rail = 0; rail < link->queue_count; rail++)
        queue_stop(&link->queues[rail], link->loss);
    if (link->out.parcel)
        parcel_return(rails, link->out.parcel);
    link->out.parcel = NULL;
}

/* Connecting */

static int open_queues(struct verbs_link *link)
{
    link->stage = CONNECTION_CALLING;
    link->greeting_pause_ns = FIRST_PAUSE_NS;
    list_append(&opened, &link->opened);
    link->queues = calloc((size_t)rail_count, sizeof *link->queues);
    int error = link->queues ? MPI_SUCCESS : out_of_memory("a connection");
    for (; !error && link->queue_count < rail_count; link->queue_count++)
        error = queue_open(&link->queues[link->queue_count], &rails[link->queue_count], link);
    return error;
}

static int join_queues(struct verbs_link *link, const struct greeting *greeting)
{
    while (link->queue_count > greeting->rail_count)
        queue_close(&link->queues[--link->queue_count]);
    int error = MPI_SUCCESS;
    for (int rail = 0; !error && rail < link->queue_count; rail++)
        error = queue_join(&link->queues[rail], &greeting->rails[rail]);
    link->out.credits = link->out.granted = greeting->credits;
    link->stage = CONNECTION_JOINED;
    tally.connections++;
    return error;
}

static struct greeting greeting_for(const struct verbs_link *link)
{
    struct greeting greeting = {.secret = peer_describe(link->link.peer).job->network_secret,
                                .sender = own_number(),
                                .credits = (uint16_t)settings.verbs_credits,
                                .stage = link->stage,
                                .rail_count = (uint8_t)link->queue_count};
    for (int rail = 0; rail < link->queue_count; rail++)
        greeting.rails[rail] = queue_address(&link->queues[rail]);
    return greeting;
}

/* It goes to the address that the peer published, whoever asked. Without room, a ready link's is
 * as good as lost, and any other's is tried again in the next poll. */
static void greet(struct verbs_link *link)
{
    struct verbs_name name;
    memcpy(&name, peer_describe(link->link.peer).address, sizeof name);
    struct ibv_ah_attr route = rail_route(rails, &name.greetings);
    if (!link->route)
        link->route = ibv.create_ah(rails->domain, &route);
    if (!link->route) {
        connection_break(link, strerror(errno));
        return;
    }
    connection_attend(link);
    struct parcel *parcel = queue_take_parcel(&greetings, 1);
    if (!parcel)
        return;
    *(struct greeting *)parcel->bytes = greeting_for(link);
    struct ibv_send_wr request = {.opcode = IBV_WR_SEND,
                                  .wr.ud = {link->route, name.greetings.queue, GREETING_KEY}};
    queue_post(&greetings, &request, parcel_bytes(parcel, sizeof(struct greeting)),
               (struct posting){.parcel = parcel});
    link->greet_at_ns = now_ns() + link->greeting_pause_ns;
    link->greeting_pause_ns = smaller(2 * link->greeting_pause_ns, LONGEST_PAUSE_NS);
}

void connection_call(struct verbs_link *link)
{
    int error = link->loss ? link->loss : open_queues(link);
    if (error)
        connection_lose(link, error);
    else
        greet(link);
}

/* One from a job that we have yet to meet is dropped, and comes again. */
static void on_greeting(const struct greeting *greeting)
{
    if (greeting->secret != own_job.network_secret || greeting->rail_count == 0 ||
        greeting->rail_count > MOST_RAILS || greeting->credits == 0)
        return;
    struct link *sender = lane_link_from(&lanes[0], greeting->sender);
    if (!sender || sender->local || verbs_link_of(sender)->loss)
        return;
    struct verbs_link *link = verbs_link_of(sender);
    int error = link->stage == CONNECTION_UNUSED ? open_queues(link) : MPI_SUCCESS;
    if (!error && link->stage == CONNECTION_CALLING)
        error = join_queues(link, greeting);
    if (error) {
        connection_lose(link, error);
        return;
    }
    if (greeting->stage >= CONNECTION_JOINED)
        link->stage = CONNECTION_READY;
    if (greeting->stage != CONNECTION_READY)
        greet(link);
}

/* A frame's immediate data names its sender, and must agree with the queue pair that it came on. */
static struct verbs_link *sender_of(const struct ibv_wc *completion)
{
    int peer =
        completion->wc_flags & IBV_WC_WITH_IMM ? peer_by_number(completion->imm_data) : NO_PEER;
    struct link *known = peer == NO_PEER ? NULL : lane_known_link(&lanes[0], peer);
    if (!known || known->local)
        return NULL;
    struct verbs_link *link = verbs_link_of(known);
    return link->stage >= CONNECTION_JOINED && link->queues->pair->qp_num == completion->qp_num
               ? link
               : NULL;
}

void connection_on_arrival(const struct ibv_wc *completion, struct parcel *parcel)
{
    parcel->size = completion->byte_len;
    if (completion->qp_num == greetings.pair->qp_num) {
        /* A datagram lands behind room for its routing header. */
        if (parcel->size == sizeof(struct ibv_grh) + sizeof(struct greeting))
            on_greeting((const struct greeting *)(parcel->bytes + sizeof(struct ibv_grh)));
        verbs_inbox_post(parcel);
        return;
    }
    struct verbs_link *link = sender_of(completion);
    if (!link) {
        verbs_inbox_post(parcel);
        return;
    }
    link->stage = CONNECTION_READY; /* the peer's last greeting may have been lost */
    packets_on_frame(link, parcel);
}

static COLD void open_loopback(void)
{
    int error = connection_create(&lanes[0], MPIR_Process.rank, &loopback);
    if (error)
        device_fatal(error);
    link_init(loopback, &netmod->transport, &lanes[0], MPIR_Process.rank);
    struct verbs_link *link = verbs_link_of(loopback);
    error = open_queues(link);
    if (!error) {
        struct greeting own = greeting_for(link);
        own.rail_count = 1;
        error = join_queues(link, &own);
    }
    if (error)
        device_fatal(error);
    link->stage = CONNECTION_READY;
}

struct verbs_link *connection_to(int peer)
{
    if (peer != MPIR_Process.rank)
        return verbs_link_of(lane_known_link(&lanes[0], peer));
    if (!loopback)
        open_loopback();
    return verbs_link_of(loopback);
}

/* Tending */

static bool tend_lost(struct verbs_link *link, bool drained)
{
    if (!drained) {
        connection_attend(link);
        return false;
    }
    connection_stop(link);
    fast_path_close(link);
    link_fail(&link->link, link->loss);
    return true;
}

static bool tend(struct verbs_link *link, bool drained)
{
    bool moved = packets_deliver(link);
    if (link->loss)
        return tend_lost(link, drained) || moved;
    bool unfinished = link->stage != CONNECTION_READY || !packets_repay(link);
    if (link->stage != CONNECTION_READY && now_ns() >= link->greet_at_ns)
        greet(link);
    for (int rail = 0; rail < link->queue_count; rail++) {
        moved |= queue_advance(&link->queues[rail]);
        unfinished |= !list_is_empty(&link->queues[rail].waiting);
    }
    if (unfinished)
        connection_attend(link);
    return moved;
}

bool connections_tend(bool drained)
{
    bool moved = false;
    struct list round;
    for (list_take_all(&round, &attention); !list_is_empty(&round);)
        moved |= tend(CONTAINER_OF(list_pop(&round), struct verbs_link, attention), drained);
    return moved;
}

int connections_open(struct port_address *address)
{
    int error = queue_open(&greetings, rails, NULL);
    if (!error)
        *address = queue_address(&greetings);
    return error;
}

void connections_close(void)
{
    queue_close(&greetings);
    while (!list_is_empty(&opened)) {
        struct verbs_link *link = CONTAINER_OF(list_pop(&opened), struct verbs_link, opened);
        link->loss = MPI_ERR_PENDING;
        connection_stop(link);
        while (link->queue_count > 0)
            queue_close(&link->queues[--link->queue_count]);
        free(link->queues);
        fast_path_close(link);
        if (link->route)
            ibv.destroy_ah(link->route);
    }
    list_init(&attention);
    if (loopback)
        connection_destroy(loopback);
    loopback = NULL;
}
