/* Opens the endpoint, and turns its completion queue into calls of done(). */
#include "endpoint.h"
#include "generic/request.h"
#include "match_bits.h"

#include <sys/socket.h>

enum { COMPLETIONS_PER_READ = 32 };

struct endpoint ofi;

/* Links cannot be failed from within a send, so their errors wait here for the next poll. */
static bool errors_pending;

static int open_queue(void)
{
    struct fi_cq_attr attributes = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};
    if (fi_cq_open(ofi.domain, &attributes, &ofi.completions, NULL) == 0) {
        fi_control(&ofi.completions->fid, FI_GETWAIT, &ofi.wait_descriptor);
        return 0;
    }
    attributes.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(ofi.domain, &attributes, &ofi.completions, NULL);
}

static bool failed(int *result, int outcome, const char **failed_call, const char *call)
{
    *result = outcome;
    *failed_call = call;
    return outcome != 0;
}

int endpoint_open(const struct candidate *candidate, const char **failed_call)
{
    struct fi_info *info = candidate->info;
    if (candidate->traits & TRAIT_NEEDS_THREAD)
        info->domain_attr->data_progress = FI_PROGRESS_AUTO;
    size_t largest = candidate->traits & TRAIT_SINGLE_DATAGRAMS ? info->tx_attr->inject_size
                                                                : info->ep_attr->max_msg_size;
    ofi = (struct endpoint){.info = libfabric.dupinfo(info),
                            .traits = candidate->traits,
                            .largest_message = smaller(largest, (size_t)1024 * MIB),
                            .wait_descriptor = -1,
                            .inject_size = info->tx_attr->inject_size,
                            .tag_bits = tag_bits_for(info->ep_attr->mem_tag_format)};
    ofi.disguise = match_bits_disguise(info->ep_attr->mem_tag_format, own_job.provider_key);
    list_init(&ofi.posted);
    list_init(&ofi.deferred);
    struct fi_av_attr table = {.type = FI_AV_UNSPEC};
    int result;
#define FAILS(call, ...) failed(&result, call(__VA_ARGS__), failed_call, #call)
    if (failed(&result, ofi.info ? 0 : -FI_ENOMEM, failed_call, "fi_dupinfo") ||
        FAILS(libfabric.fabric, ofi.info->fabric_attr, &ofi.fabric, NULL) ||
        FAILS(fi_domain, ofi.fabric, ofi.info, &ofi.domain, NULL) ||
        FAILS(fi_av_open, ofi.domain, &table, &ofi.addresses, NULL) ||
        failed(&result, open_queue(), failed_call, "fi_cq_open") ||
        FAILS(fi_endpoint, ofi.domain, ofi.info, &ofi.endpoint, NULL) ||
        FAILS(fi_ep_bind, ofi.endpoint, &ofi.addresses->fid, 0) ||
        FAILS(fi_ep_bind, ofi.endpoint, &ofi.completions->fid, FI_TRANSMIT | FI_RECV) ||
        FAILS(fi_enable, ofi.endpoint))
        endpoint_close();
#undef FAILS
    return result;
}

static void free_operations(struct list *operations)
{
    LIST_EACH (node, operations)
        free(CONTAINER_OF(node, struct operation, node));
}

/* Closing may report FI_EBUSY for messages that were never matched, which harms nothing. */
void endpoint_close(void)
{
    struct fid *objects[] = {(struct fid *)ofi.endpoint, (struct fid *)ofi.completions,
                             (struct fid *)ofi.addresses, (struct fid *)ofi.domain,
                             (struct fid *)ofi.fabric};
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        if (objects[i])
            fi_close(objects[i]);
    free_operations(&ofi.posted);
    free_operations(&ofi.deferred);
    libfabric.freeinfo(ofi.info);
    free(ofi.neighbours);
    ofi = (struct endpoint){0};
}

static void note_error(struct ofi_link *link, int error)
{
    if (!link->provider_error)
        link->provider_error = error;
    errors_pending = true;
}

static COLD void report_errors(void)
{
    errors_pending = false;
    for (int peer = 0; peer < lanes[0].table.capacity; peer++) {
        struct link *link = lanes[0].table.links[peer];
        if (link && !link->local && !link->error && ofi_link_of(link)->provider_error)
            link_fail(link, network_unreachable(
                                peer, libfabric.strerror(ofi_link_of(link)->provider_error)));
    }
}

int endpoint_insert(int peer, fi_addr_t *address)
{
    struct sockaddr_storage aligned = {0};
    memcpy(&aligned, peer_describe(peer).address, network.terms.name_size);
    if (fi_av_insert(ofi.addresses, &aligned, 1, address, 0, NULL) != 1)
        return network_unreachable(peer, "the provider refuses its address");
    return MPI_SUCCESS;
}

static fi_addr_t neighbour_address(int peer)
{
    if (!ofi.neighbours) {
        size_t size = (size_t)MPIR_Process.local_size * sizeof(fi_addr_t);
        ofi.neighbours = allocate_or_die(size, "addresses");
        memset(ofi.neighbours, 0xff, size); /* FI_ADDR_NOTAVAIL */
    }
    fi_addr_t *address = &ofi.neighbours[peer_describe(peer).local_rank];
    int error = *address == FI_ADDR_NOTAVAIL ? endpoint_insert(peer, address) : MPI_SUCCESS;
    if (error)
        device_fatal(error);
    return *address;
}

fi_addr_t endpoint_address(int peer)
{
    if (peer_is_neighbour(peer))
        return neighbour_address(peer);
    struct link *link;
    int error = lane_link(&lanes[0], peer, &link);
    if (error)
        device_fatal(error);
    return ofi_link_of(link)->address;
}

bool endpoint_accepted(struct ofi_link *link, ssize_t result)
{
    if (likely(result == 0) || result == -FI_EAGAIN)
        return result == 0;
    if (!link)
        device_fatal(device_error(MPI_ERR_OTHER,
                                  "provider %s on %s refuses an operation: %s. Try another, with "
                                  "FI_PROVIDER.",
                                  ofi.info->fabric_attr->prov_name, host_name(),
                                  libfabric.strerror((int)-result)));
    note_error(link, (int)-result);
    return false;
}

bool operation_try(struct operation *operation)
{
    if (!endpoint_accepted(operation->link, operation->post(operation)))
        return false;
    list_append(&ofi.posted, &operation->node);
    return true;
}

void operation_start(struct operation *operation)
{
    if (!operation_try(operation))
        list_append(&ofi.deferred, &operation->node);
}

void operation_abandon(struct transfer *transfer)
{
    struct operation *operation = transfer->netmod;
    operation->transfer = NULL;
    transfer->netmod = NULL;
    if (!transfer_is_send(transfer))
        fi_cancel(&ofi.endpoint->fid, operation);
}

static void retry_deferred(void)
{
    struct list waiting;
    for (list_take_all(&waiting, &ofi.deferred); !list_is_empty(&waiting);) {
        struct operation *operation = CONTAINER_OF(list_pop(&waiting), struct operation, node);
        if (operation->link && operation->link->link.error)
            operation->done(operation, &(struct completion){.error = FI_ECANCELED});
        else
            operation_start(operation);
    }
}

/* Returns whether the completion changed anything. */
static bool finish(struct operation *operation, struct completion completion)
{
    if (!operation)
        return false; /* an injected send has failed; the lifeline will tell */
    list_remove(&operation->node);
    bool is_cancel = completion.error == FI_ECANCELED && operation->cancelling;
    if (completion.error && operation->link && !is_cancel) {
        note_error(operation->link, completion.error);
        report_errors(); /* abandons the operation's transfer */
    }
    ofi.uneventful = false;
    operation->done(operation, &completion);
    return !ofi.uneventful;
}

static bool read_completions(void)
{
    struct fi_cq_tagged_entry entries[COMPLETIONS_PER_READ];
    ssize_t count = fi_cq_read(ofi.completions, entries, COUNT_OF(entries));
    bool moved = false;
    for (const struct fi_cq_tagged_entry *entry = entries; entry - entries < count; entry++)
        moved |=
            finish(entry->op_context, (struct completion){0, entry->len, entry->tag, entry->data});
    struct fi_cq_err_entry failure = {0};
    if (count == -FI_EAVAIL && fi_cq_readerr(ofi.completions, &failure, 0) == 1) {
        ofi.poll_again = true;
        moved = finish(failure.op_context, (struct completion){.error = abs(failure.err)});
    }
    return moved;
}

bool endpoint_poll(void)
{
    bool moved = false;
    int reads = 0;
    do {
        ofi.poll_again = false;
        moved |= read_completions();
    } while (ofi.poll_again && ++reads < COMPLETIONS_PER_READ);
    if (errors_pending) {
        report_errors();
        moved = true;
    }
    if (!list_is_empty(&ofi.deferred))
        retry_deferred();
    return moved;
}

/* While something waits for room, or for a connection, no descriptor will say when that comes. */
bool endpoint_prepare_sleep(int *descriptor)
{
    *descriptor = -1;
    if (ofi.wait_descriptor < 0)
        return true;
    struct fid *queue = &ofi.completions->fid;
    int result = fi_trywait(ofi.fabric, &queue, 1);
    if (result == 0 && list_is_empty(&ofi.deferred) && list_is_empty(&lanes[0].congested))
        *descriptor = ofi.wait_descriptor;
    return result != -FI_EAGAIN;
}
