/* The payload of a matched offer moves in one of three ways. Both sides count the bytes.
 *
 *   in packets       <- ACCEPT   DATA, DATA, ... ->
 *   in bulk          <- ACCEPT   one transfer by the netmod, between contiguous buffers
 *   shared (a node)  <- ACCEPT   both sides claim parts through the ticket. The sender passes each
 *                                of its own in DATA, or copies it directly, as the receiver does;
 *                                a direct copy is reported with COPIED. See direct.c. */
#include "rendezvous.h"
#include "base/stream.h"
#include "direct.h"
#include "receive.h"
#include "send.h"

/* Below this, a payload is cheaper to copy into a packet than to give a transfer of its own. */
enum { LEAST_BULK = 16 * KIB };

void rendezvous_accept(struct transfer *receive, const struct arrival *arrival)
{
    struct link *link = receive->link;
    if (receive->size == 0) {
        link_send_control(link, (struct packet){PACKET_FINISHED, .id = arrival->offer.send}, NULL,
                          0);
        transfer_complete(receive);
        return;
    }
    receive->stage = RECEIVE_MOVING;
    receive->moved = 0;
    receive->partner = arrival->offer.send;
    receive->place = arrival->place;
    receive->ticket = arrival->ticket;
    receive->timed_from_ns = 0;
    list_init(&receive->outgoing.node);

    struct place own = {0};
    if (arrival->place.reachable && !receive->buffer.layout && !receive->fold &&
        receive->size >= LEAST_BULK) {
        if (link->local)
            own = direct_begin(receive);
        else
            netmod->receive_bulk(link, receive, &own);
    }
    struct acceptance acceptance = {transfer_id(receive), receive->direct, own};
    link_send_control(
        link, (struct packet){PACKET_ACCEPT, .id = receive->partner, .amount = receive->size},
        &acceptance, sizeof acceptance);
}

bool rendezvous_count(struct transfer *transfer, size_t size)
{
    transfer->moved += size;
    if (transfer->moved < transfer->size)
        return false;
    list_remove(&transfer->outgoing.node);
    if (transfer_is_send(transfer)) {
        send_complete(transfer);
    } else {
        direct_end(transfer);
        transfer_complete(transfer);
    }
    return true;
}

void transfer_finished(struct transfer *transfer)
{
    transfer->netmod = NULL;
    transfer_complete(transfer);
}

/* Writes the part that the send has undertaken. Returns false if there is no room for the rest. */
static bool write_data(struct link *link, struct transfer *send)
{
    size_t part = link_part_size(link, &send->buffer);
    while (send->next < send->end) {
        size_t size = smaller(part, send->end - send->next);
        struct packet header = {PACKET_DATA, .id = send->partner, .amount = send->next};
        if (!link_write(link, header, &send->buffer, send->next, size))
            return false;
        send->next += size;
        send->moved += size;
    }
    return true;
}

static bool write_payload(struct link *link, struct outgoing *outgoing)
{
    struct transfer *send = CONTAINER_OF(outgoing, struct transfer, outgoing);
    bool shared = send->place.reachable;
    do {
        if (shared && send->direct && direct_push(send))
            continue;
        if (!write_data(link, send) && !(shared && direct_push_if_stalled(send)))
            return false;
    } while (shared && direct_claim(send));

    if (link->local)
        rendezvous_count(send, 0);
    else
        link_finish_send(link, send);
    return true;
}

static struct transfer *moving_transfer(struct link *link, struct packet header, size_t size)
{
    struct transfer *transfer = transfer_by_id(link, header.id);
    if (!transfer || transfer->netmod ||
        (transfer->stage != SEND_MOVING && transfer->stage != RECEIVE_MOVING) ||
        size > transfer->size - transfer->moved)
        link_reject(link, header);
    return transfer;
}

bool rendezvous_on_accept(struct link *link, struct packet header, const void *body, size_t size)
{
    struct transfer *send = transfer_by_id(link, header.id);
    struct acceptance acceptance;
    if (!send || send->stage != SEND_UNMATCHED || size != sizeof acceptance ||
        header.amount > send->buffer.size)
        link_reject(link, header);
    memcpy(&acceptance, body, sizeof acceptance);
    if (acceptance.place.reachable && send->buffer.layout)
        link_reject(link, header);

    send->stage = SEND_MOVING;
    send->direct = acceptance.direct;
    send->partner = acceptance.receive;
    send->place = acceptance.place;
    send->size = header.amount;
    send->moved = send->next = 0;
    send->outgoing.write = write_payload;
    if (send->place.reachable && !link->local && netmod->send_bulk(link, send))
        return true;
    send->place.reachable &= link->local;
    send->end = send->place.reachable ? 0 : send->size;
    link_queue(link, &send->outgoing);
    return true;
}

/* The receiver has lost the means to copy directly, and has given back the part that it claimed. */
bool rendezvous_on_resume(struct link *link, struct packet header, const void *body, size_t size)
{
    (void)body;
    if (!link->local || size != 0)
        link_reject(link, header);
    struct transfer *send = transfer_by_id(link, header.id);
    if (send && send->stage == SEND_MOVING && list_is_empty(&send->outgoing.node))
        link_queue(link, &send->outgoing);
    return true;
}

bool rendezvous_on_data(struct link *link, struct packet header, const void *body, size_t size)
{
    struct transfer *receive = moving_transfer(link, header, size);
    if (receive->stage != RECEIVE_MOVING || header.amount > receive->size - size)
        link_reject(link, header);
    if (!receive->fold && !receive->buffer.layout && stream_suits(receive->size)) {
        stream_copy(receive->buffer.base + header.amount, body, size);
        stream_finish();
    } else {
        receive_store(receive, header.amount, body, size);
    }
    return !rendezvous_count(receive, size) || match_has_receives(&link->lane->matcher);
}

bool rendezvous_on_copied(struct link *link, struct packet header, const void *body, size_t size)
{
    (void)body;
    if (!link->local || size != 0)
        link_reject(link, header);
    return !rendezvous_count(moving_transfer(link, header, header.amount), header.amount) ||
           match_has_receives(&link->lane->matcher);
}

bool rendezvous_on_finished(struct link *link, struct packet header, const void *body, size_t size)
{
    (void)body;
    struct transfer *send = transfer_by_id(link, header.id);
    if (!send || send->stage != SEND_UNMATCHED || size != 0)
        link_reject(link, header);
    send_complete(send);
    return match_has_receives(&link->lane->matcher);
}
