/* Decodes arriving messages, and keeps those that come before their receives. */
#include "message.h"
#include "shm/shm.h"

int32_t matched_tag_bits;

struct arrival arrival_decode(struct link *link, struct packet header, const void *body,
                              size_t *size)
{
    struct arrival arrival = {.link = link, .header = header, .offer.size = *size};
    if (header.source < 0)
        link_reject(link, header);
    if (header.kind == PACKET_EAGER)
        return arrival;
    if (header.kind == PACKET_SPLIT) {
        arrival.offer.size += header.rest;
        if (!link || link->filling.position != link->filling.size || header.rest == 0)
            link_reject(link, header);
        return arrival;
    }

    bool offered = header.kind == PACKET_OFFER;
    size_t trailer = sizeof arrival.offer + (offered ? sizeof arrival.place : 0);
    if (!link || *size < trailer)
        link_reject(link, header);
    *size -= trailer;
    const char *offer = (const char *)body + *size;
    memcpy(&arrival.offer, offer, sizeof arrival.offer);
    if (offered)
        memcpy(&arrival.place, offer + sizeof arrival.offer, sizeof arrival.place);
    if (*size != (offered ? 0 : arrival.offer.size) || arrival.offer.size > PTRDIFF_MAX)
        link_reject(link, header);
    return arrival;
}

static bool has_ticket(const struct arrival *arrival)
{
    return (arrival->header.kind == PACKET_SYNC || arrival->header.kind == PACKET_OFFER) &&
           arrival->link->local;
}

bool arrival_take(struct arrival *arrival)
{
    if (!has_ticket(arrival))
        return true;
    arrival->ticket = shm_find_ticket(arrival->link, &arrival->offer);
    return ticket_take(&arrival->ticket);
}

void arrival_repay(const struct arrival *arrival)
{
    if (arrival->header.kind != PACKET_OFFER)
        link_repay(arrival->link, arrival->offer.size);
    else
        link_tally_offer(&arrival->link->received, arrival->offer.size);
}

void message_keep(struct lane *lane, const struct arrival *arrival, const void *payload,
                  size_t size)
{
    size_t room = arrival->header.kind == PACKET_OFFER ? 0 : arrival->offer.size;
    struct message *message = allocate_or_die(sizeof *message + room, "an unexpected message");
    message->arrival = *arrival;
    message->arrived = size;
    copy_bytes(message->payload, payload, size);
    match_add_message(&lane->matcher, &message->match, packet_envelope(arrival->header));
    if (arrival->header.kind == PACKET_SPLIT)
        arrival->link->filling =
            (struct filling){.message = message, .position = size, .size = room};
}

static struct message *message_of(struct match_message *match)
{
    return match ? CONTAINER_OF(match, struct message, match) : NULL;
}

static void drop(struct lane *lane, struct message *message)
{
    match_remove_message(&lane->matcher, &message->match);
    arrival_repay(&message->arrival);
    free(message);
}

static bool was_cancelled(const struct arrival *arrival)
{
    if (!has_ticket(arrival))
        return false;
    struct ticket ticket = shm_find_ticket(arrival->link, &arrival->offer);
    return !ticket_is_open(&ticket);
}

struct message *message_peek(struct lane *lane, struct envelope wanted)
{
    for (;;) {
        struct message *message = message_of(match_find_message(&lane->matcher, wanted));
        if (!message || !was_cancelled(&message->arrival))
            return message;
        drop(lane, message);
    }
}

struct message *message_take(struct lane *lane, struct envelope wanted)
{
    for (;;) {
        struct message *message = message_of(match_find_message(&lane->matcher, wanted));
        if (!message)
            return NULL;
        if (arrival_take(&message->arrival)) {
            match_remove_message(&lane->matcher, &message->match);
            return message;
        }
        drop(lane, message);
    }
}

bool message_recall(struct link *link, struct packet header, const struct offer *offer)
{
    struct match_message *match = match_find_message(&link->lane->matcher, packet_envelope(header));
    for (; match; match = match_next_alike(match)) {
        const struct arrival *arrival = &message_of(match)->arrival;
        if (arrival->link == link && arrival->header.kind != PACKET_SPLIT &&
            memcmp(&arrival->offer, offer, sizeof *offer) == 0) {
            drop(link->lane, message_of(match));
            return true;
        }
    }
    return false;
}

void messages_discard_from(const struct link *link)
{
    struct matcher *matcher = &link->lane->matcher;
    LIST_EACH (node, &matcher->arrivals) {
        struct message *message = CONTAINER_OF(node, struct message, match.arrivals);
        if (message->arrival.link == link) {
            match_remove_message(matcher, &message->match);
            free(message);
        }
    }
}

void messages_discard(struct lane *lane)
{
    LIST_EACH (node, &lane->matcher.arrivals)
        free(CONTAINER_OF(node, struct message, match.arrivals));
    list_init(&lane->matcher.arrivals);
}
