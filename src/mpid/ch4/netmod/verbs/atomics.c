/* Does an atomic operation in rounds, each with one request for every unfinished element. Sums,
 * reads and MPI_Compare_and_swap take one round. Any other guesses the old value and swaps in the
 * new; a wrong guess brings back the right one for the next round.
 *
 * A device executes a queue pair's atomics in order. An operation that guesses stays at the head of
 * the queue until its last round, so that no later one overtakes it. */
#include "atomics.h"
#include "generic/reduce.h"
#include "tally.h"

static_assert((int)MOST_ATOMIC_ELEMENTS <= (int)SURE_ROOM, "a round is posted whole");

struct update {
    struct errand errand;
    struct native_operation *operation;
    uint64_t unfinished; /* a bit for each element */
    uint64_t guesses[MOST_ATOMIC_ELEMENTS];
};

static struct update *update_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct update, errand);
}

static uint64_t element_at(const void *elements, int index)
{
    uint64_t element;
    memcpy(&element, (const char *)elements + index * sizeof element, sizeof element);
    return element;
}

static bool must_guess(const struct native_operation *operation)
{
    return !operation->compare && operation->op != MPI_SUM && operation->op != MPI_NO_OP;
}

static struct ibv_send_wr request_for(const struct update *update, int index)
{
    const struct native_operation *operation = update->operation;
    uint64_t operand = operation->operand ? element_at(operation->operand, index) : 0;
    struct ibv_send_wr request = {
        .opcode = IBV_WR_ATOMIC_CMP_AND_SWP,
        .wr.atomic = {.remote_addr = operation->address + index * sizeof operand,
                      .compare_add = update->guesses[index],
                      .swap = operand,
                      .rkey = (uint32_t)operation->key}};
    if (operation->compare) {
        request.wr.atomic.compare_add = element_at(operation->compare, index);
    } else if (!must_guess(operation)) {
        request.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
        request.wr.atomic.compare_add = operand;
    } else if (operation->op != MPI_REPLACE) {
        reduce_kernel_for(operation->op, operation->type)(&request.wr.atomic.swap, &operand,
                                                          &update->guesses[index], sizeof operand);
    }
    return request;
}

/* The old values land in one parcel, which the round's last request holds. */
static bool post_round(struct errand *errand)
{
    struct update *update = update_of(errand);
    unsigned count = (unsigned)__builtin_popcountll(update->unfinished);
    if (count == 0)
        return true;
    struct parcel *parcel = errand->in_flight ? NULL : queue_take_parcel(errand->queue, count);
    if (!parcel)
        return false;
    for (uint64_t rest = update->unfinished; rest; rest &= rest - 1) {
        int index = __builtin_ctzll(rest);
        struct ibv_send_wr request = request_for(update, index);
        struct ibv_sge old = parcel_bytes(parcel, sizeof(uint64_t));
        old.addr += index * sizeof(uint64_t);
        struct posting last = {.parcel = parcel, .errand = errand};
        queue_post(errand->queue, &request, old, rest & (rest - 1) ? (struct posting){0} : last);
    }
    tally.rma_atomics += count;
    return !must_guess(update->operation);
}

static void judge_round(struct errand *errand, const struct parcel *parcel)
{
    struct update *update = update_of(errand);
    for (uint64_t rest = update->unfinished; rest; rest &= rest - 1) {
        int index = __builtin_ctzll(rest);
        uint64_t old = element_at(parcel->bytes, index);
        if (!must_guess(update->operation) || old == update->guesses[index])
            update->unfinished &= ~(UINT64_C(1) << index);
        update->guesses[index] = old;
    }
}

static void end(struct errand *errand, int error)
{
    struct update *update = update_of(errand);
    struct native_operation *operation = update->operation;
    if (operation->result && !error)
        memcpy(operation->result, update->guesses, operation->size);
    free(update);
    operation->done(operation, error);
}

void rdma_atomic_start(struct queue *queue, struct native_operation *operation)
{
    struct update *update = allocate_or_die(sizeof *update, "a one-sided operation");
    *update = (struct update){
        .errand = {.post = post_round, .unpack = judge_round, .end = end},
        .operation = operation,
        .unfinished = (UINT64_C(1) << operation->size / sizeof(uint64_t)) - 1,
    };
    queue_start(queue, &update->errand);
}
