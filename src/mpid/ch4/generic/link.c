/* Keeps a link's packets in order when its transport has no room for them. */
#include "link.h"
#include "direct.h"
#include "insight/traffic.h"
#include "message.h"
#include "netmod/lifeline.h"
#include "request.h"
#include "settings.h"
#include "shm/shm.h"

/* A budget is shared among at most this many peers. With more, each still gets such a share. */
enum { MOST_SHARES = 64 };

struct control {
    struct list node;
    struct packet header;
    size_t size;
    char body[];
};

void link_init(struct link *link, const struct transport *transport, struct lane *lane, int peer)
{
    link->transport = transport;
    link->lane = lane;
    link->peer = peer;
    link->lifeline = -1;
    link->serial = UINT32_MAX - 100; /* so that wrapping around is everyday */
    list_init(&link->congestion);
    list_init(&link->control);
    list_init(&link->backlog);
    list_init(&link->unflushed);
    direct_init(&link->pulls);

    size_t budget = (size_t)settings.eager_budget;
    link->credit = (ptrdiff_t)(budget / clamp((size_t)MPIR_Process.size, 2, MOST_SHARES));
    /* A peer of another job may have only the smallest share. */
    link->credit_batch = (peer_is_foreign(peer) ? budget / MOST_SHARES : (size_t)link->credit) / 4;
    link->sent.credit = (uint64_t)link->credit;
    link->least_cost += sizeof(struct message) + ONE_MESSAGE;
    if (link->local)
        link->quick_below = smaller(link->least_part, (size_t)settings.eager_limit) + 1;
}

static void drop_control(struct link *link)
{
    LIST_EACH (node, &link->control)
        free(CONTAINER_OF(node, struct control, node));
    list_init(&link->control);
    list_remove(&link->congestion);
}

void link_close(struct link *link)
{
    traffic_retire(link);
    drop_control(link);
    list_remove(&link->pulls.task.node);
    lifeline_drop(link);
    link->transport->disconnect(link);
}

static void mark_congested(struct link *link)
{
    if (link_is_clear(link))
        list_append(&link->lane->congested, &link->congestion);
}

void link_fill(struct link *link, void *body, const struct buffer *buffer, size_t position,
               size_t size)
{
    if (link->local)
        shm_fill(link, body, buffer, position, size);
    else
        buffer_read(buffer, position, body, size);
}

bool link_write(struct link *link, struct packet header, const struct buffer *buffer,
                size_t position, size_t size)
{
    void *body = link->transport->reserve(link, size);
    if (!body)
        return false;
    link_fill(link, body, buffer, position, size);
    link->transport->commit(link, header, size);
    link->lane->packets_written++;
    return true;
}

static bool write_bytes(struct link *link, struct packet header, const void *body, size_t size)
{
    struct buffer bytes = buffer_of_bytes(body, size);
    return link_write(link, header, &bytes, 0, size);
}

static bool write_control(struct link *link)
{
    LIST_EACH (node, &link->control) {
        struct control *control = CONTAINER_OF(node, struct control, node);
        if (!write_bytes(link, control->header, control->body, control->size))
            return false;
        list_remove(node);
        free(control);
    }
    return true;
}

static bool write_backlog(struct link *link)
{
    while (!list_is_empty(&link->backlog)) {
        struct outgoing *first = CONTAINER_OF(list_pop(&link->backlog), struct outgoing, node);
        if (!first->write(link, first)) {
            list_prepend(&link->backlog, &first->node);
            return false;
        }
        link->lane->packets_written++;
    }
    return list_is_empty(&link->control);
}

void link_abandon_queues(struct link *link)
{
    write_backlog(link);
    drop_control(link);
}

static bool flush(struct link *link)
{
    if (link->transport->flush && !link->transport->flush(link))
        return false;
    while (!list_is_empty(&link->unflushed)) {
        transfer_complete(CONTAINER_OF(list_pop(&link->unflushed), struct transfer, outgoing.node));
        link->lane->packets_written++;
    }
    return true;
}

bool link_drain(struct link *link)
{
    uint32_t written_before = link->lane->packets_written;
    link->held_bytes = 0;
    bool all_written = write_control(link) && write_backlog(link);
    if (flush(link) && all_written) {
        link->established = true;
        list_remove(&link->congestion);
    } else {
        mark_congested(link);
    }
    return link->lane->packets_written != written_before;
}

bool links_drain(struct lane *lane)
{
    bool moved = false;
    LIST_EACH (node, &lane->congested)
        moved |= link_drain(CONTAINER_OF(node, struct link, congestion));
    return moved;
}

void link_queue(struct link *link, struct outgoing *outgoing)
{
    list_append(&link->backlog, &outgoing->node);
    mark_congested(link);
}

void link_send(struct link *link, struct outgoing *outgoing)
{
    bool was_clear = link_is_clear(link);
    link_queue(link, outgoing);
    if (was_clear || !link->lane->polling)
        link_drain(link);
}

void link_send_control(struct link *link, struct packet header, const void *body, size_t size)
{
    if (link->error)
        return;
    if (list_is_empty(&link->control) && write_bytes(link, header, body, size)) {
        /* Packets that answer one poll's arrivals leave together, at the end of the poll. */
        if (link->transport->flush && (link->lane->polling || !flush(link)))
            mark_congested(link);
        return;
    }
    struct control *control = allocate_or_die(sizeof *control + size, "a protocol packet");
    control->header = header;
    control->size = size;
    copy_bytes(control->body, body, size);
    list_append(&link->control, &control->node);
    mark_congested(link);
}

void link_finish_send(struct link *link, struct transfer *send)
{
    if (link->transport->flush)
        list_append(&link->unflushed, &send->outgoing.node);
    else
        transfer_complete(send);
}

NOINLINE void link_return_credit(struct link *link)
{
    link->received.eager_messages += link->credit_owed / ONE_MESSAGE;
    link->credit_owed %= ONE_MESSAGE;
    link->received.credit += link->credit_owed;
    link_send_control(link, (struct packet){.kind = PACKET_CREDIT, .amount = link->credit_owed},
                      NULL, 0);
    link->credit_owed = 0;
}

void link_reject(const struct link *link, struct packet header)
{
    device_fatal(device_error(MPI_ERR_INTERN,
                              "a packet of kind %u from %s makes no sense. Check that all ranks "
                              "use one version of Methane, and that none overruns its buffers.",
                              header.kind, link ? peer_name(link->peer) : "the network"));
}
