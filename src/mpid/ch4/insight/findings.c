/* Findings are shapes in a graph, whose edges run from each rank to the one it has long awaited. */
#include "findings.h"

#include <stdlib.h>

/* Ranks answer at different moments, but waits older than the whole survey held all at once. */
static const double SETTLED_S = 0.6;

struct search {
    const struct surveyed_job *job;
    void (*visit)(const struct finding *, void *);
    void *context;
    /* The finding that is being written. No finding names more than the job's ranks and one. */
    FILE *out;
    char *text;
    size_t size;
    int *ranks;
    size_t rank_count;
};

void item_print_envelope(FILE *out, const struct item *item)
{
    static const char *const purposes[PURPOSES] = {[PURPOSE_COLLECTIVE] = "a collective's message",
                                                   [PURPOSE_PARTITIONED] = "a partition",
                                                   [PURPOSE_EPOCH] = "a window's signal"};
    if (item->kind != ITEM_TARGET) {
        if (item->purpose != PURPOSE_USER)
            fputs(purposes[item->purpose], out);
        else if (item->tag == ITEM_ANY)
            fputs("any tag", out);
        else
            fprintf(out, "tag %d", item->tag);
        fputs(item->kind == ITEM_SEND ? " to " : " from ", out);
    }
    if (item->peer >= 0)
        fprintf(out, "rank %d", item->peer);
    else
        fputs(item->peer == ITEM_ANY ? "any rank" : "another job", out);
}

static bool begin(struct search *search)
{
    search->rank_count = 0;
    search->out = open_memstream(&search->text, &search->size);
    return search->out != NULL;
}

static void name_rank(struct search *search, const char *before, int rank)
{
    fprintf(search->out, "%srank %d", before, rank);
    search->ranks[search->rank_count++] = rank;
}

static void end(struct search *search, const char *kind)
{
    if (fclose(search->out) == 0)
        search->visit(&(struct finding){kind, search->text, search->ranks, search->rank_count},
                      search->context);
    free(search->text);
}

static bool is_settled(const struct surveyed_job *job, const struct wait *wait)
{
    return job_seconds_since(job, wait->began_ns) >= SETTLED_S;
}

/* What holds a rank up, or NULL. Of several threads, the one that has waited longest counts. */
static const struct item *edge_of(const struct surveyed_job *job, const struct surveyed_rank *rank)
{
    const struct wait *longest = NULL;
    for (size_t i = 0; i < rank->snapshot.wait_count; i++) {
        const struct wait *wait = &rank->snapshot.waits[i];
        const struct item *item = &wait->awaited;
        if (is_settled(job, wait) && item->kind != ITEM_NONE && item->kind != ITEM_TARGET &&
            item->peer >= 0 && (!longest || wait->began_ns < longest->began_ns))
            longest = wait;
    }
    return longest ? &longest->awaited : NULL;
}

static const struct surveyed_rank *find_rank(const struct surveyed_job *job, int number)
{
    for (const struct surveyed_rank *rank = job->ranks; rank < job->ranks + job->count; rank++)
        if (rank->identity.rank == number)
            return rank;
    return NULL;
}

static const struct surveyed_rank *awaited_rank(const struct surveyed_job *job,
                                                const struct surveyed_rank *rank)
{
    const struct item *edge = edge_of(job, rank);
    return edge && !edge->is_matched ? find_rank(job, edge->peer) : NULL;
}

/* A cycle is told once, from its lowest rank. */
static void find_cycle(struct search *search, const struct surveyed_rank *first)
{
    const struct surveyed_rank *rank = awaited_rank(search->job, first);
    for (size_t steps = 0; rank && rank > first && steps < search->job->count; steps++)
        rank = awaited_rank(search->job, rank);
    if (rank != first || !begin(search))
        return;
    name_rank(search, "", first->identity.rank);
    const char *verb = " waits for ";
    while ((rank = awaited_rank(search->job, rank)) != first) {
        name_rank(search, verb, rank->identity.rank);
        verb = ", which waits for ";
    }
    fprintf(search->out, "%srank %d", verb, first->identity.rank);
    end(search, "wait cycle");
}

static void tell_near_miss(struct search *search, int rank, const struct wait *wait)
{
    if (!wait->queued.kind || !is_settled(search->job, wait) || !begin(search))
        return;
    bool comms_differ = wait->missed.context != wait->queued.context;
    name_rank(search, "", rank);
    fputs(" waits for ", search->out);
    item_print_envelope(search->out, &wait->missed);
    if (comms_differ)
        fprintf(search->out, " on %s", wait->missed.communicator);
    fputs("; ", search->out);
    item_print_envelope(search->out, &wait->queued);
    if (comms_differ)
        fprintf(search->out, " on %s", wait->queued.communicator);
    fputs(" is queued", search->out);
    end(search, "near miss");
}

/* Why the peer will not act, or NULL if it may or if only its own host can tell. */
static const char *absence(const struct surveyed_job *job, const struct item *edge)
{
    const struct surveyed_rank *peer = find_rank(job, edge->peer);
    if (!peer)
        return edge->peer_is_neighbour ? "has finalized or ended" : NULL;
    if (peer->state == RANK_WAITING)
        return strcmp(peer->snapshot.waits[0].call, "MPI_Finalize") == 0 ? "is in MPI_Finalize"
                                                                         : NULL;
    if (peer->state == RANK_STOPPED)
        return "is stopped";
    return peer->state == RANK_OUTSIDE ? "is outside MPI" : NULL;
}

static bool waits_for(const struct surveyed_job *job, const struct surveyed_rank *rank, int peer)
{
    const struct item *edge = edge_of(job, rank);
    return edge && edge->peer == peer;
}

/* An absent rank is told of once, with the lowest rank that waits for it. */
static void find_absentee(struct search *search, const struct surveyed_rank *first)
{
    const struct surveyed_job *job = search->job;
    const struct item *edge = edge_of(job, first);
    const char *reason = edge ? absence(job, edge) : NULL;
    for (const struct surveyed_rank *rank = job->ranks; reason && rank < first; rank++)
        if (waits_for(job, rank, edge->peer))
            return;
    if (!reason || !begin(search))
        return;
    name_rank(search, "", edge->peer);
    fprintf(search->out, " %s, and is awaited by ", reason);
    for (const struct surveyed_rank *rank = first; rank < job->ranks + job->count; rank++)
        if (waits_for(job, rank, edge->peer))
            name_rank(search, rank == first ? "" : ", ", rank->identity.rank);
    end(search, "held up");
}

void findings_visit(const struct surveyed_job *job,
                    void (*visit)(const struct finding *finding, void *context), void *context)
{
    struct search search = {job, visit, context, .ranks = calloc(job->count + 1, sizeof(int))};
    for (size_t i = 0; search.ranks && i < job->count; i++) {
        const struct surveyed_rank *rank = &job->ranks[i];
        find_cycle(&search, rank);
        for (size_t thread = 0; thread < rank->snapshot.wait_count; thread++)
            tell_near_miss(&search, rank->identity.rank, &rank->snapshot.waits[thread]);
        find_absentee(&search, rank);
    }
    free(search.ranks);
}
