/* What the benchmark's cases share. A case runs some rounds between clock_start() and clock_stop(),
 * and then checks what they delivered. Cases for two ranks run in every pair of a larger job. */
#ifndef METHANE_BENCH_H
#define METHANE_BENCH_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define WORLD MPI_COMM_WORLD

enum { LONGEST_BURST = 64, MOST_RANKS = 64, THREADS = 4, PAGE = 4096 };

extern int rank, ranks, partner;
extern size_t size;             /* of a message, or of each rank's block in a collective */
extern size_t burst;            /* how many messages are in flight at once */
extern unsigned char *out, *in; /* `out` holds this rank's pattern, and `in` starts as zeros */

/* How many times `size` a case needs in each buffer. */
enum room { ROOM_FEW, ROOM_BURST, ROOM_RANKS };
enum { FEW = 4 };

struct bench_case {
    const char *name; /* NULL ends a list */
    void (*run)(long rounds);
    enum room room;
};

extern const struct bench_case message_cases[], collective_cases[], window_cases[], floor_cases[];

double clock_ns(void);
void clock_start(void);
void clock_stop(long operations);

void require(bool holds, const char *otherwise);

/* A message's two end bytes carry its round, and are checked each time. */
static inline void stamp(unsigned char *message, long round)
{
    message[0] = message[size - 1] = (unsigned char)round;
}

static inline void check_stamp(const unsigned char *message, long round)
{
    if (message[0] != (unsigned char)round || message[size - 1] != message[0])
        require(false, "wrong data");
}

/* All but the end bytes must be what `sender` has at `offset` in its `out`. */
void check_bytes(const unsigned char *bytes, size_t count, int sender, size_t offset);

static inline bool leads(void)
{
    return rank < partner;
}

/* floors.c. Both ranks of a job of two call these; in a larger job the latency is 0. */
void floors_open(void);
double line_latency_ns(void);

#endif
