/* The short path of a blocking receive. If a neighbour's next packet is the whole message, and no
 * other receive or message has a prior claim, it needs no request and no matching. */
#include "comm.h"
#include "idle.h"
#include "progress.h"
#include "receive.h"
#include "send.h"
#include "shm/shm.h"

/* How long a blocking receive watches one ring and nothing else. Either covers a round trip. */
enum { LOOKS = 64, YIELDS = 3 };

/* Each switch of the core leaves its predictors cold, so the shorter the code between two, the
 * better. The lane stays locked meanwhile, so this is not for threads. */
static NOINLINE const struct packet *await_in_a_crowd(struct link *link, const void **body,
                                                      size_t *size)
{
    for (int yields = 0;; yields++) {
        const struct packet *header = shm_await(link, 1, body, size);
        if (header || yields == YIELDS || MPIR_ThreadInfo.isThreaded || !idle_pass_core())
            return header;
    }
}

/* Returns such a packet, for the caller to use and then to pass to consume(). */
static ALWAYS_INLINE const struct packet *await_message(struct link *link, struct envelope wanted,
                                                        bool patient, const void **body,
                                                        size_t *size)
{
    if (!link || !link->local || link->lane->polling)
        return NULL;
    struct matcher *matcher = &link->lane->matcher;
    if (match_has_messages(matcher) && match_find_message(matcher, wanted))
        return NULL;
    bool waits = patient && lane_is_quiet(link->lane);
    const struct packet *header = waits && idle_is_crowded()
                                      ? await_in_a_crowd(link, body, size)
                                      : shm_await(link, waits ? LOOKS : 1, body, size);
    if (!header || header->kind != PACKET_EAGER || header->context != wanted.context ||
        (header->source != wanted.source && wanted.source != MPI_ANY_SOURCE) ||
        (header->tag != wanted.tag && wanted.tag != MPI_ANY_TAG) ||
        (match_has_receives(matcher) && match_find_receive(matcher, packet_envelope(*header))))
        return NULL;
    return header;
}

/* The link to watch for a message from `rank`, or NULL. */
static ALWAYS_INLINE struct link *link_to_watch(MPIR_Comm *comm, int rank)
{
    struct lane *lane = comm_of(comm)->lane;
    if (likely(rank >= 0))
        return lane_known_link(lane, comm_peer(comm, rank));
    if (rank != MPI_ANY_SOURCE || !comm_of(comm)->on_node || lane->polling ||
        match_has_messages(&lane->matcher))
        return NULL;
    return shm_await_any(lane, lane_is_quiet(lane) && !idle_is_crowded() ? 2 * LOOKS : 1);
}

bool receive_foresee(MPIR_Comm *comm, struct envelope wanted, MPI_Status *status)
{
    const void *body;
    size_t size;
    if (wanted.source == MPI_ANY_SOURCE) /* a wildcard receive might then look at another ring */
        return false;
    const struct packet *header =
        await_message(link_to_watch(comm, wanted.source), wanted, true, &body, &size);
    if (header && status != MPI_STATUS_IGNORE)
        status_describe(status, *header, size);
    return header != NULL;
}

static ALWAYS_INLINE void consume(struct link *link, size_t size)
{
    shm_consume(link, size);
    link_repay(link, size);
}

LINK_INLINE bool receive_at_once(MPIR_Comm *comm, struct envelope wanted, struct buffer buffer,
                                 const struct fold *fold, bool patient)
{
    struct link *link = lane_known_link(comm_of(comm)->lane, comm_peer(comm, wanted.source));
    const void *body;
    size_t size;
    if (!await_message(link, wanted, patient, &body, &size) || size != buffer.size)
        return false;
    if (fold)
        fold_apply(fold, buffer.base, 0, body, size);
    else
        buffer_write(&buffer, 0, body, size);
    consume(link, size);
    return true;
}

static ALWAYS_INLINE bool take_next(struct link *link, struct envelope wanted, struct buffer buffer,
                                    MPI_Status *status)
{
    const void *body;
    size_t size;
    const struct packet *header = await_message(link, wanted, true, &body, &size);
    if (!header || size > buffer.size || (buffer.layout && size < buffer.size))
        return false;
    buffer_write(&buffer, 0, body, size);
    if (status != MPI_STATUS_IGNORE)
        status_describe(status, *header, size);
    consume(link, size);
    return true;
}

int MPID_Recv(void *buf, MPI_Aint count, MPI_Datatype type, int rank, int tag, MPIR_Comm *comm,
              int attr, MPI_Status *status, MPIR_Request **request)
{
    sends_release_held();
    *request = NULL;
    struct buffer buffer;
    int error = buffer_describe(&buffer, buf, count, type);
    if (error)
        return error;
    struct envelope wanted = comm_wanted(comm, rank, tag, attr);
    struct lane *lane = comm_of(comm)->lane;
    lock_enter(&lane->lock);
    bool taken = take_next(link_to_watch(comm, rank), wanted, buffer, status);
    bool sweep_due = taken && ++lane->polls % POLLS_PER_SWEEP == 0;
    lock_leave(&lane->lock);
    if (!taken)
        return MPID_Irecv(buf, count, type, rank, tag, comm, attr, request);
    return sweep_due ? progress_sweep() : MPI_SUCCESS;
}
