/* Random collectives, in all three forms and on random communicators, give what a direct formula
 * gives. Every rank draws the same numbers, and each input is a function of its rank and index.
 * usage: collectives_agree_with_model [ROUNDS] */
#include "check.h"
#include "forms.h"

#include <sched.h>
#include <sys/syscall.h>

enum kind {
    BARRIER,
    BCAST,
    REDUCE,
    ALLREDUCE,
    SCAN,
    EXSCAN,
    REDUCE_SCATTER,
    ALLGATHER,
    ALLTOALL,
    KINDS
};
enum { MOST_IN_FLIGHT = 3, UNTOUCHED = -7 };

struct call {
    enum kind kind;
    enum form form;
    MPI_Comm comm;
    int me, size, root, count, salt;
    bool in_place;
    bool is_uneven; /* a reduce-scatter whose parts grow with the rank */
    int stride;     /* of the output: 2 leaves gaps, through a derived type */
    MPI_Datatype out_type;
    int *in, *out, *parts;
    MPI_Request request;
};

static int input(const struct call *call, int owner, int index)
{
    return (call->salt + owner * 7919 + index * 31) % 100003;
}

static int sum(const struct call *call, int index)
{
    int total = 0;
    int owners = call->kind == SCAN ? call->me + 1 : call->kind == EXSCAN ? call->me : call->size;
    for (int owner = 0; owner < owners; owner++)
        total += input(call, owner, index);
    return total;
}

/* Where a rank's part of a reduce-scatter starts. */
static int part_start(const struct call *call, int owner)
{
    long share =
        call->is_uneven ? (long)owner * owner * call->count / call->size : owner * call->count;
    return (int)share;
}

static int input_count(const struct call *call)
{
    return call->count * (call->kind == ALLTOALL || call->kind == REDUCE_SCATTER ? call->size : 1);
}

static int output_count(const struct call *call)
{
    if (call->kind == BARRIER || (call->kind == REDUCE && call->me != call->root) ||
        (call->kind == EXSCAN && call->me == 0))
        return 0;
    if (call->kind == REDUCE_SCATTER)
        return part_start(call, call->me + 1) - part_start(call, call->me);
    return call->count * (call->kind == ALLTOALL || call->kind == ALLGATHER ? call->size : 1);
}

static int room(const struct call *call)
{
    return (input_count(call) + output_count(call) + 1) * call->stride;
}

static int expected(const struct call *call, int index)
{
    switch (call->kind) {
    case BCAST:
        return input(call, call->root, index);
    case REDUCE_SCATTER:
        return sum(call, part_start(call, call->me) + index);
    case ALLGATHER:
        return input(call, index / call->count, index % call->count);
    case ALLTOALL:
        return input(call, index / call->count, call->me * call->count + index % call->count);
    default:
        return sum(call, index);
    }
}

static void fill(struct call *call)
{
    call->salt++;
    for (int i = 0; i < room(call); i++)
        call->out[i] = UNTOUCHED;
    int first = call->kind == ALLGATHER ? call->me * call->count : 0;
    for (long i = 0; i < input_count(call); i++) {
        call->in[i] = input(call, call->me, (int)i);
        if (call->in_place)
            call->out[(first + i) * call->stride] = call->in[i];
    }
}

static void verify(const struct call *call)
{
    for (int i = 0; i < room(call); i++) {
        bool is_result = i % call->stride == 0 && i / call->stride < output_count(call);
        bool was_input = call->in_place && (call->kind == REDUCE_SCATTER || call->kind == EXSCAN) &&
                         i < input_count(call);
        if (is_result)
            CHECK(call->out[i] == expected(call, i / call->stride));
        else if (!was_input)
            CHECK(call->out[i] == UNTOUCHED);
    }
    for (int i = 0; i < input_count(call); i++)
        CHECK(call->in[i] == input(call, call->me, i));
}

static int issue_uneven(struct call *call, const void *in)
{
    for (int owner = 0; owner < call->size; owner++)
        call->parts[owner] = part_start(call, owner + 1) - part_start(call, owner);
    return IN_ITS_FORM(Reduce_scatter, reduce_scatter, in, call->out, call->parts, MPI_INT, MPI_SUM,
                       call->comm);
}

static int issue(struct call *call)
{
    const void *in = call->in_place ? MPI_IN_PLACE : call->in;
    int *out = call->out;
    int count = call->count;
    MPI_Comm comm = call->comm;
    switch (call->kind) {
    case BARRIER:
        return IN_ITS_FORM(Barrier, barrier, comm);
    case BCAST:
        return IN_ITS_FORM(Bcast, bcast, out, count, call->out_type, call->root, comm);
    case REDUCE:
        return IN_ITS_FORM(Reduce, reduce, in, out, count, MPI_INT, MPI_SUM, call->root, comm);
    case ALLREDUCE:
        return IN_ITS_FORM(Allreduce, allreduce, in, out, count, MPI_INT, MPI_SUM, comm);
    case SCAN:
        return IN_ITS_FORM(Scan, scan, in, out, count, MPI_INT, MPI_SUM, comm);
    case EXSCAN:
        return IN_ITS_FORM(Exscan, exscan, in, out, count, MPI_INT, MPI_SUM, comm);
    case REDUCE_SCATTER:
        if (call->is_uneven)
            return issue_uneven(call, in);
        return IN_ITS_FORM(Reduce_scatter_block, reduce_scatter_block, in, out, count, MPI_INT,
                           MPI_SUM, comm);
    case ALLGATHER:
        return IN_ITS_FORM(Allgather, allgather, in, count, MPI_INT, out, count, call->out_type,
                           comm);
    default:
        return IN_ITS_FORM(Alltoall, alltoall, in, count, MPI_INT, out, count, call->out_type,
                           comm);
    }
}

static void start(struct call *call, uint64_t *random, MPI_Comm comm, MPI_Datatype gapped)
{
    *call = (struct call){.comm = comm, .request = MPI_REQUEST_NULL};
    MPI_Comm_rank(comm, &call->me);
    MPI_Comm_size(comm, &call->size);
    call->kind = (enum kind)random_below(random, KINDS);
    call->form = (enum form)random_below(random, FORMS);
    call->root = random_below(random, 1000) % call->size;
    call->count = random_size(random, 18);
    call->salt = random_below(random, 1000);
    bool in_place = random_below(random, 3) == 0;
    bool gaps = random_below(random, 3) == 0;
    call->is_uneven = random_below(random, 2);
    if (call->kind >= REDUCE_SCATTER)
        call->count /= ranks;
    if (call->kind == BCAST || call->kind == REDUCE)
        call->in_place = call->me == call->root && (in_place || call->kind == BCAST);
    else
        call->in_place = in_place && call->kind != BARRIER;
    gaps &= call->kind == BCAST || call->kind >= ALLGATHER;
    call->stride = gaps ? 2 : 1;
    call->out_type = gaps ? gapped : MPI_INT;
    call->in = allocate((size_t)input_count(call) * sizeof(int));
    call->out = allocate((size_t)room(call) * sizeof(int));
    call->parts = allocate((size_t)call->size * sizeof(int));
    fill(call);
    CHECK(issue(call) == MPI_SUCCESS);
    if (call->form == PERSISTENT)
        MPI_Start(&call->request);
}

static void finish(struct call *call)
{
    MPI_Wait(&call->request, NO_STATUS);
    verify(call);
    if (call->form == PERSISTENT) {
        fill(call);
        MPI_Start(&call->request);
        for (int done = 0; !done;)
            MPI_Testall(1, &call->request, &done, NO_STATUSES);
        verify(call);
        MPI_Request_free(&call->request);
    }
    free(call->in);
    free(call->out);
    free(call->parts);
}

/* Sums of doubles depend on their order, and yet all ranks must get the same bits. */
static void check_ranks_agree(MPI_Comm comm, int count)
{
    double *sums = allocate(2 * (size_t)count * sizeof(double));
    for (int i = 0; i < count; i++)
        sums[i] = 1.0 / (rank * 13 + i + 3);
    MPI_Allreduce(MPI_IN_PLACE, sums, count, MPI_DOUBLE, MPI_SUM, comm);
    memcpy(sums + count, sums, (size_t)count * sizeof(double));
    MPI_Bcast(sums + count, count, MPI_DOUBLE, 0, comm);
    for (int i = 0; i < count; i++)
        CHECK(sums[i] == sums[count + i]);
    free(sums);
}

static int pretended_core = -1;

/* Stands in for the C library's, so that a rank can seem bound to a core of a synthetic machine. */
int sched_getaffinity(pid_t thread, size_t size, cpu_set_t *cores)
{
    CPU_ZERO_S(size, cores);
    if (pretended_core < 0)
        return syscall(SYS_sched_getaffinity, thread, size, cores) < 0 ? -1 : 0;
    CPU_SET_S(pretended_core, size, cores);
    return 0;
}

/* The cores are scrambled, so that ranks which share a cache are not adjacent. */
static void begin_on_synthetic_machine(const char *machine, int cores)
{
    setenv("HWLOC_SYNTHETIC", machine, true);
    setenv("HWLOC_THISSYSTEM", "1", true);
    pretended_core = launched_rank() * 7 % cores;
    begin();
}

/* The arguments are the rounds, and then hwloc's description of a machine, and its cores. */
int main(int argc, char **argv)
{
    if (argc > 3)
        begin_on_synthetic_machine(argv[2], atoi(argv[3]));
    else
        begin();
    uint64_t random = test_seed();
    MPI_Datatype gapped;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &gapped);
    MPI_Type_commit(&gapped);
    for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 60; round > 0; round--) {
        int cut = random_below(&random, ranks);
        int key = rank * (1 + random_below(&random, 7)) % ranks;
        MPI_Comm comm;
        MPI_Comm_split(WORLD, round % 2 && rank < cut, key, &comm);
        struct call calls[MOST_IN_FLIGHT];
        for (int i = 0; i < MOST_IN_FLIGHT; i++)
            start(&calls[i], &random, comm, gapped);
        for (int i = MOST_IN_FLIGHT - 1; i >= 0; i--)
            finish(&calls[i]);
        check_ranks_agree(comm, 1 << random_below(&random, 14));
        MPI_Comm_free(&comm);
    }
    MPI_Type_free(&gapped);
    return end();
}
