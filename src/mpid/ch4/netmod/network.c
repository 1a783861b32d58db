/* Settles the terms of the network, and spreads the job's addresses. */
#include "network.h"
#include "lifeline.h"
#include "settings.h"
#include "shm/segment.h"

const struct netmod *_Atomic netmod;
struct network network;

static const struct driver *chosen_driver(void)
{
    return settings.netmod == NETMOD_VERBS ? &verbs_driver : &ofi_driver;
}

static int open_endpoint(void)
{
    const struct netmod *opened;
    int error = chosen_driver()->open(&opened);
    if (error)
        return error;
    netmod = opened;
    return lifeline_open();
}

/* MPIR_CVAR_NOLOCAL and its kin hide the launcher's map of machines, so we ask for it again. */
static int is_one_machine(bool *one_machine)
{
    *one_machine = MPIR_pmi_has_local_cliques();
    if (!*one_machine)
        return MPI_SUCCESS;
    int *machines = calloc((size_t)MPIR_Process.size, sizeof *machines);
    int error = machines ? MPIR_pmi_build_nodemap(machines, MPIR_Process.size)
                         : out_of_memory("the map of nodes");
    for (int rank = 0; machines && rank < MPIR_Process.size; rank++)
        *one_machine &= machines[rank] == machines[0];
    free(machines);
    return error;
}

/* The host's barrier after MPID_Init ends the filling of the table. */
static int share_addresses(void)
{
    char *table = segment_addresses(own_segment);
    size_t size = network_address_size();
    if (!segment_reserve(own_segment, table, (size_t)MPIR_Process.size * size))
        return segment_shortage((size_t)MPIR_Process.size * size);
    return MPIR_pmi_allgather_shm(network.address, (int)size, table, (int)size,
                                  MPIR_PMI_DOMAIN_ALL);
}

/* Rank 0 settles the terms. */
int network_open_for_job(void)
{
    bool one_machine;
    int error = is_one_machine(&one_machine);
    if (!error)
        error = chosen_driver()->survey(true, one_machine);
    if (!error && MPIR_Process.rank == 0)
        error = open_endpoint();
    if (!error)
        error = MPIR_pmi_bcast(&network.terms, sizeof network.terms, MPIR_PMI_DOMAIN_ALL);
    if (!error && MPIR_Process.rank != 0)
        error = open_endpoint();
    return error ? error : share_addresses();
}

/* The next job that we meet may be on another machine, so loopback is the last resort. */
int network_open_alone(const struct network_terms *terms)
{
    network.terms = *terms;
    network.terms.tagged = network.terms.triggers = false;
    int error = chosen_driver()->survey(false, false);
    if (!error)
        error = open_endpoint();
    if (error)
        network_close();
    return error;
}

int network_open_on_trial(void)
{
    int error = chosen_driver()->survey(true, false);
    return error ? error : open_endpoint();
}

void network_close(void)
{
    if (netmod)
        netmod->close();
    lifeline_close();
    netmod = NULL;
    network = (struct network){0};
}

int network_unreachable(int peer, const char *cause)
{
    return device_error(MPIX_ERR_PROC_FAILED,
                        "rank %d on %s cannot reach %s through %s (%s): %s. Check that it is "
                        "running, and the route and firewall, or set MPIR_CVAR_CH4_%s.",
                        MPIR_Process.rank, host_name(), peer_name(peer), network.interface,
                        network.terms.provider, cause,
                        settings.netmod == NETMOD_VERBS ? "VERBS_DEVICES" : "OFI_INTERFACE");
}
