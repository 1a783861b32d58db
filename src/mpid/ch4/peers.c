/* The job's identity, and what is known of each peer. */
#include "peers.h"
#include "dynamic/foreign.h"
#include "lock.h"
#include "netmod/network.h"
#include "shm/segment.h"

#include <sys/random.h>

struct job own_job;

enum { KEY_CAPACITY = 32 };

static int key_generation; /* a launcher may refuse a second value for a key */

/* The key under which the launcher keeps the name of a rank's host. */
static void host_key(char key[KEY_CAPACITY], int rank)
{
    snprintf(key, KEY_CAPACITY, "methane-host-%d-%d", key_generation, rank);
}

int peers_init(void)
{
    if (MPIR_Process.rank == 0 && getentropy(&own_job, sizeof own_job) != 0)
        return device_error(MPI_ERR_OTHER, "could not draw the job's secret: %m. Allow getrandom.");
    own_job.size = MPIR_Process.size;
    if (MPIR_Process.num_nodes > 1) {
        char key[KEY_CAPACITY];
        key_generation++;
        host_key(key, MPIR_Process.rank);
        int error = MPIR_pmi_kvs_put(key, host_name());
        if (error)
            return error;
    }
    return MPIR_pmi_bcast(&own_job, sizeof own_job, MPIR_PMI_DOMAIN_ALL);
}

void peers_finalize(void)
{
    foreigners_finalize();
    own_job = (struct job){0};
}

static int compare_ranks(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

struct peer peer_describe(int peer)
{
    if (peer_is_foreign(peer))
        return foreign_describe(peer);
    struct peer described = {.job = &own_job, .rank = peer, .node = MPIR_Process.node_map[peer]};
    if (peer_is_neighbour(peer)) {
        const int *neighbours = MPIR_Process.node_local_map;
        const int *found =
            bsearch(&peer, neighbours, (size_t)MPIR_Process.local_size, sizeof peer, compare_ranks);
        described.local_rank = (int)(found - neighbours);
        described.segment = own_segment;
    }
    described.address = segment_addresses(own_segment) + (size_t)peer * network_address_size();
    return described;
}

int peer_by_number(uint32_t number)
{
    uint32_t rank = number - own_job.first_number;
    return rank < (uint32_t)own_job.size ? (int)rank : foreign_by_number(number);
}

const char *peer_name(int peer)
{
    static _Thread_local char name[MPI_MAX_PROCESSOR_NAME + 48];
    char host[MPI_MAX_PROCESSOR_NAME] = "an unknown host";
    if (peer_is_foreign(peer)) {
        const struct card *card = foreign_card(peer);
        snprintf(name, sizeof name, "rank %d of another job, on %s", card->rank, card->host);
        return name;
    }
    if (peer_is_neighbour(peer)) {
        snprintf(host, sizeof host, "%s", host_name());
    } else {
        char key[KEY_CAPACITY];
        host_key(key, peer);
        lock_enter(&MPIR_THREAD_VCI_PMI_MUTEX);
        MPIR_pmi_kvs_get(peer, key, host, sizeof host);
        lock_leave(&MPIR_THREAD_VCI_PMI_MUTEX);
    }
    snprintf(name, sizeof name, "rank %d on %s", peer, host);
    return name;
}
