/* Packets through shared memory.
 *
 * A sender starts in the receiver's inbox. Once it has proved busy it takes one of the receiver's
 * rings for itself, and says so with a last packet in the inbox. So neither memory nor polling
 * grows with the number of ranks on the node. */
#include "base/fence.h"
#include "doorbell.h"
#include "heap.h"
#include "shm_link.h"
#include "topology.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

enum {
    PACKETS_TO_EARN_A_RING = 16,
    INBOX_LOCK_TRIES = 512, /* enough for a holder that is running to finish its packet */
    PACKETS_PER_TURN = 64,  /* from one ring, before the others are looked at */
    TURNS_TO_CALM = 3,
    LOOKS_PER_WATCH = 16,
    LEAST_PART = 8 * KIB,
    LARGEST_PART = 64 * KIB,
};

/* A lane's receiving side. */
static struct port {
    alignas(SEPARATE) struct ring_end inbox;
    struct shm_link **rings; /* the links that have a ring to us */
    unsigned ring_count, next_speaker;
} ports[LANES];

/* Collectives group ranks by cache and NUMA domain, which takes more than two that are bound. */
static void publish_placement(void)
{
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (!known || CPU_ISSET(core, &allowed))
            own_segment->header->cores[core / 64] |= UINT64_C(1) << core % 64;
    if (MPIR_Process.local_size <= 2 || !known || CPU_COUNT(&allowed) >= get_nprocs())
        return;
    topology_load();
    own_mailbox->numa_domain = MPIR_hwtopo_get_obj_by_type(MPIR_HWTOPO_TYPE__DDR);
    own_mailbox->cache = MPIR_hwtopo_get_obj_by_type(MPIR_HWTOPO_TYPE__L3CACHE);
}

int shm_core_count(void)
{
    int count = 0;
    for (size_t word = 0; word < COUNT_OF(own_segment->header->cores); word++)
        count += __builtin_popcountll(own_segment->header->cores[word]);
    return count;
}

int shm_init(bool threaded)
{
    /* A forked child must not keep us looking alive. */
    static bool watching_forks;
    if (!watching_forks)
        watching_forks = pthread_atfork(NULL, NULL, doorbell_close) == 0;
    int error = doorbell_open();
    if (!error)
        error = segment_join();
    if (error)
        return error;
    shm_allow_attach(own_mailbox);
    publish_placement();
    pace_calibrate();
    if (threaded)
        own_segment->header->threaded = true;
    device_explain("shared memory for the %d ranks on this node, in queues of %u KiB",
                   MPIR_Process.local_size, own_segment->header->ring_capacity / KIB);
    return MPI_SUCCESS;
}

void shm_begin_finalizing(void)
{
    own_mailbox->finalizing = true;
}

bool shm_peer_is_finalizing(const struct link *link)
{
    return shm_link_of(link)->mailbox->finalizing;
}

uint32_t shm_peer_activity(const struct link *link)
{
    const struct shm_link *shm = shm_link_of(link);
    return atomic_load_explicit(&shm->out.ring->consumed_slots, memory_order_relaxed) +
           shm->in.at.slots;
}

void shm_finalize(void)
{
    heap_finalize();
    doorbell_close();
    segment_detach(own_segment);
    own_segment = NULL;
}

static size_t footprint(const struct segment *segment)
{
    return ring_footprint(segment->header->ring_capacity);
}

static struct ring_end open_ring(const struct segment *segment, int local_rank, int index)
{
    return ring_open(segment_ring(segment, local_rank, index), segment->header->ring_capacity);
}

/* Whichever of its reader and its writers comes first reserves an inbox. */
static int open_inbox(const struct segment *segment, int local_rank, const struct lane *lane,
                      struct ring_end *end)
{
    *end = open_ring(segment, local_rank, lane->index);
    if (!segment_reserve(segment, end->ring, footprint(segment)))
        return segment_shortage(footprint(segment));
    return MPI_SUCCESS;
}

/* One call instead of a fault for each page. A ring's bytes wait for its first long packet, since
 * many rings never have one, and mapping them takes as long as ten thousand short ones. */
static void map_ahead(void *from, const char *end)
{
    char *start = (char *)from - (uintptr_t)from % (size_t)getpagesize();
    madvise(start, (size_t)(end - start), MADV_POPULATE_WRITE);
}

static COLD void map_bytes(struct ring_end *end)
{
    map_ahead(end->bytes, end->bytes + end->byte_capacity);
    end->bytes_are_mapped = true;
}

static ALWAYS_INLINE void map_bytes_for(struct ring_end *end, size_t size)
{
    if (size > SLOT_BODY && unlikely(!end->bytes_are_mapped))
        map_bytes(end);
}

int shm_open_port(struct lane *lane)
{
    struct port *port = &ports[lane->index];
    int error = open_inbox(own_segment, MPIR_Process.local_rank, lane, &port->inbox);
    if (error)
        return error;
    port->rings = calloc(own_segment->header->rings + 1, sizeof(struct shm_link *));
    return port->rings ? MPI_SUCCESS : out_of_memory("shared-memory queues");
}

void shm_close_port(struct lane *lane)
{
    free(ports[lane->index].rings);
    ports[lane->index] = (struct port){0};
    tickets_close(lane);
}

static int connect_link(struct lane *lane, int peer, struct link **link)
{
    struct shm_link *shm = malloc(sizeof *shm);
    if (!shm)
        return out_of_memory("a connection");
    *shm = (struct shm_link){.peer = peer_describe(peer), .sender = own_number()};
    int error = open_inbox(shm->peer.segment, shm->peer.local_rank, lane, &shm->out);
    if (error) {
        free(shm);
        return error;
    }
    shm->mailbox = &shm->peer.segment->header->mailboxes[shm->peer.local_rank];
    shm->link.local = true;
    /* Another job's rings may have another size, and both ends need the same limit. */
    size_t capacity = smaller(shm->out.byte_capacity, own_segment->header->ring_capacity);
    shm->link.packet_limit = smaller(ring_largest_body(capacity), LARGEST_PART);
    shm->link.least_part = smaller(LEAST_PART, shm->link.packet_limit);
    *link = &shm->link;
    return MPI_SUCCESS;
}

static void disconnect_link(struct link *link)
{
    free(shm_link_of(link));
}

bool shm_is_gone(int peer)
{
    struct peer described = peer_describe(peer);
    return described.segment && !doorbell_exists(described.job, described.rank);
}

/* A third rank may have died in the midst of writing to the peer's inbox. */
static void unjam_inbox(struct shm_link *shm)
{
    uint64_t holder = atomic_load_explicit(&shm->out.ring->holder, memory_order_relaxed);
    int peer = holder ? peer_by_number((uint32_t)(holder - 1)) : NO_PEER;
    if (peer != NO_PEER && shm_is_gone(peer))
        ring_recover(&shm->out, holder, shm->sender);
}

static int check_peer(struct link *link)
{
    struct shm_link *shm = shm_link_of(link);
    unjam_inbox(shm);
    if (!shm_is_gone(link->peer) || shm->mailbox->finalizing)
        return MPI_SUCCESS;
    return device_error(MPIX_ERR_PROC_FAILED,
                        "%s has ended without MPI_Finalize. Its own output, or the launcher's, "
                        "should say why.",
                        peer_name(link->peer));
}

/* Sleeping and waking. A sender stores its packet and then loads the receiver's state; a sleeper
 * stores its state and then polls. The sleeper pays for both fences. */

static COLD void wake(struct mailbox *mailbox, const struct job *job, int rank)
{
    if (atomic_exchange(&mailbox->sleep, AWAKE) != AWAKE)
        doorbell_ring(job, rank);
}

static ALWAYS_INLINE void wake_if(const struct shm_link *shm, enum sleep_state at_least)
{
    fence_cheaply();
    if (unlikely(atomic_load_explicit(&shm->mailbox->sleep, memory_order_relaxed) >= at_least))
        wake(shm->mailbox, shm->peer.job, shm->peer.rank);
}

bool shm_announce_sleep(bool for_room)
{
    enum sleep_state wanted = for_room ? ASLEEP_FOR_ROOM : ASLEEP;
    if (own_mailbox->sleep >= wanted)
        return false;
    own_mailbox->sleep = wanted;
    fence_everyone(); /* without it, a wake-up may be late by the length of one sleep */
    return true;
}

void shm_wake_self(void)
{
    wake(own_mailbox, &own_job, MPIR_Process.rank);
}

/* Sending */

static void *reserve_in_inbox(struct shm_link *shm, size_t size)
{
    for (int tries = 0; !ring_try_take(&shm->out, shm->sender); tries++) {
        if (tries == INBOX_LOCK_TRIES)
            return NULL;
        spin_pause();
    }
    void *body = ring_reserve(&shm->out, size);
    if (!body)
        ring_give_back(&shm->out);
    return body;
}

static ALWAYS_INLINE void commit(struct link *link, struct packet header, size_t size)
{
    struct shm_link *shm = shm_link_of(link);
    ring_publish(&shm->out, shm->sender, header, size);
    if (shm->owns_ring) {
        shuttle_note_ring_packet(&shm->shuttle.out, header);
        if (size <= SLOT_BODY || !shm->spoke_last) /* or the bodies set the pace */
            ring_claim_ahead(&shm->out);
    } else {
        ring_give_back(&shm->out);
    }
    shm->is_conversing = false;
    shm->turns_to_calm =
        shm->spoke_last ? TURNS_TO_CALM : shm->turns_to_calm - (shm->turns_to_calm > 0);
    shm->spoke_last = true;
    wake_if(shm, ASLEEP);
}

/* Whoever learns of both rings can use it at once: the peer knows of both before it reads ours. */
static void open_shuttle(struct shm_link *shm)
{
    if (!shm->owns_ring || !shm->in.ring || shm->in.ring == shm->out.ring)
        return;
    bool is_lower = MPIR_Process.local_rank < shm->peer.local_rank;
    struct shuttle *shuttle = &(is_lower ? shm->out : shm->in).ring->shuttle;
    shm->shuttle.out.seat = shuttle->seats[is_lower];
    shm->shuttle.in.seat = shuttle->seats[!is_lower];
}

/* Another job's segment may be unmapped and mapped again, so links to it keep no ring. */
static void ask_for_ring(struct shm_link *shm)
{
    const struct segment *segment = shm->peer.segment;
    if (segment != own_segment)
        return;
    unsigned index = atomic_fetch_add(&shm->mailbox->rings_lent, 1);
    if (index < segment->header->rings &&
        segment_reserve(segment, segment_ring(segment, shm->peer.local_rank, (int)(LANES + index)),
                        footprint(segment)))
        shm->granted_ring = (int)(LANES + index);
}

static NOINLINE void *reserve_without_ring(struct shm_link *shm, size_t size)
{
    if (shm->inbox_packets < PACKETS_TO_EARN_A_RING &&
        ++shm->inbox_packets == PACKETS_TO_EARN_A_RING)
        ask_for_ring(shm);
    if (!shm->granted_ring)
        return reserve_in_inbox(shm, size);
    if (!reserve_in_inbox(shm, 0))
        return NULL;
    commit(&shm->link, (struct packet){PACKET_TRANSPORT, .id = (uint32_t)shm->granted_ring}, 0);
    shm->out = open_ring(shm->peer.segment, shm->peer.local_rank, shm->granted_ring);
    shm->owns_ring = true;
    open_shuttle(shm);
    map_ahead(shm->out.ring, shm->out.bytes);
    return ring_reserve(&shm->out, size);
}

static ALWAYS_INLINE void *reserve(struct link *link, size_t size)
{
    struct shm_link *shm = shm_link_of(link);
    if (unlikely(!shm->owns_ring))
        return reserve_without_ring(shm, size);
    map_bytes_for(&shm->out, size);
    return ring_reserve(&shm->out, size);
}

LINK_INLINE bool shm_send(struct link *link, struct packet header, const void *bytes, size_t size)
{

    struct shm_link *shm = shm_link_of(link);
    if (shm->is_conversing && shuttle_send(&shm->shuttle, shm->out.at.slots, header, bytes, size)) {
        shm->is_conversing = false;
        shm->spoke_last = true;
        wake_if(shm, ASLEEP);
        return true;
    }
    void *body = reserve(link, size);
    if (!body)
        return false;
    if (size < LEAST_STREAMED)
        copy_bytes(body, bytes, size);
    else
        shm_fill(link, body, &(struct buffer){(char *)bytes, size, NULL}, 0, size);
    commit(link, header, size);
    return true;
}

/* Receiving */

/* The next packet from a peer that has a ring, or NULL. */
static ALWAYS_INLINE const struct packet *peek(struct shm_link *shm, const void **body,
                                               size_t *size)
{
    const struct slot *slot = ring_peek(&shm->in, size);
    if (shuttle_peek(&shm->shuttle, shm->in.at.slots, size)) {
        shm->peeked_shuttle = true;
        *body = shm->shuttle.in.seat->body;
        return &shm->shuttle.in.last;
    }
    if (!slot)
        return NULL;
    if (unlikely(*size > shm->link.packet_limit))
        link_reject(&shm->link, slot->header);
    shm->peeked_shuttle = false;
    ring_look_ahead(&shm->in);
    map_bytes_for(&shm->in, *size);
    *body = ring_body(&shm->in, *size);
    return &slot->header;
}

static ALWAYS_INLINE void consume(struct shm_link *shm, size_t size)
{
    shm->spoke_last = false;
    if (shm->peeked_shuttle) {
        shuttle_consume(&shm->shuttle);
    } else {
        shm->likely_size = larger(size, shm->last_size);
        shm->last_size = size;
        shuttle_note_ring_packet(&shm->shuttle.in, shm->in.slot->header);
        ring_consume(&shm->in, size);
    }
}

static NOINLINE bool drain_ring(struct shm_link *shm)
{
    const struct packet *header;
    const void *body;
    size_t size;
    bool more = true;
    for (int n = 0; more && n < PACKETS_PER_TURN && (header = peek(shm, &body, &size)); n++) {
        if (!shm->peeked_shuttle)
            ring_expect_after(&shm->in, size);
        more = packet_arrived(&shm->link, *header, body, size);
        consume(shm, size);
    }
    wake_if(shm, ASLEEP_FOR_ROOM);
    return true;
}

static COLD const struct packet *await_and_time(struct shm_link *shm, unsigned looks,
                                                const void **body, size_t *size)
{
    const struct packet *header = NULL;
    for (; !header && looks > 0; looks--) {
        uint64_t start = now_ns();
        header = peek(shm, body, size);
        if (header && shm->peeked_shuttle)
            pace_report(&shm->pace, now_ns() - start);
    }
    return header;
}

static ALWAYS_INLINE const struct packet *await_at_pace(struct shm_link *shm, unsigned looks,
                                                        const void **body, size_t *size)
{
    for (unsigned skips = 0; looks > 0; looks--, spin_pause()) {
        if (shm->spoke_last || shm->last_size == 0) /* in a stream, that would hinder the writer */
            ring_expect(&shm->in, shm->likely_size);
        if (skips-- > 0 && !ring_peek(&shm->in, size))
            continue;
        const struct packet *header = peek(shm, body, size);
        if (header)
            return header;
        skips = shm->pace.skips;
    }
    return NULL;
}

LINK_INLINE const struct packet *shm_await(struct link *link, unsigned looks, const void **body,
                                           size_t *size)
{
    struct shm_link *shm = shm_link_of(link);
    if (!shm->in.ring)
        return NULL;
    if (looks == 1)
        return peek(shm, body, size);
    const struct packet *header = likely(++shm->pace.waits % WAITS_PER_TIMING)
                                      ? await_at_pace(shm, looks, body, size)
                                      : await_and_time(shm, looks, body, size);
    shm->is_conversing = header && shm->turns_to_calm == 0;
    return header;
}

bool shm_has_packet(const struct link *link)
{
    const struct ring_end *in = &shm_link_of(link)->in;
    return in->ring && ring_peek(in, &(size_t){0});
}

struct link *shm_await_any(struct lane *lane, unsigned looks)
{
    struct port *port = &ports[lane->index];
    size_t size;
    for (unsigned look = 0; look < looks && !ring_peek(&port->inbox, &size); spin_pause()) {
        look++;
        for (unsigned turn = 0; turn < port->ring_count; turn++, look++) {
            port->next_speaker =
                port->next_speaker + 1 < port->ring_count ? port->next_speaker + 1 : 0;
            struct shm_link *shm = port->rings[port->next_speaker];
            if (peek(shm, &(const void *){NULL}, &size))
                return &shm->link;
        }
    }
    return NULL;
}

bool shm_watch(struct link *link)
{
    if (!shm_link_of(link)->spoke_last || !shm_link_of(link)->in.ring)
        return false;
    shm_await(link, LOOKS_PER_WATCH, &(const void *){NULL}, &(size_t){0});
    return true;
}

LINK_INLINE void shm_consume(struct link *link, size_t size)
{
    consume(shm_link_of(link), size);
    wake_if(shm_link_of(link), ASLEEP_FOR_ROOM);
}

static void adopt_ring(struct port *port, struct link *link, struct packet header)
{
    unsigned rings = own_segment->header->rings;
    if (header.id - LANES >= rings || port->ring_count == rings)
        link_reject(link, header);
    struct shm_link *shm = port->rings[port->ring_count++] = shm_link_of(link);
    shm->in = open_ring(own_segment, MPIR_Process.local_rank, (int)header.id);
    map_ahead(shm->in.ring, shm->in.bytes);
    open_shuttle(shm);
}

static NOINLINE bool drain_inbox(struct lane *lane, struct port *port)
{
    size_t size;
    const struct slot *slot;
    bool more = true;
    for (int n = 0; more && n < PACKETS_PER_TURN && (slot = ring_peek(&port->inbox, &size)); n++) {
        struct link *link = lane_link_from(lane, slot->sender);
        if (size > ring_largest_body(port->inbox.byte_capacity))
            link_reject(link, slot->header);
        if (link && slot->header.kind == PACKET_TRANSPORT)
            adopt_ring(port, link, slot->header);
        else if (link)
            more = packet_arrived(link, slot->header, ring_body(&port->inbox, size), size);
        ring_consume(&port->inbox, size);
        if (link)
            wake_if(shm_link_of(link), ASLEEP_FOR_ROOM);
    }
    return true;
}

bool shm_poll(struct lane *lane)
{
    struct port *port = &ports[lane->index];
    size_t size;
    const void *body;
    bool moved = ring_peek(&port->inbox, &size) && drain_inbox(lane, port);
    for (unsigned i = 0; i < port->ring_count; i++)
        moved |= peek(port->rings[i], &body, &size) && drain_ring(port->rings[i]);
    return moved;
}

struct ticket shm_find_ticket(struct link *link, const struct offer *offer)
{
    struct shm_link *shm = shm_link_of(link);
    uint64_t within = offer->ticket % BLOCK_ALIGNMENT;
    uint64_t block = offer->ticket - within;
    if (block == 0 || within >= TICKET_BLOCK_SIZE || within % sizeof(uint64_t) != 0)
        link_reject(link, (struct packet){.kind = PACKET_OFFER});
    if (block != shm->ticket_block) {
        /* Never unviewed: receives keep pointers into it, and a peer has few such blocks. */
        shm->tickets = segment_view(shm->peer.segment, block, TICKET_BLOCK_SIZE);
        if (!shm->tickets)
            device_fatal(segment_shortage(TICKET_BLOCK_SIZE));
        shm->ticket_block = block;
    }
    return (struct ticket){(_Atomic uint64_t *)(shm->tickets + within), offer->ticket,
                           offer->serial};
}

const struct transport shm_transport = {
    .name = "shared memory",
    .connect = connect_link,
    .disconnect = disconnect_link,
    .reserve = reserve,
    .commit = commit,
    .check = check_peer,
};
