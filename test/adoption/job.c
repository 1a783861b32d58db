/* The program that the adoption tests launch. Its first argument names a scenario in the table at
 * the end. Most of them never finish. */
#include "../mpi/sandbox.h"

#include <pthread.h>
#include <signal.h>

static char **arguments; /* after the scenario's name */
static char payload[MIB];

static void receive(int source, int tag, MPI_Comm comm)
{
    MPI_Recv(payload, MIB, MPI_BYTE, source, tag, comm, NO_STATUS);
}

static void send(int bytes, int target, int tag, MPI_Comm comm)
{
    MPI_Send(payload, bytes, MPI_BYTE, target, tag, comm);
}

static _Noreturn void stay_outside(void)
{
    for (;;)
        pause();
}

static void cycle(void)
{
    receive((rank + 1) % ranks, 5, WORLD);
}

static void head_to_head(void)
{
    send(MIB, 1 - rank, 3, WORLD);
}

static void wrong_tag(void)
{
    if (rank == 0)
        send(4, 1, 8, WORLD);
    receive(1 - rank, rank == 0 ? 9 : 7, WORLD);
}

static void wrong_source(void)
{
    if (rank == 2)
        send(4, 1, 7, WORLD);
    if (rank != 1)
        stay_outside();
    MPI_Probe(0, 7, WORLD, NO_STATUS);
}

static void wrong_communicator(void)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_set_name(copy, arguments[0]);
    if (rank == 0)
        send(4, 1, 7, copy);
    else
        receive(0, 7, WORLD);
}

static void many_queued(void)
{
    for (int tag = 0; rank == 0 && tag < 100; tag++)
        for (int copy = 0; copy < 3; copy++)
            send(16, 1, tag, WORLD);
    if (rank == 1)
        receive(MPI_ANY_SOURCE, 1000, WORLD);
    stay_outside();
}

static void different_collectives(void)
{
    if (rank == 0)
        MPI_Allreduce(MPI_IN_PLACE, payload, 1, MPI_INT, MPI_SUM, WORLD);
    else
        MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_BYTE, payload, (int[]){1, 1}, (int[]){0, 1},
                      MPI_BYTE, WORLD);
}

static void never_posted(void)
{
    MPI_Win win;
    MPI_Group all;
    MPI_Win_create(payload, 1, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_get_group(win, &all);
    MPI_Win_start(all, 0, win);
}

static void polling(void)
{
    MPI_Request request;
    if (rank == 0)
        MPI_Irecv(payload, 1, MPI_BYTE, 1, 4, WORLD, &request);
    for (int done = 0; !done; usleep(100)) {
        if (rank == 0)
            MPI_Test(&request, &done, NO_STATUS);
        else
            MPI_Iprobe(0, 6, WORLD, &done, NO_STATUS);
    }
}

static void requests(void)
{
    MPI_Request pending[2];
    for (int i = 0; i < 2; i++)
        MPI_Irecv(payload + i, 1, MPI_BYTE, (rank + 1 + i) % ranks, 20 + i, WORLD, &pending[i]);
    if (rank == 0)
        MPI_Waitall(2, pending, NO_STATUSES);
    if (rank == 1)
        MPI_Waitany(2, pending, &(int){0}, NO_STATUS);
    MPI_Ibarrier(WORLD, &pending[0]);
    MPI_Wait(&pending[0], NO_STATUS);
}

static void held_lock(void)
{
    MPI_Win window;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &(void *){0}, &window);
    if (rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(WORLD);
    if (rank == 0)
        stay_outside();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
}

static void *receive_in_thread(void *unused)
{
    receive(1 - rank, 31, WORLD);
    return unused;
}

static void threads(void)
{
    CHECK(pthread_create(&(pthread_t){0}, NULL, receive_in_thread, NULL) == 0);
    receive(1 - rank, 30, WORLD);
}

/* The last rank does as the argument says, while the others wait for it. */
static void absent(void)
{
    if (rank < ranks - 1)
        receive(ranks - 1, 1, WORLD);
    else if (strcmp(arguments[0], "stopped") == 0)
        raise(SIGSTOP);
    else if (strcmp(arguments[0], "forked") == 0 && fork() >= 0)
        stay_outside();
    MPI_Finalize();
    stay_outside();
}

static void bounce(int bytes)
{
    for (int turn = 0; turn < 2; turn++) {
        if (turn == rank)
            send(bytes, 1 - rank, 0, WORLD);
        else
            receive(1 - rank, 0, WORLD);
    }
}

static void busy(void)
{
    for (;;)
        bounce(8);
}

/* Rank 0 waits all the while, and hears now and then from rank 1. */
static void slow(void)
{
    for (int i = 0; rank == 1 && i < 30; i++, usleep(100000))
        send(4, 0, 1, WORLD);
    if (rank == 1)
        send(4, 0, 2, WORLD);
    for (int i = 0; rank == 0 && i <= 30; i++)
        receive(1, i == 0 ? 2 : 1, WORLD);
}

/* Only rank 0 can run out of time, since the others keep talking to themselves. */
static void one_stuck(void)
{
    while (rank > 0) {
        MPI_Sendrecv(payload, 1, MPI_BYTE, 0, 0, payload + 1, 1, MPI_BYTE, 0, 0, MPI_COMM_SELF,
                     NO_STATUS);
        for (double start = MPI_Wtime(); MPI_Wtime() < start + 0.5; usleep(100))
            MPI_Iprobe(0, 2, WORLD, &(int){0}, NO_STATUS);
    }
    receive(1, 1, WORLD);
}

static MPI_T_pvar_session session;

static MPI_T_pvar_handle open_variable(const char *transport, const char *name, int class)
{
    char full[64];
    int index;
    MPI_T_pvar_handle handle;
    snprintf(full, sizeof full, "%s_%s", transport, name);
    CHECK_EQUAL(MPI_T_pvar_get_index(full, class, &index), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &(int){0}), MPI_SUCCESS);
    return handle;
}

static unsigned long long read_variable(MPI_T_pvar_handle handle)
{
    unsigned long long value;
    CHECK_EQUAL(MPI_T_pvar_read(session, handle, &value), MPI_SUCCESS);
    return value;
}

/* Every protocol, and enough traffic for credit to be returned many times. */
static void counters(void)
{
    static const char *const names[] = {"messages_sent", "bytes_sent", "messages_received",
                                        "bytes_received"};
    static const int sizes[] = {0, 8, 100, 8 * KIB, 20 * KIB, 64 * KIB, 64 * KIB + 1, MIB};
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle handles[COUNT(names)];
    for (size_t i = 0; i < COUNT(names); i++)
        handles[i] = open_variable(arguments[0], names[i], MPI_T_PVAR_CLASS_COUNTER);
    unsigned long long expected[2] = {0};
    for (int round = 0; round < 400; round++, expected[0]++) {
        bounce(sizes[round / 50]);
        expected[1] += sizes[round / 50];
    }
    MPI_Request request;
    MPI_Issend(payload, 12, MPI_BYTE, 1 - rank, 1, WORLD, &request);
    MPI_Probe(1 - rank, 1, WORLD, NO_STATUS);
    CHECK_EQUAL(read_variable(open_variable("unmatched", "messages", MPI_T_PVAR_CLASS_LEVEL)), 1);
    MPI_Recv(payload + 12, 12, MPI_BYTE, 1 - rank, 1, WORLD, NO_STATUS);
    MPI_Wait(&request, NO_STATUS);
    for (size_t i = 0; i < COUNT(names); i++)
        CHECK_EQUAL(read_variable(handles[i]), expected[i % 2] + (i % 2 ? 12 : 1));
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
}

static void list_settings(void)
{
    int count;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    MPI_T_cvar_get_num(&count);
    for (int i = 0; i < count; i++) {
        char name[128];
        CHECK_EQUAL(MPI_T_cvar_get_info(i, name, &(int){sizeof name}, NULL, NULL, NULL, NULL, NULL,
                                        NULL, NULL),
                    MPI_SUCCESS);
        puts(name);
    }
    MPI_T_finalize();
}

/* Rank 1 computes for a while, and rank 0 goes straight to MPI_Finalize. */
static void uneven(void)
{
    if (rank == 1)
        sleep(2);
    MPI_Finalize();
    if (rank == 0)
        puts(" No Errors");
    exit(0);
}

static void nothing(void)
{
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"cycle", cycle},
        {"head-to-head", head_to_head},
        {"wrong-tag", wrong_tag},
        {"wrong-source", wrong_source},
        {"wrong-communicator", wrong_communicator},
        {"many-queued", many_queued},
        {"different-collectives", different_collectives},
        {"never-posted", never_posted},
        {"polling", polling},
        {"requests", requests},
        {"held-lock", held_lock},
        {"threads", threads},
        {"absent", absent},
        {"busy", busy},
        {"slow", slow},
        {"one-stuck", one_stuck},
        {"counters", counters},
        {"list-settings", list_settings},
        {"uneven", uneven},
        {"nothing", nothing},
    };
    CHECK(argc > 1);
    arguments = argv + 2;
    if (strcmp(argv[1], "without-attach") == 0) { /* runs a command so */
        forbid_attach();
        CHECK(execvp(arguments[0], arguments) == 0);
    }
    size_t chosen = 0;
    while (chosen < COUNT(scenarios) && strcmp(scenarios[chosen].name, argv[1]) != 0)
        chosen++;
    CHECK(chosen < COUNT(scenarios));
    begin_at(scenarios[chosen].run == threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    scenarios[chosen].run();
    return end();
}
