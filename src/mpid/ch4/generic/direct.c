/* The sender claims a message's parts from the front and the receiver from the back, so whichever
 * is inside MPI can finish it alone.
 *
 * While both are there, the receiver chooses between two ways. Packets copy everything twice, but
 * both cores work at once and neither pins pages. Direct copies move half the message on each core.
 * Which wins depends on caches, load and whether the data is fresh, so it is measured. */
#include "direct.h"
#include "rendezvous.h"
#include "settings.h"
#include "shm/shm.h"

enum { LARGEST_CLAIM = MIB };

/* How long a side waits for packets to move before it concludes that the other is away. */
static const uint64_t PATIENCE_NS = 20 * MICROSECOND;

/* Direct copies leave half the data with the sender, at a cost that falls after the timing. */
static const struct duel_rules direct_against_packets = {.streak = 3, .pause = 64, .margin = 1.3F};

/* The unit of claims. Both sides must agree on it, so it depends on nothing but the size. */
static size_t grain_of(const struct transfer *transfer)
{
    size_t grain = clamp(round_up(transfer->size / 4, CACHE_LINE), 4 * KIB, 64 * KIB);
    return larger(grain, round_up(transfer->size / TICKET_MOST_GRAINS + 1, CACHE_LINE));
}

static unsigned grains_in(const struct transfer *transfer, size_t size)
{
    return (unsigned)((size + grain_of(transfer) - 1) / grain_of(transfer));
}

static unsigned direct_claim_size(const struct transfer *transfer)
{
    return grains_in(transfer, smaller(transfer->size / 2, LARGEST_CLAIM));
}

static size_t position_of(const struct transfer *transfer, unsigned grain)
{
    return smaller(grain * grain_of(transfer), transfer->size);
}

static void report_copy(const struct transfer *transfer, size_t size)
{
    struct packet header = {PACKET_COPIED, .id = transfer->partner, .amount = size};
    link_send_control(transfer->link, header, NULL, 0);
}

bool direct_claim(struct transfer *send)
{
    struct grains claimed =
        ticket_claim(&send->ticket, TICKET_FRONT, send->direct ? direct_claim_size(send) : 1);
    send->next = position_of(send, claimed.first);
    send->end = position_of(send, claimed.end);
    return claimed.first < claimed.end;
}

bool direct_push(struct transfer *send)
{
    size_t size = send->end - send->next;
    if (size == 0)
        return true;
    if (!shm_copy(send->link, SHM_WRITE, &send->place, send->next, send->buffer.base + send->next,
                  size)) {
        send->direct = false;
        return false;
    }
    report_copy(send, size);
    send->next = send->end;
    send->moved += size;
    return true;
}

/* A peer that is inside MPI reads our packets or sends its own. */
static bool peer_is_away(struct link *link)
{
    struct pulls *pulls = &link->pulls;
    uint64_t now = now_ns();
    if (now - pulls->looked_ns < PATIENCE_NS)
        return false;
    uint32_t activity = shm_peer_activity(link);
    if (activity == pulls->activity && !shm_has_packet(link))
        return true;
    pulls->activity = activity;
    pulls->looked_ns = now;
    return false;
}

bool direct_push_if_stalled(struct transfer *send)
{
    return peer_is_away(send->link) && direct_push(send);
}

static struct transfer *oldest(const struct pulls *pulls)
{
    return CONTAINER_OF(pulls->receives.next, struct transfer, outgoing.node);
}

static bool pull(struct task *task)
{
    struct pulls *pulls = CONTAINER_OF(task, struct pulls, task);
    if (list_is_empty(&pulls->receives)) {
        list_remove(&task->node);
        return false;
    }
    struct transfer *receive = oldest(pulls);
    if (!receive->direct && !peer_is_away(receive->link))
        return false;

    struct grains claimed = ticket_claim(&receive->ticket, TICKET_BACK, direct_claim_size(receive));
    size_t from = position_of(receive, claimed.first);
    size_t size = position_of(receive, claimed.end) - from;
    if (size == 0) {
        list_remove(&receive->outgoing.node);
    } else if (shm_copy(receive->link, SHM_READ, &receive->place, from, receive->buffer.base + from,
                        size)) {
        report_copy(receive, size);
        rendezvous_count(receive, size);
    } else {
        ticket_unclaim_back(&receive->ticket, claimed);
        list_remove(&receive->outgoing.node);
        receive->timed_from_ns = 0;
        link_send_control(receive->link, (struct packet){PACKET_RESUME, .id = receive->partner},
                          NULL, 0);
    }
    return true;
}

void direct_init(struct pulls *pulls)
{
    list_init(&pulls->task.node);
    list_init(&pulls->receives);
    pulls->task.advance = pull;
    /* Between mapped buffers a direct copy is a plain memcpy, and the likelier winner. */
    for (size_t size_class = 0; size_class < COUNT_OF(pulls->duels[true]); size_class++)
        pulls->duels[true][size_class].rival_holds = true;
}

static struct duel *duel_for(const struct transfer *receive)
{
    size_t size_class = clamp(log2_of(receive->size) / 2, 8, 11) - 8; /* from 256 KiB, by fours */
    return &receive->link->pulls.duels[receive->place.block_size > 0][size_class];
}

struct place direct_begin(struct transfer *receive)
{
    struct link *link = receive->link;
    if (!shm_can_reach(link, &receive->place))
        return (struct place){0};
    if (settings.shm_direct == CHOICE_ON || link->peer == MPIR_Process.rank) {
        receive->direct = true;
    } else if (!list_is_empty(&link->pulls.receives)) {
        receive->direct = duel_for(receive)->rival_holds;
        /* Overlapping copies cannot be timed. */
        oldest(&link->pulls)->timed_from_ns = 0;
        duel_postpone(duel_for(oldest(&link->pulls)));
    } else {
        struct duel_turn turn = duel_next(duel_for(receive), &direct_against_packets);
        receive->direct = turn.rival;
        receive->timed_from_ns = turn.timed ? now_ns() : 0;
    }
    ticket_share(&receive->ticket, grains_in(receive, receive->size));
    if (list_is_empty(&link->pulls.receives))
        link->pulls.looked_ns = now_ns(); /* until now, the peer had no reason to act */
    list_append(&link->pulls.receives, &receive->outgoing.node);
    lane_start_task(link->lane, &link->pulls.task);
    return shm_place_of(&receive->buffer);
}

void direct_end(struct transfer *receive)
{
    if (receive->timed_from_ns)
        duel_report(duel_for(receive), &direct_against_packets, receive->direct,
                    now_ns() - receive->timed_from_ns, receive->size);
}
