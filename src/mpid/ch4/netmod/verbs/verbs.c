/* Opens and closes the netmod that drives InfiniBand and RoCE through libibverbs. */
#include "events.h"
#include "inbox.h"
#include "netmod/lifeline.h"
#include "netmod/network.h"
#include "one_sided.h"
#include "packets.h"
#include "settings.h"
#include "stripes.h"
#include "tally.h"

static const char PROVIDER[] = "libibverbs";

static_assert(sizeof(struct verbs_name) <= NETWORK_NAME_LIMIT, "see network.h");

static int check_link(struct link *link)
{
    int error = lifeline_check(link);
    if (error)
        connection_lose(verbs_link_of(link), error);
    return error;
}

static bool host_of(const void *name, union ip_address *host)
{
    memcpy(host, (const char *)name + offsetof(struct verbs_name, host), sizeof *host);
    return true;
}

static void close_netmod(void)
{
    events_close();
    connections_close();
    verbs_inbox_close();
    rails_close();
}

static struct netmod verbs_netmod = {
    .transport = {"verbs", connection_create, connection_destroy, packets_reserve, packets_commit,
                  packets_flush, check_link},
    .poll = events_poll,
    .prepare_sleep = events_prepare_sleep,
    .receive_bulk = stripes_receive,
    .send_bulk = stripes_send,
    .abandon = stripes_abandon,
    .host_of = host_of,
    .close = close_netmod,
};

static int survey(bool for_job, bool one_machine)
{
    (void)for_job;
    (void)one_machine;
    return libibverbs_load();
}

static void publish(struct verbs_name name)
{
    name.host = rdma_port_host(&rails->port);
    memcpy(network.address, &name, sizeof name);
    snprintf(network.interface, sizeof network.interface, "%.63s", rails->port.name);
    network.terms =
        (struct network_terms){.address_format = rails->port.link_layer, .name_size = sizeof name};
    memcpy(network.terms.provider, PROVIDER, sizeof PROVIDER);
    for (int rail = 0; rail < rail_count; rail++) {
        const struct rdma_port *port = &rails[rail].port;
        device_explain("network: verbs rail %d is %s, %s, GID %u; it carries %s", rail, port->name,
                       port->link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand",
                       port->gid_index, rail == 0 ? "everything" : "stripes of large messages");
    }
}

static int open_netmod(const struct netmod **opened)
{
    const struct network_terms *terms = &network.terms;
    if (terms->provider[0] && strcmp(terms->provider, PROVIDER) != 0)
        return device_error(MPI_ERR_OTHER,
                            "rank %d on %s is set to use verbs, but its peers use provider %s of "
                            "libfabric. Give all the same MPIR_CVAR_CH4_NETMOD.",
                            MPIR_Process.rank, host_name(), terms->provider);
    struct verbs_name name;
    int error = rails_open((uint8_t)terms->address_format);
    if (!error)
        error = verbs_inbox_open();
    if (!error)
        error = connections_open(&name.greetings);
    if (!error)
        error = events_open();
    if (error) {
        close_netmod();
        return error;
    }
    publish(name);
    tally_register();
    verbs_netmod.remote_memory = settings.ofi_rma == OFI_RMA_AM ? NULL : &verbs_remote_memory;
    *opened = &verbs_netmod;
    return MPI_SUCCESS;
}

const struct driver verbs_driver = {survey, open_netmod};
