/* The one-sided cases. In each epoch, every rank puts a message in its partner's window. The rounds
 * use its two halves in turn, so that one can be checked while the other is written. */
#include "bench.h"

struct window {
    MPI_Win win;
    unsigned char *base;
};

static struct window allocated(void)
{
    struct window window;
    MPI_Win_allocate((MPI_Aint)(2 * size), 1, MPI_INFO_NULL, WORLD, &window.base, &window.win);
    return window;
}

static struct window created(void)
{
    struct window window = {.base = in};
    MPI_Win_create(in, (MPI_Aint)(2 * size), 1, MPI_INFO_NULL, WORLD, &window.win);
    return window;
}

static size_t half(long round)
{
    return (size_t)(round % 2) * size;
}

static void put(struct window window, long round)
{
    stamp(out, round);
    MPI_Put(out, (int)size, MPI_BYTE, partner, (MPI_Aint)half(round), (int)size, MPI_BYTE,
            window.win);
}

static void finish(struct window window, long rounds)
{
    clock_stop(rounds);
    check_bytes(window.base + half(rounds - 1), size, partner, 0);
    MPI_Win_free(&window.win);
}

static void fence_on(struct window window, long rounds)
{
    MPI_Win_fence(0, window.win);
    clock_start();
    for (long round = 0; round < rounds; round++) {
        put(window, round);
        MPI_Win_fence(0, window.win);
        check_stamp(window.base + half(round), round);
    }
    finish(window, rounds);
}

static void post_start_on(struct window window, long rounds)
{
    MPI_Group all;
    MPI_Group other;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &partner, &other);
    clock_start();
    for (long round = 0; round < rounds; round++) {
        MPI_Win_post(other, 0, window.win);
        MPI_Win_start(other, 0, window.win);
        put(window, round);
        MPI_Win_complete(window.win);
        MPI_Win_wait(window.win);
        check_stamp(window.base + half(round), round);
    }
    finish(window, rounds);
    MPI_Group_free(&other);
    MPI_Group_free(&all);
}

/* A window's whole life, with one epoch. */
static void live(struct window (*make)(void), long rounds)
{
    clock_start();
    for (long round = 0; round < rounds; round++) {
        struct window window = make();
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window.win);
        put(window, round);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win);
        check_stamp(window.base + half(round), round);
        if (round + 1 < rounds)
            MPI_Win_free(&window.win);
        else
            finish(window, rounds);
    }
}

static void fence(long rounds)
{
    fence_on(allocated(), rounds);
}

static void fence_created(long rounds)
{
    fence_on(created(), rounds);
}

static void post_start(long rounds)
{
    post_start_on(allocated(), rounds);
}

static void post_start_created(long rounds)
{
    post_start_on(created(), rounds);
}

static void win_allocate(long rounds)
{
    live(allocated, rounds);
}

static void win_create(long rounds)
{
    live(created, rounds);
}

const struct bench_case window_cases[] = {
    {"fence", fence, ROOM_FEW},
    {"fence-created", fence_created, ROOM_FEW},
    {"post-start", post_start, ROOM_FEW},
    {"post-start-created", post_start_created, ROOM_FEW},
    {"win-allocate", win_allocate, ROOM_FEW},
    {"win-create", win_create, ROOM_FEW},
    {0},
};
