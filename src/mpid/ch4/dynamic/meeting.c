/* The leaders swap what their groups must know, and each passes it on to its own:
 *
 *   summaries   which are followed by just the ranks, if all are of one job
 *   cards       and again, if some have had to open the network for the others
 *   verdicts    after which everyone knows everyone, so no message is taken for a stranger's */
#include "meeting.h"
#include "comm.h"
#include "foreign.h"
#include "shm/doorbell.h"

enum { MEETING_VERSION = 1, LARGEST_GROUP = 1 << 26 };

struct summary {
    uint32_t version;
    int32_t size;
    uint64_t job; /* that of all members, or 0 */
    uint32_t context, unused;
};

struct verdict {
    int32_t error_class;
    char text[252];
};

static struct verdict verdict_on(int error)
{
    struct verdict verdict = {.error_class = MPIR_ERR_GET_CLASS(error)};
    if (error)
        snprintf(verdict.text, sizeof verdict.text, "%s", device_last_error());
    return verdict;
}

static int error_in(const struct verdict *verdict)
{
    if (verdict->error_class == MPI_SUCCESS)
        return MPI_SUCCESS;
    return device_error(verdict->error_class & ERROR_CLASS_MASK, "%.251s", verdict->text);
}

static int spread(const struct meeting *meeting, void *bytes, size_t size, int root)
{
    return MPIR_Bcast(bytes, (MPI_Aint)size, MPI_BYTE, root, meeting->comm, MPIR_ERR_NONE);
}

/* The leader's `out` becomes `in` throughout the other group. */
static int trade(struct meeting *meeting, const void *out, size_t out_size, void *in,
                 size_t in_size)
{
    if (meeting->comm->rank == meeting->leader && !meeting->error)
        meeting->error = meeting->swap(meeting, out, out_size, in, in_size);
    struct verdict verdict = verdict_on(meeting->error);
    int error = spread(meeting, &verdict, sizeof verdict, meeting->leader);
    if (!error)
        error = error_in(&verdict);
    return error ? error : spread(meeting, in, in_size, meeting->leader);
}

/* Turns any member's error into that of all members of both groups. */
static int agree(struct meeting *meeting, int own_error)
{
    struct verdict ours = verdict_on(own_error);
    struct verdict theirs;
    int first = own_error ? meeting->comm->rank : INT_MAX;
    int error =
        MPIR_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, meeting->comm, MPIR_ERR_NONE);
    if (!error && first != INT_MAX)
        error = spread(meeting, &ours, sizeof ours, first);
    if (!error)
        error = trade(meeting, &ours, sizeof ours, &theirs, sizeof theirs);
    return error ? error : error_in(ours.error_class ? &ours : &theirs);
}

static int meet_within_job(struct meeting *meeting)
{
    size_t size = (size_t)meeting->comm->local_size;
    uint64_t *own = allocate_or_die(size * sizeof *own, "an intercommunicator");
    for (size_t rank = 0; rank < size; rank++)
        own[rank] = (uint64_t)comm_peer(meeting->comm, (int)rank);
    int error = trade(meeting, own, size * sizeof *own, meeting->remote_peers,
                      (size_t)meeting->remote_size * sizeof *own);
    meeting->is_low = !error && own[0] < meeting->remote_peers[0];
    free(own);
    return error;
}

/* Both groups' cards, ours first. */
struct cards {
    struct card *each;
    size_t ours, count;
};

static int trade_cards(struct meeting *meeting, struct cards cards)
{
    lock_enter(&lanes[0].lock);
    struct card own = card_of_self();
    lock_leave(&lanes[0].lock);
    int error = MPIR_Allgather(&own, sizeof own, MPI_BYTE, cards.each, sizeof own, MPI_BYTE,
                               meeting->comm, MPIR_ERR_NONE);
    if (!error)
        error = trade(meeting, cards.each, cards.ours * sizeof own, cards.each + cards.ours,
                      (cards.count - cards.ours) * sizeof own);
    for (struct card *card = cards.each; !error && card < cards.each + cards.count; card++) {
        card->host[sizeof card->host - 1] = '\0';
        card->terms.provider[sizeof card->terms.provider - 1] = '\0';
    }
    return error;
}

static bool need_network(struct cards cards)
{
    for (size_t i = 1; i < cards.count; i++)
        if (cards.each[i].home != cards.each[0].home)
            return true;
    return false;
}

/* Returns the first card that has opened the network, or that has not, or NULL. */
static const struct card *first_with_network(struct cards cards, bool opened)
{
    for (size_t i = 0; i < cards.count; i++)
        if ((cards.each[i].terms.provider[0] != '\0') == opened)
            return &cards.each[i];
    return NULL;
}

static int open_network(struct cards cards)
{
    const struct card *model = first_with_network(cards, true);
    lock_enter(&lanes[0].lock);
    int error = netmod ? MPI_SUCCESS : network_open_alone(model ? &model->terms : &network.terms);
    lock_leave(&lanes[0].lock);
    return error;
}

static int check_card(const struct card *card, const struct card *own)
{
    if (card->tag_bits != own->tag_bits)
        return device_error(MPI_ERR_OTHER,
                            "the jobs on %s and %s differ in MPI_TAG_UB. Run both with "
                            "MPIR_CVAR_CH4_OFI_MODE=am.",
                            own->host, card->host);
    if (card->home != own->home && (strcmp(card->terms.provider, own->terms.provider) != 0 ||
                                    card->terms.address_format != own->terms.address_format))
        return device_error(MPI_ERR_OTHER,
                            "%s uses network %s and %s uses %s, or another kind of address. Give "
                            "both jobs the same FI_PROVIDER and network settings.",
                            own->host, own->terms.provider, card->host, card->terms.provider);
    if (card->home != own->home && card->terms.key != own->terms.key)
        return device_error(MPI_ERR_OTHER,
                            "provider %s keeps jobs apart by a key. Give both jobs the same "
                            "FI_PSM2_UUID, FI_PSM3_UUID or FI_OPX_UUID.",
                            own->terms.provider);
    return MPI_SUCCESS;
}

static void release_peers(const uint64_t *peers, int count)
{
    for (int i = 0; i < count; i++)
        foreigners_release(&(struct rank_map){.size = 1, .first = (int)peers[i]});
}

static int learn_peers(struct meeting *meeting, struct cards cards)
{
    const struct card *own = &cards.each[meeting->comm->rank];
    int error = MPI_SUCCESS;
    int held = 0;
    lock_enter(&lanes[0].lock);
    while (!error && held < meeting->remote_size) {
        const struct card *card = &cards.each[cards.ours + (size_t)held];
        int peer = NO_PEER;
        error = check_card(card, own);
        if (!error)
            error = foreign_meet(card, own->home, &peer);
        if (!error)
            meeting->remote_peers[held++] = (uint64_t)peer;
    }
    lock_leave(&lanes[0].lock);
    error = agree(meeting, error);
    if (error)
        release_peers(meeting->remote_peers, held);
    return error;
}

static bool answer_doorbell(struct task *task)
{
    (void)task;
    return doorbell_answer() > 0;
}

static int meet_across_jobs(struct meeting *meeting)
{
    /* The others come for our shared memory. */
    struct task answering = {.advance = answer_doorbell};
    lock_enter(&lanes[0].lock);
    list_append(&lanes[0].tasks, &answering.node);
    lock_leave(&lanes[0].lock);

    struct cards cards = {.ours = (size_t)meeting->comm->local_size};
    cards.count = cards.ours + (size_t)meeting->remote_size;
    cards.each = allocate_or_die(cards.count * sizeof *cards.each, "an intercommunicator");
    int error = trade_cards(meeting, cards);
    if (!error && need_network(cards) && first_with_network(cards, false)) {
        error = agree(meeting, open_network(cards));
        if (!error)
            error = trade_cards(meeting, cards);
    }
    if (!error) {
        const struct card *ours = cards.each, *theirs = cards.each + cards.ours;
        meeting->is_low = ours->job.id == theirs->job.id ? ours->rank < theirs->rank
                                                         : ours->job.id < theirs->job.id;
        error = learn_peers(meeting, cards);
    }
    free(cards.each);

    lock_enter(&lanes[0].lock);
    list_remove(&answering.node);
    lock_leave(&lanes[0].lock);
    return error;
}

int meet(struct meeting *meeting)
{
    struct summary ours = {.version = MEETING_VERSION,
                           .size = meeting->comm->local_size,
                           .job = comm_of(meeting->comm)->spans_jobs ? 0 : own_job.id,
                           .context = meeting->context};
    struct summary theirs;
    meeting->remote_peers = NULL;
    int error = trade(meeting, &ours, sizeof ours, &theirs, sizeof theirs);
    if (error)
        return error;
    if (theirs.version != MEETING_VERSION || theirs.size < 1 || theirs.size > LARGEST_GROUP)
        return device_error(MPI_ERR_OTHER,
                            "the other group uses another version of Methane. Use one for all.");
    meeting->context = theirs.context;
    meeting->remote_size = theirs.size;
    meeting->remote_peers = allocate_or_die((size_t)theirs.size * sizeof *meeting->remote_peers,
                                            "an intercommunicator");
    return ours.job && ours.job == theirs.job ? meet_within_job(meeting)
                                              : meet_across_jobs(meeting);
}
