/* The collective cases. Roots take turns, so that calls cannot pile up unfinished. */
#include "bench.h"

static int counts[MOST_RANKS], offsets[MOST_RANKS];

static unsigned char *block(unsigned char *blocks, int index)
{
    return blocks + (size_t)index * size;
}

/* Returns how many rounds make whole turns of the roots. */
static long begin(long rounds)
{
    require(size * (size_t)ranks <= 1U << 30, "the blocks must fit in 2^30 bytes");
    for (int i = 0; i < ranks; i++) {
        counts[i] = (int)size;
        offsets[i] = i * (int)size;
    }
    clock_start();
    return rounds * ranks;
}

static void stamp_blocks(int count, long round)
{
    for (int i = 0; i < count; i++)
        stamp(block(out, i), round);
}

static void check_stamps(int count, long round)
{
    for (int i = 0; i < count; i++)
        check_stamp(block(in, i), round);
}

static void check_blocks(size_t senders_offset)
{
    for (int i = 0; i < ranks; i++)
        check_bytes(block(in, i), size, i, senders_offset);
}

static void allgatherv(long turns)
{
    long rounds = begin(turns);
    for (long round = 0; round < rounds; round++) {
        stamp(out, round);
        MPI_Allgatherv(out, (int)size, MPI_BYTE, in, counts, offsets, MPI_BYTE, WORLD);
        check_stamps(ranks, round);
    }
    clock_stop(rounds);
    check_blocks(0);
}

static void alltoallv(long turns)
{
    long rounds = begin(turns);
    for (long round = 0; round < rounds; round++) {
        stamp_blocks(ranks, round);
        MPI_Alltoallv(out, counts, offsets, MPI_BYTE, in, counts, offsets, MPI_BYTE, WORLD);
        check_stamps(ranks, round);
    }
    clock_stop(rounds);
    check_blocks((size_t)rank * size);
}

static void gatherv(long turns)
{
    long rounds = begin(turns);
    for (long round = 0; round < rounds; round++) {
        int root = (int)(round % ranks);
        stamp(out, round);
        MPI_Gatherv(out, (int)size, MPI_BYTE, in, counts, offsets, MPI_BYTE, root, WORLD);
        check_stamps(rank == root ? ranks : 0, round);
    }
    clock_stop(rounds);
    check_blocks(0);
}

static void scatterv(long turns)
{
    long rounds = begin(turns);
    for (long round = 0; round < rounds; round++) {
        int root = (int)(round % ranks);
        stamp_blocks(rank == root ? ranks : 0, round);
        MPI_Scatterv(out, counts, offsets, MPI_BYTE, in, (int)size, MPI_BYTE, root, WORLD);
        check_stamp(in, round);
    }
    clock_stop(rounds);
    check_bytes(in, size, ranks - 1, (size_t)rank * size);
}

/* A block to each of the two neighbours on a ring, of which two ranks have only one. */
static void neighbours(long turns)
{
    int sources[] = {(rank + ranks - 1) % ranks, (rank + 1) % ranks};
    int destinations[] = {sources[1], sources[0]};
    int weights[] = {1, 1};
    int degree = ranks > 2 ? 2 : 1;
    MPI_Comm ring;
    MPI_Dist_graph_create_adjacent(WORLD, degree, sources, weights, degree, destinations, weights,
                                   MPI_INFO_NULL, 0, &ring);
    long rounds = begin(turns);
    for (long round = 0; round < rounds; round++) {
        stamp_blocks(degree, round);
        MPI_Neighbor_alltoall(out, (int)size, MPI_BYTE, in, (int)size, MPI_BYTE, ring);
        check_stamps(degree, round);
    }
    clock_stop(rounds);
    for (int i = 0; i < degree; i++)
        check_bytes(block(in, i), size, sources[i], (size_t)i * size);
    MPI_Comm_free(&ring);
}

const struct bench_case collective_cases[] = {
    {"allgatherv", allgatherv, ROOM_RANKS}, {"alltoallv", alltoallv, ROOM_RANKS},
    {"gatherv", gatherv, ROOM_RANKS},       {"scatterv", scatterv, ROOM_RANKS},
    {"neighbours", neighbours, ROOM_RANKS}, {0},
};
