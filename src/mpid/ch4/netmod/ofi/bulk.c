/* Moves large payloads, one piece after another if they exceed the provider's largest message. */
#include "bulk.h"
#include "endpoint.h"
#include "generic/request.h"
#include "match_bits.h"

struct bulk {
    struct operation operation;
    uint64_t bits;
    struct iovec piece;
    size_t done;
};

static size_t piece_size(const struct bulk *bulk)
{
    return smaller(bulk->operation.transfer->size - bulk->done, ofi.largest_message);
}

static ssize_t post_piece(struct operation *operation)
{
    struct bulk *bulk = CONTAINER_OF(operation, struct bulk, operation);
    bulk->piece = (struct iovec){operation->transfer->buffer.base + bulk->done, piece_size(bulk)};
    struct fi_msg_tagged message = {.msg_iov = &bulk->piece,
                                    .iov_count = 1,
                                    .addr = FI_ADDR_UNSPEC,
                                    .tag = bulk->bits,
                                    .context = operation};
    if (!transfer_is_send(operation->transfer))
        return fi_trecvmsg(ofi.endpoint, &message, FI_COMPLETION);
    message.addr = operation->link->address;
    return fi_tsendmsg(ofi.endpoint, &message, completion_level(operation->link));
}

static void on_piece(struct operation *operation, const struct completion *completion)
{
    (void)completion; /* after an error there is no transfer */
    struct bulk *bulk = CONTAINER_OF(operation, struct bulk, operation);
    if (operation->transfer) {
        bulk->done += piece_size(bulk);
        if (bulk->done < operation->transfer->size) {
            operation_start(operation);
            return;
        }
        transfer_finished(operation->transfer);
    }
    free(bulk);
}

static void start(struct link *link, struct transfer *transfer, uint32_t id,
                  const struct job *receiver)
{
    struct bulk *bulk = allocate_or_die(sizeof *bulk, "a large message");
    *bulk = (struct bulk){.operation = {.post = post_piece,
                                        .done = on_piece,
                                        .link = ofi_link_of(link),
                                        .transfer = transfer},
                          .bits = bulk_match_bits(ofi.tag_bits, id, receiver->network_secret)};
    transfer->netmod = &bulk->operation;
    operation_start(&bulk->operation);
}

void bulk_receive(struct link *link, struct transfer *receive, struct place *place)
{
    if (ofi.largest_message <= MOST_EAGER)
        return;
    *place = (struct place){.reachable = true};
    start(link, receive, transfer_id(receive), &own_job);
}

bool bulk_send(struct link *link, struct transfer *send)
{
    start(link, send, send->partner, ofi_link_of(link)->job);
    return true;
}
