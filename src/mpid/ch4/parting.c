/* Sees that the last messages arrive, at MPI_Finalize and MPI_Comm_disconnect. */
#include "parting.h"
#include "generic/request.h"
#include "generic/send.h"
#include "progress.h"
#include "shm/shm.h"

#include <pthread.h>
#include <signal.h>

/* What is in a ring outlives us, and the barrier below covers our own job's network. */
static bool may_lose_packets(const struct link *link)
{
    if (!link || link->error)
        return false;
    return link->local ? !shm_peer_is_finalizing(link) : peer_is_foreign(link->peer);
}

struct debts {
    const struct link *only; /* NULL: on any link */
    bool found;
};

static void note_transfer(struct transfer *transfer, void *context)
{
    struct debts *debts = context;
    bool counts = !debts->only || (transfer->link == debts->only && transfer->orphan);
    debts->found |= counts && may_lose_packets(transfer->link);
}

static bool has_packets_pending(const struct link *link)
{
    return may_lose_packets(link) && (link->undelivered || !link_is_clear(link));
}

static bool owes_anyone(void)
{
    struct debts debts = {NULL, false};
    for (struct lane *lane = lanes; lane < lanes + LANES; lane++) {
        LIST_EACH (node, &lane->congested)
            debts.found |= has_packets_pending(CONTAINER_OF(node, struct link, congestion));
        transfers_visit(lane, note_transfer, &debts);
    }
    for (int peer = MPIR_Process.size; peer < lanes[0].table.capacity; peer++)
        debts.found |= has_packets_pending(lanes[0].table.links[peer]);
    return debts.found;
}

static bool owes_foreigner(int peer)
{
    lock_enter(&lanes[0].lock);
    struct debts debts = {lane_known_link(&lanes[0], peer), false};
    debts.found = has_packets_pending(debts.only);
    if (debts.only && !debts.found)
        transfers_visit(&lanes[0], note_transfer, &debts);
    lock_leave(&lanes[0].lock);
    return debts.found;
}

/* Afterwards either job may end, without the other's help. */
int MPID_Comm_disconnect(MPIR_Comm *comm)
{
    sends_release_held();
    int error = MPI_SUCCESS;
    const struct rank_map *groups[] = {&comm_of(comm)->local, &comm_of(comm)->remote};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        for (int rank = 0; !error && rank < groups[i]->size; rank++) {
            struct waiter waiter = waiter_for_peer(comm, rank_map_peer(groups[i], rank));
            while (!error && peer_is_foreign(waiter.peer) && owes_foreigner(waiter.peer))
                error = progress_wait(&waiter);
        }
    }
    return error ? error : MPIR_Comm_free_impl(comm);
}

struct barrier {
    atomic_bool passed;
    int error;
};

static void *pass_barrier(void *context)
{
    struct barrier *barrier = context;
    barrier->error = MPIR_pmi_barrier();
    barrier->passed = true;
    shm_wake_self();
    return NULL;
}

/* A provider loses what is unsent when it closes, and cannot tell us when that is safe. So all
 * ranks keep polling until a thread hears from the launcher that all have arrived. */
static int poll_until_all_finalize(void)
{
    struct barrier barrier = {false, MPI_SUCCESS};
    pthread_attr_t no_signals;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&no_signals);
    pthread_attr_setsigmask_np(&no_signals, &all);
    pthread_t thread;
    int failure = pthread_create(&thread, &no_signals, pass_barrier, &barrier);
    pthread_attr_destroy(&no_signals);
    if (failure)
        return device_error(MPI_ERR_OTHER,
                            "rank %d on %s could not start a thread: %s. Raise ulimit -u or -v.",
                            MPIR_Process.rank, host_name(), strerror(failure));
    struct waiter waiter = waiter_for_anything();
    waiter.trusts_peers = true; /* those that leave now are not lost */
    while (!barrier.passed)
        progress_wait(&waiter);
    pthread_join(thread, NULL);
    return barrier.error;
}

static bool job_has_lost_ranks(void)
{
    const struct lane *lane = &lanes[0];
    for (int peer = 0; lane->has_lost_peers && peer < MPIR_Process.size; peer++)
        if (lane_known_link(lane, peer) && lane_known_link(lane, peer)->error)
            return true;
    return false;
}

int part_from_all(void)
{
    sends_release_held();
    shm_begin_finalizing();
    int error = MPI_SUCCESS;
    struct waiter waiter = waiter_for_anything();
    while (!error && owes_anyone())
        error = progress_wait(&waiter);
    if (!error && MPIR_Process.num_nodes > 1 && !job_has_lost_ranks())
        error = poll_until_all_finalize();
    return error;
}
