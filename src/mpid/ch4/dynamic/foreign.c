/* Keeps a record of each foreign peer, and lets go of those that nothing refers to. */
#include "foreign.h"
#include "generic/message.h"
#include "generic/request.h"
#include "netmod/lifeline.h"
#include "shm/segment.h"

#include <uthash.h>

/* Another job's shared memory on this node. */
struct lodging {
    struct list node;
    uint64_t job;
    int job_node;
    size_t users;
    struct segment *segment;
};

struct foreigner {
    struct card card;
    int peer;
    uint32_t number;
    bool lives_here;
    bool busy; /* during tidy(): a transfer names it */
    size_t holders;
    struct lodging *lodging; /* NULL unless it lives here and is in use */
    struct list leaving;     /* in the list below, if no one holds it and it is not yet let go of */
    UT_hash_handle hh;
};

static struct foreigner **foreigners; /* in the order that we met them */
static size_t count, capacity;
static struct foreigner *by_number;
static struct list lodgings = {&lodgings, &lodgings};
static struct list leaving = {&leaving, &leaving};

static struct foreigner *foreigner_at(int peer)
{
    return foreigners[peer - MPIR_Process.size];
}

static struct foreigner *find(uint32_t number)
{
    struct foreigner *foreigner;
    HASH_FIND_INT(by_number, &number, foreigner);
    return foreigner;
}

const struct card *foreign_card(int peer)
{
    return &foreigner_at(peer)->card;
}

struct peer foreign_describe(int peer)
{
    const struct foreigner *foreigner = foreigner_at(peer);
    const struct card *card = &foreigner->card;
    return (struct peer){&card->job,
                         card->rank,
                         card->node,
                         card->local_rank,
                         foreigner->lodging ? foreigner->lodging->segment : NULL,
                         card->address};
}

int foreign_by_number(uint32_t number)
{
    const struct foreigner *foreigner = find(number);
    return foreigner && (foreigner->lodging || !foreigner->lives_here) ? foreigner->peer : NO_PEER;
}

static int lodge(struct foreigner *foreigner)
{
    const struct card *card = &foreigner->card;
    LIST_EACH (node, &lodgings) {
        struct lodging *lodging = CONTAINER_OF(node, struct lodging, node);
        if (lodging->job == card->job.id && lodging->job_node == card->node) {
            lodging->users++;
            foreigner->lodging = lodging;
            return MPI_SUCCESS;
        }
    }
    struct lodging *lodging = malloc(sizeof *lodging);
    if (!lodging)
        return out_of_memory("another job");
    *lodging = (struct lodging){.job = card->job.id, .job_node = card->node, .users = 1};
    int error = segment_attach(&card->job, card->rank, &lodging->segment);
    if (error) {
        free(lodging);
        return error;
    }
    list_append(&lodgings, &lodging->node);
    foreigner->lodging = lodging;
    return MPI_SUCCESS;
}

static void dislodge(struct foreigner *foreigner)
{
    struct lodging *lodging = foreigner->lodging;
    foreigner->lodging = NULL;
    if (!lodging || --lodging->users > 0)
        return;
    segment_detach(lodging->segment);
    list_remove(&lodging->node);
    free(lodging);
}

static uint32_t number_on(const struct card *card)
{
    return card->job.first_number + (uint32_t)card->rank;
}

static struct foreigner *enrol(const struct card *card)
{
    if (count == capacity) {
        size_t wanted = 2 * count + 16;
        struct foreigner **grown = realloc(foreigners, wanted * sizeof *grown);
        if (!grown)
            return NULL;
        foreigners = grown;
        capacity = wanted;
    }
    struct foreigner *foreigner = malloc(sizeof *foreigner);
    if (!foreigner)
        return NULL;
    *foreigner = (struct foreigner){
        .card = *card, .peer = MPIR_Process.size + (int)count, .number = number_on(card)};
    list_init(&foreigner->leaving);
    HASH_ADD_INT(by_number, number, foreigner, MPL_MEM_OTHER);
    return foreigners[count++] = foreigner;
}

int foreign_meet(const struct card *card, uint64_t home, int *peer)
{
    *peer = card->rank;
    if (card->job.id == own_job.id)
        return MPI_SUCCESS;
    struct foreigner *foreigner = find(number_on(card));
    if (foreigner && foreigner->card.job.id != card->job.id && foreigner->holders == 0) {
        HASH_DEL(by_number, foreigner);
        foreigner = NULL;
    }
    bool is_number_taken = foreigner
                               ? foreigner->card.job.id != card->job.id
                               : number_on(card) - own_job.first_number < (uint32_t)own_job.size;
    if (is_number_taken)
        return device_error(MPI_ERR_OTHER, "by a rare chance, two jobs drew overlapping process "
                                           "numbers. Start one of them again.");
    if (!foreigner && !(foreigner = enrol(card)))
        return out_of_memory("another job");
    foreigner->card = *card; /* it may have opened the network since we last met */
    foreigner->lives_here = card->home == home;
    int error = foreigner->lives_here && !foreigner->lodging ? lodge(foreigner) : MPI_SUCCESS;
    if (error)
        return error;
    foreigner->holders++;
    list_remove(&foreigner->leaving);
    *peer = foreigner->peer;
    return MPI_SUCCESS;
}

static void mark_busy(struct transfer *transfer, void *unused)
{
    (void)unused;
    if (peer_is_foreign(transfer->peer))
        foreigner_at(transfer->peer)->busy = true;
}

/* A link over the network stays, since its two ends could not agree on when to start afresh. */
static void let_go(struct foreigner *foreigner, struct link *link)
{
    if (link && link->local) {
        messages_discard_from(link);
        link_close(link);
        lanes[0].table.links[foreigner->peer] = NULL;
    } else if (link) {
        lifeline_drop(link);
    }
    dislodge(foreigner);
    list_remove(&foreigner->leaving);
}

/* One that a freed request still talks to waits for a later call. */
static void tidy(void)
{
    if (list_is_empty(&leaving) || lanes[0].polling)
        return;
    LIST_EACH (node, &leaving)
        CONTAINER_OF(node, struct foreigner, leaving)->busy = false;
    transfers_visit(&lanes[0], mark_busy, NULL);
    LIST_EACH (node, &leaving) {
        struct foreigner *foreigner = CONTAINER_OF(node, struct foreigner, leaving);
        struct link *link = lane_known_link(&lanes[0], foreigner->peer);
        if (!foreigner->busy && (!link || link_is_clear(link)))
            let_go(foreigner, link);
    }
}

void foreigners_hold(const struct rank_map *group)
{
    lock_enter(&lanes[0].lock);
    for (int rank = 0; rank < group->size; rank++)
        if (peer_is_foreign(rank_map_peer(group, rank)))
            foreigner_at(rank_map_peer(group, rank))->holders++;
    lock_leave(&lanes[0].lock);
}

void foreigners_release(const struct rank_map *group)
{
    lock_enter(&lanes[0].lock);
    for (int rank = 0; rank < group->size; rank++) {
        int peer = rank_map_peer(group, rank);
        if (peer_is_foreign(peer) && --foreigner_at(peer)->holders == 0)
            list_append(&leaving, &foreigner_at(peer)->leaving);
    }
    tidy();
    lock_leave(&lanes[0].lock);
}

void foreigners_finalize(void)
{
    HASH_CLEAR(hh, by_number);
    for (; count > 0; count--) {
        dislodge(foreigners[count - 1]);
        free(foreigners[count - 1]);
    }
    free(foreigners);
    foreigners = NULL;
    capacity = 0;
    list_init(&leaving);
}
