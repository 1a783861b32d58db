/* Finds the active ports, an address for each, and the nearest. */
#include "ports.h"
#include "device.h"
#include "settings.h"
#include "topology.h"

#include <ifaddrs.h>
#include <net/if.h>

enum { MOST_READS = 16, BEST_GID = 3 };

static struct in6_addr gid_as_ip(const void *gid)
{
    struct in6_addr ip;
    memcpy(&ip, gid, sizeof ip);
    return ip;
}

static bool is_ipv4(const void *gid)
{
    struct in6_addr ip = gid_as_ip(gid);
    return IN6_IS_ADDR_V4MAPPED(&ip);
}

/* Higher is better. Only RoCE v2 with a global address crosses routers. */
static int rate_gid(const struct ibv_gid_entry *entry)
{
    struct in6_addr ip = gid_as_ip(&entry->gid);
    if (entry->gid_type == IBV_GID_TYPE_IB)
        return BEST_GID;
    if (entry->gid_type != IBV_GID_TYPE_ROCE_V2)
        return 0;
    return is_ipv4(&ip) ? BEST_GID : IN6_IS_ADDR_LINKLOCAL(&ip) ? 1 : 2;
}

static bool choose_gid(struct rdma_port *port, int table_size)
{
    int best = -1;
    for (int index = 0; index < table_size && index <= UINT8_MAX && best < BEST_GID; index++) {
        struct ibv_gid_entry entry;
        if (ibv.query_gid_ex(port->context, port->number, index, &entry, 0, sizeof entry) != 0 ||
            rate_gid(&entry) <= best)
            continue;
        best = rate_gid(&entry);
        port->gid_index = (uint8_t)index;
        memcpy(port->address.gid, &entry.gid, sizeof port->address.gid);
    }
    return best >= 0;
}

/* Returns NULL if the port will do, and otherwise why not. Sets the device's number of ports. */
static const char *examine(struct rdma_port *port, uint8_t link_layer, int *port_count)
{
    struct ibv_device_attr device;
    struct ibv_port_attr state = {0};
    if (!port->context || ibv.query_device(port->context, &device) != 0)
        return strerror(errno);
    *port_count = device.phys_port_cnt;
    if (port->context->device->transport_type != IBV_TRANSPORT_IB || device.max_srq == 0)
        return "it is not InfiniBand or RoCE with shared receive queues";
    if (ibv.query_port(port->context, port->number, (struct _compat_ibv_port_attr *)&state) != 0 ||
        state.state != IBV_PORT_ACTIVE)
        return "it is not active";
    port->link_layer = state.link_layer ? state.link_layer : IBV_LINK_LAYER_INFINIBAND;
    if (link_layer && port->link_layer != link_layer)
        return "its link layer is not the one sought";
    port->reads_issued = (uint8_t)smaller(device.max_qp_init_rd_atom, MOST_READS);
    port->has_atomics = device.atomic_cap != IBV_ATOMIC_NONE;
    port->largest_message = state.max_msg_sz;
    port->address = (struct port_address){.lid = state.lid,
                                          .mtu = state.active_mtu,
                                          .reads = smaller(device.max_qp_rd_atom, MOST_READS)};
    return choose_gid(port, state.gid_tbl_len) ? NULL : "it has no address";
}

struct search {
    struct ibv_device **devices;
    uint8_t link_layer;
    struct rdma_ports *found;
    char last_fault[160];
};

/* Adds those of a device's ports that will do: the one numbered `only`, or with 0, all. */
static void add_ports(struct search *search, struct ibv_device *device, long only)
{
    struct rdma_ports *found = search->found;
    for (int number = 1, count = 1; number <= count && found->count < MOST_RAILS; number++) {
        struct rdma_port port = {.number = (uint8_t)number};
        snprintf(port.name, sizeof port.name, "%s:%u", device->name, port.number);
        port.context = ibv.open_device(device);
        const char *fault = examine(&port, search->link_layer, &count);
        bool wanted = !only || number == only;
        if (wanted && !fault) {
            found->each[found->count++] = port;
            search->link_layer = port.link_layer;
            continue;
        }
        if (wanted) {
            snprintf(search->last_fault, sizeof search->last_fault, "%s: %s", port.name, fault);
            device_explain("passed over %s", search->last_fault);
        }
        if (port.context)
            ibv.close_device(port.context);
    }
}

/* Returns false if any entry of the setting, NAME or NAME:PORT, gives no port. */
static bool add_listed(struct search *search)
{
    char list[SETTING_TEXT_CAPACITY];
    char *rest = memcpy(list, settings.verbs_devices, sizeof list);
    for (char *name; search->found->count < MOST_RAILS && (name = strtok_r(rest, ", ", &rest));) {
        snprintf(search->last_fault, sizeof search->last_fault, "%.40s is not there", name);
        char *number = name;
        strsep(&number, ":");
        int before = search->found->count;
        for (struct ibv_device **device = search->devices; *device; device++)
            if (strcasecmp((*device)->name, name) == 0)
                add_ports(search, *device, number ? strtol(number, NULL, 10) : 0);
        if (search->found->count == before)
            return false;
    }
    return search->found->count > 0;
}

/* Errs towards no: the subnet prefix, or 24 bits of an IPv4 address. */
static bool share_network(const struct rdma_port *a, const struct rdma_port *b)
{
    return memcmp(a->address.gid, b->address.gid, is_ipv4(a->address.gid) ? 15 : 8) == 0;
}

/* Peers pair their ports by position, so only ports of one network may change places. */
static void put_nearest_first(struct rdma_ports *ports)
{
    topology_load();
    for (struct rdma_port *port = ports->each; port < ports->each + ports->count; port++) {
        if (share_network(port, ports->each) &&
            MPIR_hwtopo_is_dev_close_by_name(port->context->device->name)) {
            struct rdma_port nearest = *port;
            *port = ports->each[0];
            ports->each[0] = nearest;
            return;
        }
    }
}

static void add_all(struct search *search, uint8_t link_layer)
{
    search->link_layer = link_layer;
    for (struct ibv_device **device = search->devices; *device; device++)
        add_ports(search, *device, 0);
}

/* Where a host has both, Ethernet is likely to be only for its management. */
static bool add_best(struct search *search)
{
    uint8_t settled = search->link_layer;
    add_all(search, settled ? settled : IBV_LINK_LAYER_INFINIBAND);
    if (!settled && search->found->count == 0)
        add_all(search, IBV_LINK_LAYER_ETHERNET);
    put_nearest_first(search->found);
    return search->found->count > 0;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp((*(struct ibv_device *const *)a)->name,
                      (*(struct ibv_device *const *)b)->name);
}

int rdma_ports_choose(uint8_t link_layer, struct rdma_ports *ports)
{
    int count = 0;
    struct search search = {ibv.get_device_list(&count), link_layer, ports, "there is no device"};
    ports->count = 0;
    bool found = false;
    if (search.devices) {
        qsort(search.devices, (size_t)count, sizeof *search.devices, compare_names);
        found = settings.verbs_devices[0] ? add_listed(&search) : add_best(&search);
        ibv.free_device_list(search.devices);
    }
    if (found)
        return MPI_SUCCESS;
    while (ports->count > 0)
        ibv.close_device(ports->each[--ports->count].context);
    return device_error(MPI_ERR_OTHER,
                        "%s has no RDMA port to use (%s). See what ibv_devinfo shows, and correct "
                        "MPIR_CVAR_CH4_VERBS_DEVICES or unset MPIR_CVAR_CH4_NETMOD.",
                        host_name(), search.last_fault);
}

/* Higher is better: the interface that the user named, IP over InfiniBand, any that leads out. */
static int rate_interface(const struct ifaddrs *interface)
{
    if (!interface->ifa_addr || interface->ifa_addr->sa_family != AF_INET ||
        !(interface->ifa_flags & IFF_RUNNING) || interface->ifa_flags & IFF_LOOPBACK)
        return 0;
    if (strcasecmp(interface->ifa_name, settings.ofi_interface) == 0)
        return 3;
    return strncmp(interface->ifa_name, "ib", 2) == 0 ? 2 : 1;
}

union ip_address rdma_port_host(const struct rdma_port *port)
{
    union ip_address host = {.v6 = {0}};
    host.v4 = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct ifaddrs *interfaces;
    if (is_ipv4(port->address.gid)) {
        host.v4.sin_addr.s_addr = gid_as_ip(port->address.gid).s6_addr32[3];
    } else if (getifaddrs(&interfaces) == 0) {
        int best = 0;
        for (const struct ifaddrs *next = interfaces; next; next = next->ifa_next) {
            if (rate_interface(next) > best) {
                best = rate_interface(next);
                memcpy(&host.v4, next->ifa_addr, sizeof host.v4);
            }
        }
        freeifaddrs(interfaces);
    }
    return host;
}
