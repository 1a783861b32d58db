/* Says what MPI needs of a provider, and ranks what libfabric offers. */
#include "provider.h"
#include "settings.h"
#include "topology.h"

#include <netinet/in.h>
#include <strings.h>

enum { API_VERSION = FI_VERSION(1, 17) };

/* Fastest first: NICs with their own providers, then by 8-byte latency over TCP or UDP. One that is
 * not listed comes last. psm3 is behind tcp because it also offers itself on plain Ethernet. */
static const struct {
    const char *name;
    unsigned traits;
} preferred[] = {
    {"cxi", TRAIT_IN_HARDWARE},
    {"opx", TRAIT_IN_HARDWARE},
    {"psm2", TRAIT_IN_HARDWARE},
    {"efa", 0},
    {"verbs;ofi_rxm", TRAIT_UNSOUND_PEEK},
    {"tcp", 0},
    {"tcp;ofi_rxm", 0},
    {"psm3", 0},
    {"udp;ofi_rxd", 0},
    {"sockets", TRAIT_UNSOUND_PEEK | TRAIT_NEEDS_THREAD},
};

/* These reach no other node, or stop reading from a peer whose messages are unmatched. */
static const char *const unusable[] = {"shm", "sm2", "lnx", "net"};

static struct fi_info *needs(void)
{
    struct fi_info *hints = libfabric.dupinfo(NULL);
    if (!hints)
        return NULL;
    hints->caps = FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | FI_RMA;
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->cq_data_size = sizeof(int32_t);
    /* Without FI_MR_LOCAL, a provider that needs local buffers registered does so itself. */
    hints->domain_attr->mr_mode =
        FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    return hints;
}

static bool is_usable(const struct fi_info *info)
{
    for (size_t i = 0; i < COUNT_OF(unusable); i++)
        if (strcmp(info->fabric_attr->prov_name, unusable[i]) == 0)
            return false;
    return true;
}

static bool is_on_chosen_interface(const struct fi_info *info)
{
    return !settings.ofi_interface[0] ||
           strcasecmp(info->domain_attr->name, settings.ofi_interface) == 0;
}

static bool is_near(const struct fi_info *info)
{
    topology_load();
    const struct fi_bus_attr *bus = info->nic ? info->nic->bus_attr : NULL;
    if (!bus || bus->bus_type != FI_BUS_PCI)
        return MPIR_hwtopo_is_dev_close_by_name(info->domain_attr->name);
    const struct fi_pci_attr *pci = &bus->attr.pci;
    return MPIR_hwtopo_is_dev_close_by_pci(pci->domain_id, pci->bus_id, pci->device_id,
                                           pci->function_id);
}

/* Lower is better. Each fault outweighs all those after it. */
static int rank_interface(const struct fi_info *info, bool one_machine)
{
    const struct fi_link_attr *link = info->nic ? info->nic->link_attr : NULL;
    const struct sockaddr_in6 *v6 = info->addr_format == FI_SOCKADDR_IN6 ? info->src_addr : NULL;
    bool faults[] = {
        (strcmp(info->domain_attr->name, "lo") == 0) != one_machine,
        link && link->state == FI_LINK_DOWN,
        v6 && IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr),
        v6 != NULL,
        !one_machine && !is_near(info),
    };
    int rank = 0;
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        rank = 2 * rank + faults[i];
    return rank;
}

static struct candidate assess(struct fi_info *info, bool one_machine, int position)
{
    size_t rank = 0;
    while (rank < COUNT_OF(preferred) &&
           strcmp(preferred[rank].name, info->fabric_attr->prov_name) != 0)
        rank++;
    unsigned traits = rank < COUNT_OF(preferred) ? preferred[rank].traits : 0;
    if (strstr(info->fabric_attr->prov_name, "ofi_rxd")) /* whatever lies beneath it */
        traits |= TRAIT_SINGLE_DATAGRAMS | TRAIT_UNSOUND_PEEK | TRAIT_UNSOUND_ATOMICS;
    return (struct candidate){info, traits, (int)rank, rank_interface(info, one_machine), position};
}

static int compare(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->provider_rank != b->provider_rank)
        return a->provider_rank - b->provider_rank;
    if (a->interface_rank != b->interface_rank)
        return a->interface_rank - b->interface_rank;
    return a->position - b->position;
}

enum { LIST_CAPACITY = 120 };

/* `list` is names between spaces. */
static void add_name(char list[LIST_CAPACITY], const char *name)
{
    char entry[LIST_CAPACITY];
    snprintf(entry, sizeof entry, " %s ", name);
    size_t used = strlen(list);
    if (!strstr(list, entry) && used + strlen(entry) <= LIST_CAPACITY)
        memcpy(list + used - 1, entry, strlen(entry) + 1);
}

static int no_provider(void)
{
    char names[LIST_CAPACITY] = " ";
    struct fi_info *all = NULL;
    libfabric.getinfo(API_VERSION, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &all);
    for (struct fi_info *info = all; info; info = info->next)
        if (is_usable(info) && strncmp(info->fabric_attr->prov_name, "of", 2) != 0)
            add_name(names, info->fabric_attr->prov_name); /* not the ofi_ and off_ layers */
    libfabric.freeinfo(all);
    const char *asked = getenv("FI_PROVIDER");
    if (asked)
        return device_error(MPI_ERR_OTHER,
                            "FI_PROVIDER=%.40s gives no usable network on %s. Unset it, or choose "
                            "among:%s",
                            asked, host_name(), names);
    return device_error(MPI_ERR_OTHER,
                        "libfabric finds no usable network on %s. Bring up an interface for one "
                        "of:%s",
                        host_name(), names);
}

static int no_interface(const struct fi_info *infos)
{
    char names[LIST_CAPACITY] = " ";
    for (const struct fi_info *info = infos; info; info = info->next)
        if (is_usable(info))
            add_name(names, info->domain_attr->name);
    if (!names[1])
        return no_provider();
    return device_error(MPI_ERR_OTHER,
                        "MPIR_CVAR_CH4_OFI_INTERFACE=%.40s is not on %s. Unset it, or choose "
                        "among:%s",
                        settings.ofi_interface, host_name(), names);
}

static struct fi_info *ask(enum wants wants)
{
    struct fi_info *infos = NULL;
    struct fi_info *hints = needs();
    if (hints && wants != WANTS_NO_ATOMICS) {
        hints->caps |= FI_ATOMIC;
        hints->tx_attr->msg_order |= FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_WAW |
                                     (wants == WANTS_ORDERED_ATOMICS ? FI_ORDER_ATOMIC_RAW : 0);
    }
    if (hints)
        libfabric.getinfo(API_VERSION, NULL, NULL, 0, hints, &infos);
    libfabric.freeinfo(hints);
    return infos;
}

/* Atomics cost some providers speed or ordering, so they are taken only where they are used. */
static void add_candidates(struct candidates *found, enum wants wants, bool one_machine)
{
    bool forced = settings.ofi_rma == OFI_RMA_NATIVE;
    bool with_atomics = wants != WANTS_NO_ATOMICS;
    for (struct fi_info *info = found->infos[wants]; info; info = info->next) {
        if (!is_usable(info) || !is_on_chosen_interface(info))
            continue;
        struct candidate candidate = assess(info, one_machine, (int)found->count);
        if (forced && !with_atomics)
            candidate.provider_rank += (int)COUNT_OF(preferred) + 1;
        bool by_default = candidate.traits & TRAIT_IN_HARDWARE && settings.ofi_rma == OFI_RMA_AUTO;
        if (!with_atomics || forced || by_default)
            found->each[found->count++] = candidate;
    }
}

int providers_find(bool one_machine, struct candidates *found)
{
    *found = (struct candidates){0};
    size_t offered = 0;
    for (enum wants wants = 0; wants < WANTS_COUNT; wants++) {
        found->infos[wants] = ask(wants);
        for (struct fi_info *info = found->infos[wants]; info; info = info->next)
            offered++;
    }
    found->each = calloc(offered + 1, sizeof *found->each);
    if (!found->each)
        return out_of_memory("libfabric");
    for (enum wants wants = 0; wants < WANTS_COUNT; wants++)
        add_candidates(found, wants, one_machine);
    qsort(found->each, found->count, sizeof *found->each, compare);
    return found->count ? MPI_SUCCESS : no_interface(found->infos[WANTS_NO_ATOMICS]);
}

void providers_release(struct candidates *found)
{
    for (enum wants wants = 0; wants < WANTS_COUNT; wants++)
        libfabric.freeinfo(found->infos[wants]);
    free(found->each);
}
