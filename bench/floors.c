/* What the machine itself takes, with no MPI call in the timed part. */
#include "../src/mpid/ch4/base/stream.h"
#include "bench.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LINE = 64, APART = 128, RING = 1 << 20, LEAST_PART = 8 << 10, LARGEST_PART = 64 << 10 };

/* The counts are of bytes, in whole lines. */
struct ring {
    alignas(APART) _Atomic size_t written;
    alignas(APART) _Atomic size_t read;
    alignas(PAGE) unsigned char bytes[RING + LARGEST_PART];
};

static struct {
    alignas(APART) _Atomic long line;
    alignas(APART) _Atomic long arrivals;
    struct ring rings[2]; /* by writer */
} * shared;

void floors_open(void)
{
    char name[64];
    int owner = getpid();
    MPI_Bcast(&owner, 1, MPI_INT, 0, WORLD);
    snprintf(name, sizeof name, "/methane-bench-%d", owner);
    int file = shm_open(name, O_CREAT | O_RDWR, 0600);
    require(file >= 0 && posix_fallocate(file, 0, sizeof *shared) == 0, "no room in /dev/shm");
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(shared != MAP_FAILED, "cannot map /dev/shm");
    close(file);
    MPI_Barrier(WORLD);
    shm_unlink(name);
}

static void pass_line(long hops)
{
    static long hop;
    for (long end = hop + hops; hop < end; hop++) {
        if (hop % 2 == rank)
            atomic_store_explicit(&shared->line, hop + 1, memory_order_release);
        while (atomic_load_explicit(&shared->line, memory_order_acquire) <= hop)
            continue;
    }
}

double line_latency_ns(void)
{
    enum { BATCHES = 4, HOPS = 400 };
    double best = ranks == 2 ? 1e9 : 0;
    MPI_Barrier(WORLD);
    for (int batch = 0; ranks == 2 && batch < BATCHES; batch++) {
        double start = clock_ns();
        pass_line(HOPS);
        double ns = (clock_ns() - start) / HOPS;
        best = ns < best ? ns : best;
    }
    return best;
}

static void copy(long rounds)
{
    clock_start();
    for (long round = 0; rank == 0 && round < rounds; round++) {
        stamp(out, round);
        memcpy(in, out, size);
        atomic_signal_fence(memory_order_seq_cst); /* or the compiler keeps only the last copy */
        check_stamp(in, round);
    }
    clock_stop(rounds);
}

/* A message's two copies through shared memory, in parts so that they overlap. */

static bool streams; /* the writer's stores bypass the caches */

static size_t part_from(size_t position)
{
    size_t part = size / 4 < LEAST_PART ? LEAST_PART : size / 4;
    part = part < LARGEST_PART ? part : LARGEST_PART;
    return part < size - position ? part : size - position;
}

static void write_ring(void)
{
    static size_t at, read;
    struct ring *ring = &shared->rings[rank];
    for (size_t position = 0, part; (part = part_from(position)); position += part) {
        while (at + part - read > RING - LARGEST_PART)
            read = atomic_load_explicit(&ring->read, memory_order_acquire);
        if (streams) {
            stream_copy((char *)ring->bytes + at % RING, (char *)out + position, part);
            stream_finish();
        } else {
            memcpy(ring->bytes + at % RING, out + position, part);
        }
        at += (part + LINE - 1) / LINE * LINE;
        atomic_store_explicit(&ring->written, at, memory_order_release);
    }
}

static void read_ring(void)
{
    static size_t at;
    struct ring *ring = &shared->rings[partner];
    for (size_t position = 0, part; (part = part_from(position)); position += part) {
        while (atomic_load_explicit(&ring->written, memory_order_acquire) == at)
            continue;
        memcpy(in + position, ring->bytes + at % RING, part);
        at += (part + LINE - 1) / LINE * LINE;
        atomic_store_explicit(&ring->read, at, memory_order_release);
    }
}

/* TCP on loopback, with both ends spinning. */

static int connection = -1;

static void connect_pair(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *generic = (struct sockaddr *)&address;
    socklen_t length = sizeof address;
    int own = socket(AF_INET, SOCK_STREAM, 0);
    require(own >= 0 && (rank > 0 || (bind(own, generic, length) == 0 && listen(own, 1) == 0 &&
                                      getsockname(own, generic, &length) == 0)),
            "cannot listen on loopback");
    MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, WORLD);
    connection = rank == 0 ? accept(own, NULL, NULL) : connect(own, generic, length) ? -1 : own;
    require(connection >= 0, "cannot connect on loopback");
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static void write_socket(void)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(connection, out + done, size - done, MSG_DONTWAIT);
        done += sent > 0 ? (size_t)sent : 0;
    }
}

static void read_socket(void)
{
    for (size_t done = 0; done < size;) {
        ssize_t received = recv(connection, in + done, size - done, MSG_DONTWAIT);
        require(received != 0, "the partner has gone");
        done += received > 0 ? (size_t)received : 0;
    }
}

/* With `turn_length` 1 this is a ping-pong, and with more each side sends bursts in turn. */
static inline void take_turns(long rounds, long turn_length, void (*write)(void),
                              void (*read)(void))
{
    require(ranks == 2, "this floor needs a job of two ranks");
    if (write == write_socket && connection < 0)
        connect_pair();
    clock_start();
    for (long turn = 0; turn < 2 * rounds; turn++) {
        for (long i = 0; turn % 2 == rank && i < turn_length; i++) {
            stamp(out, turn);
            write();
        }
        for (long i = 0; turn % 2 != rank && i < turn_length; i++) {
            read();
            check_stamp(in, turn);
        }
    }
    clock_stop(2 * rounds * turn_length);
    check_bytes(in, size, partner, 0);
}

static void ring_hop(long rounds)
{
    take_turns(rounds, 1, write_ring, read_ring);
}

static void ring_stream(long rounds)
{
    take_turns(rounds, (long)burst, write_ring, read_ring);
}

static void streamed_hop(long rounds)
{
    streams = true;
    ring_hop(rounds);
    streams = false;
}

static void streamed_stream(long rounds)
{
    streams = true;
    ring_stream(rounds);
    streams = false;
}

static void tcp_hop(long rounds)
{
    take_turns(rounds, 1, write_socket, read_socket);
}

static void tcp_stream(long rounds)
{
    take_turns(rounds, (long)burst, write_socket, read_socket);
}

/* A barrier whose waiters yield, for jobs with more ranks than cores. */
static void yielding_barrier(long rounds)
{
    static long arrived;
    clock_start();
    for (long round = 0; round < rounds; round++) {
        arrived += ranks;
        for (shared->arrivals++; shared->arrivals < arrived;)
            sched_yield();
    }
    clock_stop(rounds);
}

const struct bench_case floor_cases[] = {
    {"floor-copy", copy, ROOM_FEW},
    {"floor-ring", ring_hop, ROOM_FEW},
    {"floor-ring-stream", ring_stream, ROOM_FEW},
    {"floor-ring-bypass", streamed_hop, ROOM_FEW},
    {"floor-ring-bypass-stream", streamed_stream, ROOM_FEW},
    {"floor-tcp", tcp_hop, ROOM_FEW},
    {"floor-tcp-stream", tcp_stream, ROOM_FEW},
    {"floor-barrier", yielding_barrier, ROOM_FEW},
    {0},
};
