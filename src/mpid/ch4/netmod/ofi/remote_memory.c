/* Exposes windows, and posts operations on them. Every update asks for FI_DELIVERY_COMPLETE,
 * since by default a write may complete before it lands; injected atomics rely on order instead.
 * Completions come through the queue, which names the operation: a counter would make a flush of
 * one target wait for all the others, any of which may be outside MPI. */
#include "remote_memory.h"
#include "endpoint.h"
#include "generic/reduce.h"
#include "settings.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <sys/random.h>

/* Where the provider's RMA is software, shorter transfers are quicker in batches. */
enum { LEAST_TRANSFER_IN_SOFTWARE = 32 * KIB };

static const enum fi_datatype datatypes[NUMBERS] = {
    [NUMBER_I8] = FI_INT8,    [NUMBER_U8] = FI_UINT8,   [NUMBER_I16] = FI_INT16,
    [NUMBER_U16] = FI_UINT16, [NUMBER_I32] = FI_INT32,  [NUMBER_U32] = FI_UINT32,
    [NUMBER_I64] = FI_INT64,  [NUMBER_U64] = FI_UINT64, [NUMBER_F32] = FI_FLOAT,
    [NUMBER_F64] = FI_DOUBLE,
};

static const struct {
    MPI_Op op;
    enum fi_op fabric_op;
    bool integers_only;
} operations[] = {
    {MPI_SUM, FI_SUM, false},
    {MPI_REPLACE, FI_ATOMIC_WRITE, false},
    {MPI_NO_OP, FI_ATOMIC_READ, false},
    {MPI_MIN, FI_MIN, false},
    {MPI_MAX, FI_MAX, false},
    {MPI_PROD, FI_PROD, false},
    {MPI_BAND, FI_BAND, true},
    {MPI_BOR, FI_BOR, true},
    {MPI_BXOR, FI_BXOR, true},
    {MPI_LAND, FI_LAND, true},
    {MPI_LOR, FI_LOR, true},
    {MPI_LXOR, FI_LXOR, true},
};

static struct {
    /* A kind of number is native only if every operation on it is: those left to batches would not
     * be atomic with the rest. */
    bool is_native[NUMBERS];
    enum fi_op fabric_ops[OPS];
    size_t most[NUMBERS][OPS][2]; /* elements in one call, without and with a fetch */
} atomics;

/* Returns whether the provider has every operation on it. Fills in the tables on the way. */
static bool query_atomics(enum number number)
{
    enum fi_datatype type = datatypes[number];
    bool is_integer = number < NUMBER_F32;
    size_t compared;
    if (is_integer &&
        (fi_compare_atomicvalid(ofi.endpoint, type, FI_CSWAP, &compared) || !compared))
        return false;
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        enum fi_op op = atomics.fabric_ops[OP_INDEX(operations[i].op)] = operations[i].fabric_op;
        size_t *most = atomics.most[number][OP_INDEX(operations[i].op)];
        if (operations[i].integers_only && !is_integer)
            continue;
        if (fi_fetch_atomicvalid(ofi.endpoint, type, op, &most[true]) || !most[true] ||
            (op != FI_ATOMIC_READ &&
             (fi_atomicvalid(ofi.endpoint, type, op, &most[false]) || !most[false])))
            return false;
    }
    return true;
}

static bool has_atomics(MPI_Datatype type)
{
    return atomics.is_native[number_of(type)];
}

static size_t largest(MPI_Op op, MPI_Datatype type, bool fetches)
{
    if (type == MPI_DATATYPE_NULL)
        return ofi.largest_message;
    return atomics.most[number_of(type)][OP_INDEX(op)][fetches] *
           MPIR_Datatype_get_basic_size(type);
}

/* Where we choose keys, they are random. One that is taken is simply drawn again. */
static bool expose(void *base, size_t size, struct exposure *exposure, void **exposed)
{
    const struct fi_domain_attr *domain = ofi.info->domain_attr;
    struct fid_mr *region;
    int result = -FI_ENOKEY;
    for (int tries = 0; result == -FI_ENOKEY && tries < 16; tries++) {
        uint64_t key = 0;
        if (getentropy(&key, sizeof key) != 0)
            return false;
        key >>= 65 - 8 * clamp(domain->mr_key_size, 1, sizeof key);
        result = fi_mr_reg(ofi.domain, base, size, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, key, 0,
                           &region, NULL);
    }
    if (result == 0 && domain->mr_mode & FI_MR_ENDPOINT &&
        ((result = fi_mr_bind(region, &ofi.endpoint->fid, 0)) || (result = fi_mr_enable(region))))
        fi_close(&region->fid);
    if (result) {
        device_explain("a window of %zu bytes could not be registered (%s), so it goes by messages",
                       size, libfabric.strerror(-result));
        return false;
    }
    *exposure = (struct exposure){fi_mr_key(region),
                                  domain->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)base : 0};
    *exposed = region;
    return true;
}

static void conceal(void *exposed)
{
    fi_close(&((struct fid_mr *)exposed)->fid);
}

struct one_sided {
    struct operation operation;
    struct native_operation *native;
    fi_addr_t address;
    /* A provider may read these until the operation completes. */
    struct iovec bytes;
    struct fi_ioc operand, compare, result;
};

static const uint64_t LANDED = FI_COMPLETION | FI_DELIVERY_COMPLETE;

static ssize_t post_transfer(struct operation *operation)
{
    struct one_sided *posted = CONTAINER_OF(operation, struct one_sided, operation);
    const struct native_operation *native = posted->native;
    posted->bytes =
        (struct iovec){native->result ? native->result : (void *)native->operand, native->size};
    struct fi_rma_iov there = {native->address, native->size, native->key};
    struct fi_msg_rma message = {&posted->bytes, NULL, 1, posted->address, &there, 1, operation, 0};
    return native->result ? fi_readmsg(ofi.endpoint, &message, FI_COMPLETION)
                          : fi_writemsg(ofi.endpoint, &message, LANDED);
}

static ssize_t post_atomic(struct operation *operation)
{
    struct one_sided *posted = CONTAINER_OF(operation, struct one_sided, operation);
    const struct native_operation *native = posted->native;
    size_t count = native->size / MPIR_Datatype_get_basic_size(native->type);
    posted->operand = (struct fi_ioc){(void *)native->operand, count};
    posted->compare = (struct fi_ioc){(void *)native->compare, count};
    posted->result = (struct fi_ioc){native->result, count};
    struct fi_rma_ioc there = {native->address, count, native->key};
    struct fi_msg_atomic message = {
        .msg_iov = &posted->operand,
        .iov_count = 1,
        .addr = posted->address,
        .rma_iov = &there,
        .rma_iov_count = 1,
        .datatype = datatypes[number_of(native->type)],
        .op = native->compare ? FI_CSWAP : atomics.fabric_ops[OP_INDEX(native->op)],
        .context = operation};
    if (native->compare)
        return fi_compare_atomicmsg(ofi.endpoint, &message, &posted->compare, NULL, 1,
                                    &posted->result, NULL, 1, LANDED);
    if (native->result)
        return fi_fetch_atomicmsg(ofi.endpoint, &message, &posted->result, NULL, 1, LANDED);
    return fi_atomicmsg(ofi.endpoint, &message, LANDED);
}

static void on_done(struct operation *operation, const struct completion *completion)
{
    struct native_operation *native = CONTAINER_OF(operation, struct one_sided, operation)->native;
    free(operation);
    native->done(native,
                 completion->error
                     ? network_unreachable(native->peer, libfabric.strerror(completion->error))
                     : MPI_SUCCESS);
}

static unsigned granted_order(void)
{
    uint64_t order = ofi.info->tx_attr->msg_order;
    return (order & (FI_ORDER_ATOMIC_RAR | FI_ORDER_RAR) ? ORDER_READ_AFTER_READ : 0) |
           (order & (FI_ORDER_ATOMIC_RAW | FI_ORDER_RAW) ? ORDER_READ_AFTER_WRITE : 0) |
           (order & (FI_ORDER_ATOMIC_WAR | FI_ORDER_WAR) ? ORDER_WRITE_AFTER_READ : 0) |
           (order & (FI_ORDER_ATOMIC_WAW | FI_ORDER_WAW) ? ORDER_WRITE_AFTER_WRITE : 0);
}

/* It has no completion, so only order can show that it has landed. */
static bool may_inject(const struct native_operation *native)
{
    unsigned needed = ORDER_READ_AFTER_WRITE | ORDER_WRITE_AFTER_WRITE;
    return native->type != MPI_DATATYPE_NULL && !native->result &&
           native->size <= ofi.inject_size && (granted_order() & needed) == needed;
}

static enum post_result inject(const struct native_operation *native, struct ofi_link *link,
                               fi_addr_t address)
{
    ssize_t result = fi_inject_atomic(
        ofi.endpoint, native->operand, native->size / MPIR_Datatype_get_basic_size(native->type),
        address, native->address, native->key, datatypes[number_of(native->type)],
        atomics.fabric_ops[OP_INDEX(native->op)]);
    return endpoint_accepted(link, result) ? POST_DONE : POST_RETRY;
}

static enum post_result issue(struct native_operation *native)
{
    struct ofi_link *link = peer_is_neighbour(native->peer)
                                ? NULL
                                : ofi_link_of(lane_known_link(&lanes[0], native->peer));
    fi_addr_t address = endpoint_address(native->peer);
    if (may_inject(native))
        return inject(native, link, address);
    struct one_sided *posted = allocate_or_die(sizeof *posted, "a one-sided operation");
    *posted = (struct one_sided){
        .operation = {.post = native->type == MPI_DATATYPE_NULL ? post_transfer : post_atomic,
                      .done = on_done,
                      .link = link},
        .native = native,
        .address = address};
    if (operation_try(&posted->operation))
        return POST_PENDING;
    free(posted);
    return POST_RETRY;
}

const struct remote_memory *remote_memory_open(void)
{
    static struct remote_memory remote_memory;
    if (settings.ofi_rma == OFI_RMA_AM)
        return NULL;
    bool forced = settings.ofi_rma == OFI_RMA_NATIVE;
    bool in_hardware = ofi.traits & TRAIT_IN_HARDWARE;
    remote_memory = (struct remote_memory){
        .least_transfer = forced || in_hardware ? 0 : LEAST_TRANSFER_IN_SOFTWARE,
        .atomics_always = forced,
        .atomic_order = granted_order(),
        .has_atomics = has_atomics,
        .largest = largest,
        .expose = expose,
        .conceal = conceal,
        .issue = issue,
    };
    if (ofi.info->caps & FI_ATOMIC && !(ofi.traits & TRAIT_UNSOUND_ATOMICS) &&
        (forced || in_hardware)) {
        for (enum number number = NUMBER_I8; number < NUMBERS; number++)
            atomics.is_native[number] = query_atomics(number);
    }
    device_explain("one-sided: transfers of %zu bytes or more by RMA; atomics %s",
                   remote_memory.least_transfer, has_atomics(MPI_INT) ? "native" : "by messages");
    return &remote_memory;
}

void remote_memory_close(void)
{
    memset(&atomics, 0, sizeof atomics);
}
