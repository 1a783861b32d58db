/* The point-to-point cases. */
#include "bench.h"

#include <pthread.h>

enum { DATA = 1, ACKNOWLEDGEMENT = 2, PARTITIONS = 8 };

static bool sends_in(long turn)
{
    return turn % 2 != leads();
}

/* One hop at a time */

typedef void receiver(void);

static void receive_named(void)
{
    MPI_Recv(in, (int)size, MPI_BYTE, partner, DATA, WORLD, MPI_STATUS_IGNORE);
}

static void receive_any(void)
{
    MPI_Recv(in, (int)size, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
}

static void receive_probed(void)
{
    MPI_Status status;
    int count;
    MPI_Probe(partner, MPI_ANY_TAG, WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    MPI_Recv(in, count, MPI_BYTE, partner, status.MPI_TAG, WORLD, MPI_STATUS_IGNORE);
}

static void receive_nonblocking(void)
{
    MPI_Request request;
    MPI_Irecv(in, (int)size, MPI_BYTE, partner, DATA, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static inline void bounce(long rounds, receiver *receive)
{
    clock_start();
    for (long turn = 0; turn < 2 * rounds; turn++) {
        if (sends_in(turn)) {
            stamp(out, turn);
            MPI_Send(out, (int)size, MPI_BYTE, partner, DATA, WORLD);
        } else {
            receive();
            check_stamp(in, turn);
        }
    }
    clock_stop(2 * rounds);
    check_bytes(in, size, partner, 0);
}

static void pingpong(long rounds)
{
    bounce(rounds, receive_named);
}

static void wildcard(long rounds)
{
    bounce(rounds, receive_any);
}

static void probe(long rounds)
{
    bounce(rounds, receive_probed);
}

static void nonblocking(long rounds)
{
    bounce(rounds, receive_nonblocking);
}

static void sendrecv(long rounds)
{
    clock_start();
    for (long round = 0; round < rounds; round++) {
        stamp(out, round);
        MPI_Sendrecv(out, (int)size, MPI_BYTE, partner, DATA, in, (int)size, MPI_BYTE, partner,
                     DATA, WORLD, MPI_STATUS_IGNORE);
        check_stamp(in, round);
    }
    clock_stop(rounds);
    check_bytes(in, size, partner, 0);
}

/* Derived datatypes, whose messages are rounded up to whole elements */

static void bounce_typed(long rounds, int count, MPI_Datatype type)
{
    MPI_Type_commit(&type);
    clock_start();
    for (long turn = 0; turn < 2 * rounds; turn++) {
        if (sends_in(turn))
            MPI_Send(out, count, type, partner, DATA, WORLD);
        else
            MPI_Recv(in, count, type, partner, DATA, WORLD, MPI_STATUS_IGNORE);
    }
    clock_stop(2 * rounds);
    MPI_Type_free(&type);
}

static void check_piece(size_t offset, size_t count)
{
    check_bytes(in + offset, count, partner, offset);
    require(in[offset + count] == 0, "a gap was written");
}

/* The inside of a block of doubles, with rows of 8 between ghost cells. */
static void subarray(long rounds)
{
    enum { ROW = 8, ROWS = 4 };
    int planes = (int)((size - 1) / (sizeof(double) * ROW * ROWS) + 1);
    MPI_Datatype inside;
    MPI_Type_create_subarray(3, (int[]){planes, ROWS + 2, ROW + 2}, (int[]){planes, ROWS, ROW},
                             (int[]){0, 1, 1}, MPI_ORDER_C, MPI_DOUBLE, &inside);
    bounce_typed(rounds, 1, inside);
    for (size_t row = 0; row < (size_t)planes * (ROWS + 2); row++)
        if (row % (ROWS + 2) - 1 < ROWS)
            check_piece((row * (ROW + 2) + 1) * sizeof(double), ROW * sizeof(double));
}

/* Two of each particle's four members. */
static void structs(long rounds)
{
    struct particle {
        double position[3], velocity[3];
        int kind, age;
    } one;
    size_t count = (size - 1) / (sizeof one.position + sizeof one.kind) + 1;
    MPI_Datatype members;
    MPI_Datatype particle;
    MPI_Type_create_struct(2, (int[]){3, 1}, (MPI_Aint[]){0, offsetof(struct particle, kind)},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &members);
    MPI_Type_create_resized(members, 0, sizeof one, &particle);
    MPI_Type_free(&members);
    bounce_typed(rounds, (int)count, particle);
    for (size_t at = 0; at < count * sizeof one; at += sizeof one) {
        check_piece(at, sizeof one.position);
        check_piece(at + offsetof(struct particle, kind), sizeof one.kind);
    }
}

/* Bursts */

static void send_burst(MPI_Request *requests, int to, long round)
{
    for (size_t i = 0; i < burst; i++) {
        stamp(out + i * size, round);
        MPI_Isend(out + i * size, (int)size, MPI_BYTE, to, DATA, WORLD, &requests[i]);
    }
}

static void post_burst(MPI_Request *requests)
{
    for (size_t i = 0; i < burst; i++)
        MPI_Irecv(in + i * size, (int)size, MPI_BYTE, partner, DATA, WORLD, &requests[i]);
}

static void check_burst(long round)
{
    for (size_t i = 0; i < burst; i++) {
        check_stamp(in + i * size, round);
        check_bytes(in + i * size, size, partner, i * size);
    }
}

static void acknowledge(void)
{
    if (leads())
        MPI_Recv(NULL, 0, MPI_BYTE, partner, ACKNOWLEDGEMENT, WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, partner, ACKNOWLEDGEMENT, WORLD);
}

static void stream(long rounds)
{
    MPI_Request requests[LONGEST_BURST];
    clock_start();
    for (long round = 0; round < rounds; round++) {
        if (leads())
            send_burst(requests, partner, round);
        else
            post_burst(requests);
        MPI_Waitall((int)burst, requests, MPI_STATUSES_IGNORE);
        acknowledge();
    }
    clock_stop(rounds * (long)burst);
    if (!leads())
        check_burst(rounds - 1);
}

static void two_way(long rounds)
{
    MPI_Request requests[2 * LONGEST_BURST];
    clock_start();
    for (long round = 0; round < rounds; round++) {
        post_burst(requests);
        send_burst(requests + burst, partner, round);
        MPI_Waitall(2 * (int)burst, requests, MPI_STATUSES_IGNORE);
    }
    clock_stop(2 * rounds * (long)burst);
    check_burst(rounds - 1);
}

/* Rank 0 takes a burst from each other rank, in whatever order they come. */
static void many_to_one(long rounds)
{
    MPI_Request requests[LONGEST_BURST];
    MPI_Status last = {0};
    long messages = (long)burst * (ranks - 1);
    clock_start();
    for (long round = 0; round < rounds; round++) {
        for (long i = 0; rank == 0 && i < messages; i++) {
            MPI_Recv(in, (int)size, MPI_BYTE, MPI_ANY_SOURCE, DATA, WORLD, &last);
            check_stamp(in, round);
        }
        if (rank > 0) {
            send_burst(requests, 0, round);
            MPI_Waitall((int)burst, requests, MPI_STATUSES_IGNORE);
        }
        MPI_Barrier(WORLD);
    }
    clock_stop(rounds * messages);
    if (rank == 0)
        check_bytes(in, size, last.MPI_SOURCE, (burst - 1) * size);
}

/* A message whose parts are marked ready one by one. */
static void partitioned(long rounds)
{
#if MPI_VERSION >= 4 || defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5
    int parts = size % PARTITIONS ? 1 : PARTITIONS;
    MPI_Count part = (MPI_Count)size / parts;
    MPI_Request request;
    if (leads())
        MPI_Psend_init(out, parts, part, MPI_BYTE, partner, DATA, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(in, parts, part, MPI_BYTE, partner, DATA, WORLD, MPI_INFO_NULL, &request);
    clock_start();
    for (long round = 0; round < rounds; round++) {
        stamp(out, round);
        MPI_Start(&request);
        for (int i = 0; leads() && i < parts; i++)
            MPI_Pready(i, request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        acknowledge();
        if (!leads())
            check_stamp(in, round);
    }
    clock_stop(rounds);
    MPI_Request_free(&request);
    if (!leads())
        check_bytes(in, size, partner, 0);
#else
    require(rounds == 0, "this library has no partitioned communication");
#endif
}

/* Each thread has a communicator of its own, and exchanges messages with its twin. */

struct conversation {
    pthread_t thread;
    MPI_Comm comm;
    size_t offset;
    long rounds;
};

static void *converse(void *argument)
{
    const struct conversation *own = argument;
    for (long round = 0; round < own->rounds; round++) {
        stamp(out + own->offset, round);
        MPI_Sendrecv(out + own->offset, (int)size, MPI_BYTE, partner, DATA, in + own->offset,
                     (int)size, MPI_BYTE, partner, DATA, own->comm, MPI_STATUS_IGNORE);
        check_stamp(in + own->offset, round);
    }
    return NULL;
}

static void threads(long rounds)
{
    struct conversation each[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        each[i] = (struct conversation){.offset = i * size, .rounds = rounds};
        MPI_Comm_dup(WORLD, &each[i].comm);
    }
    clock_start();
    for (size_t i = 0; i < THREADS; i++)
        require(!pthread_create(&each[i].thread, NULL, converse, &each[i]), "no thread");
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(each[i].thread, NULL);
    clock_stop(rounds * THREADS);
    for (size_t i = 0; i < THREADS; i++) {
        check_bytes(in + each[i].offset, size, partner, each[i].offset);
        MPI_Comm_free(&each[i].comm);
    }
}

/* The sender computes between MPI_Isend and MPI_Wait, for as long as 5 GB/s would take. With full
 * overlap, that is all the time there is. */
static void overlap(long rounds)
{
    clock_start();
    for (long round = 0; round < rounds; round++) {
        if (leads()) {
            MPI_Request request;
            stamp(out, round);
            MPI_Isend(out, (int)size, MPI_BYTE, partner, DATA, WORLD, &request);
            for (double end = clock_ns() + (double)size / 5; clock_ns() < end;)
                continue;
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            receive_named();
            check_stamp(in, round);
        }
        acknowledge();
    }
    clock_stop(rounds);
    if (!leads())
        check_bytes(in, size, partner, 0);
}

const struct bench_case message_cases[] = {
    {"pingpong", pingpong, ROOM_FEW},
    {"stream", stream, ROOM_BURST},
    {"two-way", two_way, ROOM_BURST},
    {"nonblocking", nonblocking, ROOM_FEW},
    {"sendrecv", sendrecv, ROOM_FEW},
    {"wildcard", wildcard, ROOM_FEW},
    {"probe", probe, ROOM_FEW},
    {"many-to-one", many_to_one, ROOM_BURST},
    {"subarray", subarray, ROOM_FEW},
    {"struct", structs, ROOM_FEW},
    {"partitioned", partitioned, ROOM_FEW},
    {"overlap", overlap, ROOM_FEW},
    {"threads", threads, ROOM_FEW},
    {0},
};
