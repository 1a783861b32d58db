/* Reads packets from a lane's inbox, and from the rings and shuttles of its busy senders. */
#include "shm_link.h"

enum {
    PACKETS_PER_TURN = 64, /* from one ring, before the others are looked at */
    LOOKS_PER_WATCH = 16,
};

/* A lane's receiving side. */
static struct port {
    alignas(SEPARATE) struct ring_end inbox;
    struct shm_link **rings; /* the links that have a ring to us */
    unsigned ring_count, next_speaker;
} ports[LANES];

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
        shm->spoke_last = false;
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
    shm_link_of(link)->spoke_last = false;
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
    map_slots(&shm->in);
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
