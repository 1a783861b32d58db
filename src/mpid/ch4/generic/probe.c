/* Probes: look among the waiting messages, and for a matched probe, set one aside. */
#include "comm.h"
#include "progress.h"
#include "receive.h"
#include "send.h"

struct probe {
    MPIR_Comm *comm;
    struct envelope wanted;
    MPIR_Request **message; /* NULL unless the probe is a matched one */
    MPI_Status *status;
    bool found;
};

static int set_aside(struct probe *probe, struct lane *lane, struct message **message)
{
    MPIR_Request *request = request_create(lane, MPIR_REQUEST_KIND__MPROBE, probe->comm);
    if (!request)
        return request_shortage();
    *message = message_take(lane, probe->wanted);
    if (*message) {
        *(struct message **)&request->dev = *message;
        *probe->message = request;
    } else {
        MPIR_Request_free_unsafe(request); /* it was cancelled a moment ago */
    }
    return MPI_SUCCESS;
}

static int look_locked(struct probe *probe, struct lane *lane)
{
    struct message *message = message_peek(lane, probe->wanted);
    int error = message && probe->message ? set_aside(probe, lane, &message) : MPI_SUCCESS;
    if (error)
        return error;
    probe->found = message != NULL;
    if (message) {
        if (probe->status != MPI_STATUS_IGNORE)
            status_describe(probe->status, message->arrival.header, message->arrival.offer.size);
        return MPI_SUCCESS;
    }
    int peer = comm_peer(probe->comm, probe->wanted.source);
    if (comm_of(probe->comm)->uses_tagged && (peer == NO_PEER || !peer_is_neighbour(peer)))
        netmod->matching->probe(probe->wanted.context);
    const struct link *link = peer == NO_PEER ? NULL : lane_known_link(lane, peer);
    return link ? link->error : MPI_SUCCESS;
}

static int look(struct probe *probe)
{
    struct lane *lane = comm_of(probe->comm)->lane;
    lock_enter(&lane->lock);
    int error = look_locked(probe, lane);
    lock_leave(&lane->lock);
    return error;
}

static int probe_once(struct probe probe, int *found)
{
    sends_release_held();
    struct waiter waiter = waiter_for_message(probe.comm, &probe.wanted);
    int error = look(&probe);
    if (!error && !probe.found)
        error = progress_test(&waiter);
    if (!error && !probe.found)
        error = look(&probe);
    *found = probe.found;
    return error;
}

static bool foresee(const struct probe *probe)
{
    struct lane *lane = comm_of(probe->comm)->lane;
    lock_enter(&lane->lock);
    bool seen = receive_foresee(probe->comm, probe->wanted, probe->status);
    lock_leave(&lane->lock);
    return seen;
}

static int probe_until_found(struct probe probe)
{
    sends_release_held();
    if (!probe.message && foresee(&probe))
        return MPI_SUCCESS;
    struct waiter waiter = waiter_for_message(probe.comm, &probe.wanted);
    int error = look(&probe);
    while (!error && !probe.found) {
        error = progress_wait(&waiter);
        if (!error)
            error = look(&probe);
    }
    return error;
}

int MPID_Improbe(int rank, int tag, MPIR_Comm *comm, int attr, int *found, MPIR_Request **message,
                 MPI_Status *status)
{
    return probe_once(
        (struct probe){comm, comm_wanted(comm, rank, tag, attr), message, status, false}, found);
}

int MPID_Mprobe(int rank, int tag, MPIR_Comm *comm, int attr, MPIR_Request **message,
                MPI_Status *status)
{
    return probe_until_found(
        (struct probe){comm, comm_wanted(comm, rank, tag, attr), message, status, false});
}

int MPID_Iprobe(int rank, int tag, MPIR_Comm *comm, int attr, int *found, MPI_Status *status)
{
    return MPID_Improbe(rank, tag, comm, attr, found, NULL, status);
}

int MPID_Probe(int rank, int tag, MPIR_Comm *comm, int attr, MPI_Status *status)
{
    return MPID_Mprobe(rank, tag, comm, attr, NULL, status);
}
