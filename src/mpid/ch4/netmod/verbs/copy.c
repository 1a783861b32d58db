/* Copies by RDMA. A long copy registers the user's buffer for just as long as it lasts, so no
 * registration can outlive its memory. A short one, or one that is refused, is staged through
 * parcels: as many are under way as the queue takes, and each completion frees one for the next
 * piece. */
#include "copy.h"
#include "device.h"
#include "tally.h"

enum { LARGEST_STAGED = 4 * LARGEST_BODY };

struct copying {
    struct errand errand;
    struct rdma_copy copy;
    struct ibv_mr *region; /* NULL if it is staged */
    size_t posted, unpacked;
};

static struct copying *copying_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct copying, errand);
}

static void post_at(struct copying *copying, bool reads, size_t position, struct ibv_sge bytes,
                    struct parcel *parcel)
{
    struct ibv_send_wr request = {.opcode = reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
                                  .wr.rdma = {copying->copy.remote + position, copying->copy.key}};
    queue_post(copying->errand.queue, &request, bytes,
               (struct posting){.parcel = parcel, .errand = &copying->errand});
}

static bool post_piece(struct copying *copying)
{
    const struct rdma_copy *copy = &copying->copy;
    struct rail *rail = copying->errand.queue->rail;
    char *local = copy->local + copying->posted;
    size_t size = smaller(copy->size - copying->posted,
                          copying->region ? rail->port.largest_message : LARGEST_BODY);
    if (copying->region) {
        struct ibv_sge bytes = {(uintptr_t)local, (uint32_t)size, copying->region->lkey};
        post_at(copying, copy->reads, copying->posted, bytes, NULL);
        tally.zero_copy_bytes += size;
    } else {
        struct parcel *parcel = parcel_take(rail);
        if (!parcel)
            return false;
        if (!copy->reads)
            memcpy(parcel->bytes, local, size);
        post_at(copying, copy->reads, copying->posted, parcel_bytes(parcel, size), parcel);
        tally.staged_bytes += size;
    }
    copying->posted += size;
    return true;
}

static bool post(struct errand *errand)
{
    struct copying *copying = copying_of(errand);
    while (copying->posted < copying->copy.size)
        if (!queue_has_room(errand->queue, 1) || !post_piece(copying))
            return false;
    if (!copying->copy.confirms)
        return true;
    struct parcel *parcel = queue_take_parcel(errand->queue, 1);
    if (!parcel)
        return false;
    post_at(copying, true, copying->copy.size - 1, parcel_bytes(parcel, 1), parcel);
    copying->copy.confirms = false;
    return true;
}

static void unpack(struct errand *errand, const struct parcel *parcel)
{
    struct copying *copying = copying_of(errand);
    if (!copying->copy.reads)
        return;
    size_t size = smaller(copying->copy.size - copying->unpacked, LARGEST_BODY);
    memcpy(copying->copy.local + copying->unpacked, parcel->bytes, size);
    copying->unpacked += size;
}

static void end(struct errand *errand, int error)
{
    struct copying *copying = copying_of(errand);
    if (copying->region)
        ibv.dereg_mr(copying->region);
    copying->copy.done(copying->copy.context, error);
    free(copying);
}

void rdma_copy_start(struct queue *queue, struct rdma_copy copy)
{
    struct copying *copying = allocate_or_die(sizeof *copying, "a transfer");
    *copying =
        (struct copying){.errand = {.post = post, .unpack = unpack, .end = end}, .copy = copy};
    if (copy.size > LARGEST_STAGED)
        copying->region = rail_register(queue->rail, copy.local, copy.size,
                                        copy.reads ? IBV_ACCESS_LOCAL_WRITE : 0);
    queue_start(queue, &copying->errand);
}
