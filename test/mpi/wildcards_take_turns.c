/* Blocking wildcard receives and probes, from senders that are busy enough to have rings. */
#include "check.h"

enum { MESSAGES = 50, LONGEST = 200 };

/* Each sender's messages have a length of their own, and start with their number. */
static void send_all(void)
{
    for (int i = 0; i < MESSAGES; i++) {
        int values[LONGEST] = {i};
        MPI_Send(values, LONGEST / rank, MPI_INT, 0, i % 3, WORLD);
    }
}

/* MPI does not promise that a wildcard receive takes what was probed, but programs lean on it. */
static void receive_all(uint64_t *random)
{
    int *next = allocate((size_t)ranks * sizeof *next);
    for (int left = MESSAGES * (ranks - 1); left > 0; left--) {
        int values[LONGEST];
        MPI_Status probed;
        MPI_Status status;
        int named = 1 + random_below(random, ranks - 1);
        int source = next[named] < MESSAGES && random_below(random, 2) ? named : MPI_ANY_SOURCE;
        bool probes = random_below(random, 3) == 0;
        if (probes)
            MPI_Probe(source, MPI_ANY_TAG, WORLD, &probed);
        MPI_Recv(values, probes ? count_of(&probed, MPI_INT) : LONGEST, MPI_INT, source,
                 MPI_ANY_TAG, WORLD, &status);
        CHECK(!probes || status.MPI_SOURCE == probed.MPI_SOURCE);
        CHECK_EQUAL(count_of(&status, MPI_INT), LONGEST / status.MPI_SOURCE);
        CHECK_EQUAL(status.MPI_TAG, values[0] % 3);
        CHECK_EQUAL(values[0], next[status.MPI_SOURCE]++);
    }
    free(next);
}

int main(void)
{
    begin();
    uint64_t random = test_seed();
    for (int round = 0; round < 40; round++) {
        if (rank == 0)
            receive_all(&random);
        else
            send_all();
        MPI_Barrier(WORLD);
    }
    return end();
}
