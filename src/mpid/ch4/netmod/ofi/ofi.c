/* The netmod on libfabric: opens the best provider that fits the terms, and connects its links. */
#include "base/tcp.h"
#include "bulk.h"
#include "frames.h"
#include "match_bits.h"
#include "netmod/lifeline.h"
#include "netmod/network.h"
#include "provider.h"
#include "relay.h"
#include "remote_memory.h"
#include "settings.h"
#include "tagged.h"

/* A provider holds each unmatched message in a buffer of about this size, however short it is. */
enum { PROVIDER_BUFFER_SIZE = 16 * KIB };

/* Between the survey and the opening. */
static struct candidates found;
static bool for_whole_job, on_one_machine;

static bool host_of(const void *name, union ip_address *host)
{
    if (ofi.info->addr_format != FI_SOCKADDR_IN && ofi.info->addr_format != FI_SOCKADDR_IN6)
        return false;
    memcpy(host, name, smaller(network.terms.name_size, sizeof *host));
    return true;
}

static int connect_link(struct lane *lane, int peer, struct link **connected)
{
    (void)lane;
    struct ofi_link *link = malloc(sizeof *link);
    if (!link)
        return out_of_memory("a connection");
    *link = (struct ofi_link){
        .job = peer_describe(peer).job, .next_out = FIRST_SEQUENCE, .next_in = FIRST_SEQUENCE};
    int error = endpoint_insert(peer, &link->address);
    if (error) {
        free(link);
        return error;
    }
    list_init(&link->early_frames);
    link->link.packet_limit = link->link.least_part = frames_packet_limit();
    link->link.tagged = netmod->matching && !peer_is_foreign(peer);
    link->link.least_cost = link->link.tagged ? PROVIDER_BUFFER_SIZE : 0;
    *connected = &link->link;
    return MPI_SUCCESS;
}

static void disconnect_link(struct link *generic)
{
    struct ofi_link *link = ofi_link_of(generic);
    frames_disconnect(link);
    free(link);
}

static bool poll_netmod(void)
{
    bool moved = endpoint_poll();
    return relays_poll() || moved;
}

/* No descriptor tells of a counter. */
static bool prepare_sleep(int *descriptor)
{
    bool quiet = endpoint_prepare_sleep(descriptor);
    if (relays_are_pending())
        *descriptor = -1;
    return quiet;
}

static void close_netmod(void)
{
    catchers_close();
    endpoint_close();
    relays_close();
    frames_close();
    remote_memory_close();
}

static const struct matching provider_matching = {
    .send_eager = tagged_send_eager,
    .send_packet = tagged_send_packet,
    .post = tagged_post,
    .withdraw = catcher_withdraw,
    .cancel = tagged_cancel,
    .probe = catcher_probe,
    .forget = catcher_forget,
};

static struct netmod ofi_netmod = {
    .transport = {"OFI", connect_link, disconnect_link, frames_reserve, frames_commit, frames_flush,
                  lifeline_check},
    .poll = poll_netmod,
    .prepare_sleep = prepare_sleep,
    .receive_bulk = bulk_receive,
    .send_bulk = bulk_send,
    .abandon = operation_abandon,
    .host_of = host_of,
    .close = close_netmod,
};

static bool fits(const struct fi_info *info, const struct network_terms *terms)
{
    if (usable_match_bits(info->ep_attr->mem_tag_format) < FEWEST_MATCH_BITS)
        return false;
    return !terms->provider[0] || (strcmp(info->fabric_attr->prov_name, terms->provider) == 0 &&
                                   info->addr_format == terms->address_format);
}

static int open_named(const struct candidate *candidate, size_t *size, const char **failed_call)
{
    int result = endpoint_open(candidate, failed_call);
    if (result)
        return result;
    *size = NETWORK_NAME_LIMIT;
    *failed_call = "fi_getname";
    result = fi_getname(&ofi.endpoint->fid, network.address, size);
    if (result)
        endpoint_close();
    return result;
}

static void settle(struct network_terms *terms, size_t name_size)
{
    snprintf(terms->provider, sizeof terms->provider, "%s", ofi.info->fabric_attr->prov_name);
    terms->address_format = ofi.info->addr_format;
    terms->name_size = (uint32_t)name_size;
    terms->triggers = for_whole_job && settings.ofi_triggers && ofi.info->caps & FI_TRIGGER;
    terms->tagged = for_whole_job &&
                    (settings.ofi_mode == OFI_MODE_AUTO ? ofi.traits & TRAIT_IN_HARDWARE
                                                        : settings.ofi_mode == OFI_MODE_TAGGED);
}

static int open_best(void *unused)
{
    (void)unused;
    struct network_terms *terms = &network.terms;
    char last_failure[128] = "none of them is here";
    for (const struct candidate *next = found.each; next < found.each + found.count; next++) {
        const struct fi_info *info = next->info;
        const char *failed_call;
        size_t size;
        if (!fits(info, terms))
            continue;
        int result = open_named(next, &size, &failed_call);
        if (result == 0) {
            if (!terms->provider[0])
                settle(terms, size);
            return MPI_SUCCESS;
        }
        snprintf(last_failure, sizeof last_failure, "%s on %s: %s: %s",
                 info->fabric_attr->prov_name, info->domain_attr->name, failed_call,
                 libfabric.strerror(-result));
        device_explain("passed over %s", last_failure);
    }
    return device_error(MPI_ERR_OTHER,
                        "%s could open no %s endpoint (%s). Set FI_PROVIDER to one that all hosts "
                        "have; MPIR_CVAR_CH4_VERBOSE=1 shows each attempt.",
                        host_name(), terms->provider[0] ? terms->provider : "network",
                        last_failure);
}

static void explain_choice(void)
{
    device_explain(
        "network: provider %s of libfabric %u.%u, %s; interface %s, %s; %s, %s",
        network.terms.provider, FI_MAJOR(libfabric.version()), FI_MINOR(libfabric.version()),
        getenv("FI_PROVIDER") ? "the best that FI_PROVIDER allows" : "the fastest that opened",
        network.interface,
        settings.ofi_interface[0] ? "as set"
        : on_one_machine          ? "since all ranks are on this machine"
                                  : "the nearest",
        network.terms.tagged ? "tagged mode" : "active-message mode",
        settings.ofi_mode == OFI_MODE_AUTO ? "the faster on this provider" : "as set");
}

static int find_candidates(void *unused)
{
    (void)unused;
    int error = providers_find(on_one_machine, &found);
    if (error)
        providers_release(&found);
    return error;
}

static int survey(bool for_job, bool one_machine)
{
    for_whole_job = for_job;
    if (for_job)
        library_set_job_key();
    on_one_machine = one_machine;
    return library_with(find_candidates, NULL);
}

static int open_netmod(const struct netmod **opened)
{
    int error = library_with(open_best, NULL);
    providers_release(&found);
    if (error)
        return error;
    snprintf(network.interface, sizeof network.interface, "%s", ofi.info->domain_attr->name);
    explain_choice();
    relays_open();
    if (network.terms.tagged)
        MPIR_Process.tag_bits = (int)ofi.tag_bits;
    ofi_netmod.matching = network.terms.tagged ? &provider_matching : NULL;
    network.terms.key = library_job_key(network.terms.provider);
    ofi_netmod.relay = network.terms.triggers ? relay_start : NULL;
    ofi_netmod.largest_relay = ofi.largest_message;
    ofi_netmod.remote_memory = remote_memory_open();
    error = frames_open();
    if (error)
        close_netmod();
    *opened = &ofi_netmod;
    return error;
}

const struct driver ofi_driver = {survey, open_netmod};
