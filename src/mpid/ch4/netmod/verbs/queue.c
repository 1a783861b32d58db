/* Sets up queue pairs, and accounts for their requests. These complete in order, so a completion
 * retires everything up to the oldest signalled one. */
#include "queue.h"
#include "connection.h"
#include "inbox.h"
#include "netmod/network.h"
#include "settings.h"
#include "tally.h"

enum {
    WANTED_INLINE = 256,
    MOST_RETRIES = 7,     /* for a receiver that is not ready, this means no limit */
    NOT_READY_PAUSE = 12, /* the code for 0.64 ms */
    TIMEOUT_UNIT_NS = 4096,
    SEQUENCE_MASK = 0xffffff,
};

static bool modify(struct queue *queue, struct ibv_qp_attr *state, int mask)
{
    errno = ibv.modify_qp(queue->pair, state, IBV_QP_STATE | mask);
    return errno == 0;
}

/* No call tells how much a device takes inline. */
static bool create_pair(struct queue *queue)
{
    for (uint32_t inline_limit = WANTED_INLINE;; inline_limit /= 2) {
        struct ibv_qp_init_attr wanted = {
            .qp_context = queue,
            .send_cq = queue->rail->completions,
            .recv_cq = queue->rail->completions,
            .srq = queue->rail == rails ? verbs_inbox : NULL,
            .cap = {QUEUE_DEPTH, queue->rail != rails, 1, 1, inline_limit},
            .qp_type = queue->link ? IBV_QPT_RC : IBV_QPT_UD,
        };
        queue->pair = ibv.create_qp(queue->rail->domain, &wanted);
        queue->inline_limit = inline_limit;
        if (queue->pair || inline_limit == 0)
            return queue->pair;
    }
}

int queue_open(struct queue *queue, struct rail *rail, struct verbs_link *link)
{
    *queue = (struct queue){.rail = rail, .link = link};
    list_init(&queue->waiting);
    list_init(&queue->running);
    if (!create_pair(queue))
        return rail_error(rail, "ibv_create_qp");
    struct ibv_qp_attr state = {
        .qp_state = IBV_QPS_INIT,
        .port_num = rail->port.number,
        .qkey = GREETING_KEY,
        .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
                           (rail->port.has_atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0),
    };
    bool opened =
        modify(queue, &state,
               IBV_QP_PKEY_INDEX | IBV_QP_PORT | (link ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY));
    if (opened && !link)
        opened = modify(queue, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTR}, 0) &&
                 modify(queue, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN);
    return opened ? MPI_SUCCESS : rail_error(rail, "ibv_modify_qp");
}

/* All tries together take up to MPIR_CVAR_CH4_CONNECT_TIMEOUT. */
static uint8_t timeout_exponent(void)
{
    uint64_t each_ns = (uint64_t)settings.connect_timeout_s * SECOND / (MOST_RETRIES + 1);
    return (uint8_t)log2_of(each_ns / TIMEOUT_UNIT_NS);
}

/* Packet numbers start from the job's random id, so that an earlier job's strays do not fit. */
int queue_join(struct queue *queue, const struct port_address *peer)
{
    const struct rdma_port *own = &queue->rail->port;
    struct ibv_qp_attr receiving = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = rail_route(queue->rail, peer),
        .path_mtu = smaller(own->address.mtu, peer->mtu),
        .dest_qp_num = peer->queue,
        .rq_psn = peer_describe(queue->link->link.peer).job->id & SEQUENCE_MASK,
        .max_dest_rd_atomic = own->address.reads,
        .min_rnr_timer = NOT_READY_PAUSE,
    };
    struct ibv_qp_attr sending = {
        .qp_state = IBV_QPS_RTS,
        .sq_psn = own_job.id & SEQUENCE_MASK,
        .timeout = timeout_exponent(),
        .retry_cnt = MOST_RETRIES,
        .rnr_retry = MOST_RETRIES,
        .max_rd_atomic = smaller(own->reads_issued, peer->reads),
    };
    if (modify(queue, &receiving,
               IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) &&
        modify(queue, &sending,
               IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                   IBV_QP_MAX_QP_RD_ATOMIC))
        return MPI_SUCCESS;
    return network_unreachable(queue->link->link.peer, strerror(errno));
}

void queue_close(struct queue *queue)
{
    if (queue->pair)
        ibv.destroy_qp(queue->pair);
    queue->pair = NULL;
}

struct port_address queue_address(const struct queue *queue)
{
    struct port_address address = queue->rail->port.address;
    address.queue = queue->pair->qp_num;
    return address;
}

static bool may_inline(const struct queue *queue, const struct ibv_send_wr *request)
{
    return request->sg_list->length <= queue->inline_limit &&
           (request->opcode == IBV_WR_SEND_WITH_IMM || request->opcode == IBV_WR_RDMA_WRITE);
}

static void remember(struct queue *queue, struct posting posting)
{
    /* Soft-RoCE would not notice. A real device would refuse the request. */
    assert(queue->posted - queue->retired < QUEUE_DEPTH);
    assert(queue->rail->signalled < MOST_SIGNALLED);
    queue->postings[queue->posted++ % QUEUE_DEPTH] = posting;
    if (posting.errand)
        posting.errand->in_flight++;
    if (!posting.signalled)
        return;
    queue->last_signalled = queue->posted;
    queue->rail->signalled++;
    if (queue->link)
        queue->link->link.undelivered++;
}

void queue_post(struct queue *queue, struct ibv_send_wr *request, struct ibv_sge bytes,
                struct posting posting)
{
    request->wr_id = (uintptr_t)queue;
    request->sg_list = &bytes;
    request->num_sge = 1;
    bool is_inline = may_inline(queue, request);
    if (is_inline && posting.parcel) {
        parcel_return(queue->rail, posting.parcel); /* no one takes it before the post below */
        posting.parcel = NULL;
    }
    posting.signalled |= posting.parcel || posting.errand ||
                         queue->posted - queue->last_signalled >= SIGNAL_INTERVAL - 1;
    request->send_flags =
        (is_inline ? IBV_SEND_INLINE : 0) | (posting.signalled ? IBV_SEND_SIGNALED : 0);
    remember(queue, posting);

    struct ibv_send_wr *refused;
    int failure = ibv_post_send(queue->pair, request, &refused);
    request->sg_list = NULL;
    if (failure)
        connection_break(queue->link, strerror(failure));
    tally.work_requests++;
    tally.inline_requests += is_inline;
    tally.bytes_posted += bytes.length;
    tally.other_rail_bytes += queue->rail == rails ? 0 : bytes.length;
}

static struct posting retire(struct queue *queue)
{
    assert(queue->retired != queue->posted);
    struct posting posting = queue->postings[queue->retired++ % QUEUE_DEPTH];
    if (posting.parcel)
        parcel_return(queue->rail, posting.parcel);
    queue->rail->signalled -= posting.signalled;
    if (queue->link)
        queue->link->link.undelivered -= posting.signalled;
    return posting;
}

void queue_complete(struct queue *queue)
{
    struct posting posting;
    do
        posting = retire(queue);
    while (!posting.signalled);
    tally.send_completions++;

    struct errand *errand = posting.errand;
    if (!errand)
        return;
    if (posting.parcel)
        errand->unpack(errand, posting.parcel);
    if (--errand->in_flight == 0 && errand->running) {
        errand->running = false;
        list_remove(&errand->node);
        list_prepend(&queue->waiting, &errand->node);
        connection_attend(queue->link);
    }
}

static void set_running(struct errand *errand)
{
    errand->running = true;
    list_append(&errand->queue->running, &errand->node);
}

void queue_start(struct queue *queue, struct errand *errand)
{
    errand->queue = queue;
    if (list_is_empty(&queue->waiting) && errand->post(errand) && errand->in_flight) {
        set_running(errand);
        return;
    }
    list_append(&queue->waiting, &errand->node);
    connection_attend(queue->link);
}

bool queue_advance(struct queue *queue)
{
    bool ended = false;
    while (!list_is_empty(&queue->waiting)) {
        struct errand *errand = CONTAINER_OF(queue->waiting.next, struct errand, node);
        if (!errand->post(errand))
            break;
        list_remove(&errand->node);
        if (errand->in_flight) {
            set_running(errand);
        } else {
            errand->end(errand, MPI_SUCCESS);
            ended = true;
        }
    }
    return ended;
}

void queue_stop(struct queue *queue, int error)
{
    if (queue->pair && !queue->stopped)
        modify(queue, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, 0);
    queue->stopped = true;
    while (queue->retired != queue->posted)
        retire(queue);
    struct list *lists[] = {&queue->running, &queue->waiting};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        while (!list_is_empty(lists[i])) {
            struct errand *errand = CONTAINER_OF(list_pop(lists[i]), struct errand, node);
            errand->end(errand, error);
        }
    }
}
