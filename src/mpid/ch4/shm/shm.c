/* Opens and closes the shared-memory transport and its links, and wakes ranks that sleep. */
#include "doorbell.h"
#include "heap.h"
#include "shm_link.h"
#include "topology.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

enum { LEAST_PART = 8 * KIB, LARGEST_PART = 64 * KIB };

/* Collectives group ranks by cache and NUMA domain, which takes more than two that are bound. */
static void publish_placement(void)
{
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (!known || CPU_ISSET(core, &allowed))
            own_segment->header->cores[core / 64] |= UINT64_C(1) << core % 64;
    if (MPIR_Process.local_size <= 2 || !known || CPU_COUNT(&allowed) >= get_nprocs())
        return;
    topology_load();
    own_mailbox->numa_domain = MPIR_hwtopo_get_obj_by_type(MPIR_HWTOPO_TYPE__DDR);
    own_mailbox->cache = MPIR_hwtopo_get_obj_by_type(MPIR_HWTOPO_TYPE__L3CACHE);
}

int shm_core_count(void)
{
    int count = 0;
    for (size_t word = 0; word < COUNT_OF(own_segment->header->cores); word++)
        count += __builtin_popcountll(own_segment->header->cores[word]);
    return count;
}

int shm_init(bool threaded)
{
    /* A forked child must not keep us looking alive. */
    static bool watching_forks;
    if (!watching_forks)
        watching_forks = pthread_atfork(NULL, NULL, doorbell_close) == 0;
    int error = doorbell_open();
    if (!error)
        error = segment_join();
    if (error)
        return error;
    shm_allow_attach(own_mailbox);
    publish_placement();
    pace_calibrate();
    if (threaded)
        own_segment->header->threaded = true;
    device_explain("shared memory for the %d ranks on this node, in queues of %u KiB",
                   MPIR_Process.local_size, own_segment->header->ring_capacity / KIB);
    return MPI_SUCCESS;
}

void shm_begin_finalizing(void)
{
    own_mailbox->finalizing = true;
}

bool shm_peer_is_finalizing(const struct link *link)
{
    return shm_link_of(link)->mailbox->finalizing;
}

void shm_finalize(void)
{
    heap_finalize();
    doorbell_close();
    segment_detach(own_segment);
    own_segment = NULL;
}

int open_inbox(const struct segment *segment, int local_rank, const struct lane *lane,
               struct ring_end *end)
{
    *end = open_ring(segment, local_rank, lane->index);
    if (!segment_reserve(segment, end->ring, footprint(segment)))
        return segment_shortage(footprint(segment));
    return MPI_SUCCESS;
}

static void map_ahead(void *from, const char *end)
{
    char *start = (char *)from - (uintptr_t)from % (size_t)getpagesize();
    madvise(start, (size_t)(end - start), MADV_POPULATE_WRITE);
}

void map_slots(const struct ring_end *end)
{
    map_ahead(end->ring, end->bytes);
}

COLD void map_bytes(struct ring_end *end)
{
    map_ahead(end->bytes, end->bytes + end->byte_capacity);
    end->bytes_are_mapped = true;
}

void open_shuttle(struct shm_link *shm)
{
    if (!shm->owns_ring || !shm->in.ring || shm->in.ring == shm->out.ring)
        return;
    bool is_lower = MPIR_Process.local_rank < shm->peer.local_rank;
    struct shuttle *shuttle = &(is_lower ? shm->out : shm->in).ring->shuttle;
    shm->shuttle.out.seat = shuttle->seats[is_lower];
    shm->shuttle.in.seat = shuttle->seats[!is_lower];
}

static int connect_link(struct lane *lane, int peer, struct link **link)
{
    struct shm_link *shm = malloc(sizeof *shm);
    if (!shm)
        return out_of_memory("a connection");
    *shm = (struct shm_link){.peer = peer_describe(peer), .sender = own_number()};
    int error = open_inbox(shm->peer.segment, shm->peer.local_rank, lane, &shm->out);
    if (error) {
        free(shm);
        return error;
    }
    shm->mailbox = &shm->peer.segment->header->mailboxes[shm->peer.local_rank];
    shm->link.local = true;
    /* Another job's rings may have another size, and both ends need the same limit. */
    size_t capacity = smaller(shm->out.byte_capacity, own_segment->header->ring_capacity);
    shm->link.packet_limit = smaller(ring_largest_body(capacity), LARGEST_PART);
    shm->link.least_part = smaller(LEAST_PART, shm->link.packet_limit);
    *link = &shm->link;
    return MPI_SUCCESS;
}

static void disconnect_link(struct link *link)
{
    free(shm_link_of(link));
}

bool shm_is_gone(int peer)
{
    struct peer described = peer_describe(peer);
    return described.segment && !doorbell_exists(described.job, described.rank);
}

/* A third rank may have died in the midst of writing to the peer's inbox. */
static void unjam_inbox(struct shm_link *shm)
{
    uint64_t holder = atomic_load_explicit(&shm->out.ring->holder, memory_order_relaxed);
    int peer = holder ? peer_by_number((uint32_t)(holder - 1)) : NO_PEER;
    if (peer != NO_PEER && shm_is_gone(peer))
        ring_recover(&shm->out, holder, shm->sender);
}

static int check_peer(struct link *link)
{
    struct shm_link *shm = shm_link_of(link);
    unjam_inbox(shm);
    if (!shm_is_gone(link->peer) || shm->mailbox->finalizing)
        return MPI_SUCCESS;
    return device_error(MPIX_ERR_PROC_FAILED,
                        "%s has ended without MPI_Finalize. Its own output, or the launcher's, "
                        "should say why.",
                        peer_name(link->peer));
}

/* Sleeping and waking. A sender stores its packet and then loads the receiver's state; a sleeper
 * stores its state and then polls. The sleeper pays for both fences. */

COLD void mailbox_wake(struct mailbox *mailbox, const struct job *job, int rank)
{
    if (atomic_exchange(&mailbox->sleep, AWAKE) != AWAKE)
        doorbell_ring(job, rank);
}

bool shm_announce_sleep(bool for_room)
{
    enum sleep_state wanted = for_room ? ASLEEP_FOR_ROOM : ASLEEP;
    if (own_mailbox->sleep >= wanted)
        return false;
    own_mailbox->sleep = wanted;
    fence_everyone(); /* without it, a wake-up may be late by the length of one sleep */
    return true;
}

void shm_wake_self(void)
{
    mailbox_wake(own_mailbox, &own_job, MPIR_Process.rank);
}

struct ticket shm_find_ticket(struct link *link, const struct offer *offer)
{
    struct shm_link *shm = shm_link_of(link);
    uint64_t within = offer->ticket % BLOCK_ALIGNMENT;
    uint64_t block = offer->ticket - within;
    if (block == 0 || within >= TICKET_BLOCK_SIZE || within % sizeof(uint64_t) != 0)
        link_reject(link, (struct packet){.kind = PACKET_OFFER});
    if (block != shm->ticket_block) {
        /* Never unviewed: receives keep pointers into it, and a peer has few such blocks. */
        shm->tickets = segment_view(shm->peer.segment, block, TICKET_BLOCK_SIZE);
        if (!shm->tickets)
            device_fatal(segment_shortage(TICKET_BLOCK_SIZE));
        shm->ticket_block = block;
    }
    return (struct ticket){(_Atomic uint64_t *)(shm->tickets + within), offer->ticket,
                           offer->serial};
}

const struct transport shm_transport = {
    .name = "shared memory",
    .connect = connect_link,
    .disconnect = disconnect_link,
    .reserve = shm_reserve,
    .commit = shm_commit,
    .check = check_peer,
};
