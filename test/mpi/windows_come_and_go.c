/* Each new window starts empty and works, though its memory may be an old one's, and freed windows
 * give their shared memory back. */
#include "check.h"

#include <sys/stat.h>

static long shared_kib(void)
{
    for (int file = 0; file < 1024; file++) {
        char path[64];
        char name[64] = "";
        struct stat status;
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
        if (readlink(path, name, sizeof name - 1) > 0 && strstr(name, "/memfd:methane ") &&
            fstat(file, &status) == 0)
            return status.st_blocks / 2;
    }
    CHECK(false);
    return 0;
}

/* Each rank puts a value to the next, in an epoch that ends by waiting or by testing. */
static void pass_on(MPI_Win win, const int *memory, int value)
{
    int next = (rank + 1) % ranks;
    MPI_Group all;
    MPI_Win_get_group(win, &all);
    MPI_Win_post(all, 0, win);
    MPI_Win_start(all, 0, win);
    MPI_Group_free(&all);
    MPI_Put(&value, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    MPI_Win_complete(win);
    int ended = false;
    for (int tests = value % 3 == 2 ? INT32_MAX : value % 3; !ended && tests > 0; tests--)
        MPI_Win_test(win, &ended);
    if (!ended)
        MPI_Win_wait(win);
    CHECK_EQUAL(*memory, value);
}

static void live_once(MPI_Aint size, int value)
{
    int own = 0;
    int *memory = &own;
    MPI_Win win;
    if (size > 0)
        MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, &memory, &win);
    else
        MPI_Win_create(&own, sizeof own, 1, MPI_INFO_NULL, WORLD, &win);
    CHECK_EQUAL(*memory, 0);
    pass_on(win, memory, value);
    pass_on(win, memory, value + 1);
    MPI_Win_free(&win);
}

static long shared_kib_after(int lives)
{
    static const MPI_Aint sizes[] = {8, 8, 0, 0, 2 * MIB, 20000, 20000};
    for (int life = 0; life < lives * COUNT(sizes); life++)
        live_once(sizes[life % COUNT(sizes)], life + 1);
    MPI_Barrier(WORLD);
    long kib = shared_kib();
    MPI_Barrier(WORLD);
    return kib;
}

int main(void)
{
    begin();
    MPI_Request request; /* a synchronous send makes the block of tickets, which then stays */
    MPI_Issend(NULL, 0, MPI_BYTE, rank, 0, WORLD, &request);
    MPI_Recv(NULL, 0, MPI_BYTE, rank, 0, WORLD, NO_STATUS);
    MPI_Wait(&request, NO_STATUS);
    long before = shared_kib_after(10);
    CHECK_EQUAL(shared_kib_after(20), before);
    return end();
}
