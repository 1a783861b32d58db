/* Times MPI operations, and checks what they deliver. It is plain MPI, so that one source serves
 * every library. bench/run reads its output.
 *
 *   mpiexec -n RANKS bench CASE:SIZE...
 *
 * It prints the library's version, and then a line for each sample: the case, the size, nanoseconds
 * an operation, the cache-line latency between the ranks before and after, and loopback bytes an
 * operation. With no arguments, it lists the cases. */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SAMPLES = 3, BURST_BYTES = 8 << 20 };
static const double SAMPLE_NS = 8e6;

static const struct bench_case *const lists[] = {message_cases, collective_cases, window_cases,
                                                 floor_cases, NULL};

int rank, ranks, partner;
size_t size, burst;
unsigned char *out, *in;

static const char *under_way = "start-up";
static double elapsed_ns;
static long operations;

double clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

void clock_start(void)
{
    MPI_Barrier(WORLD);
    elapsed_ns = clock_ns();
}

/* The slowest rank's clock counts. */
void clock_stop(long done)
{
    double own_ns = clock_ns() - elapsed_ns;
    MPI_Allreduce(&own_ns, &elapsed_ns, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    operations = done;
}

void require(bool holds, const char *otherwise)
{
    if (holds)
        return;
    fprintf(stderr, "bench: %s, on rank %d in %s\n", otherwise, rank, under_way);
    MPI_Abort(WORLD, 1);
    abort();
}

static unsigned char pattern(int sender, size_t offset)
{
    return (unsigned char)(1 + 31 * (size_t)sender + offset + (offset >> 8) + (offset >> 16));
}

void check_bytes(const unsigned char *bytes, size_t count, int sender, size_t offset)
{
    unsigned char differs = 0;
    for (size_t at = 1; at + 1 < count; at++)
        differs |= bytes[at] ^ pattern(sender, offset + at);
    require(!differs, "wrong data");
}

static double loopback_bytes(void)
{
    char row[512];
    double bytes = 0;
    FILE *table = fopen("/proc/net/dev", "r");
    require(table != NULL, "cannot read /proc/net/dev");
    while (fgets(row, sizeof row, table) && sscanf(row, " lo: %lf", &bytes) != 1)
        continue;
    fclose(table);
    return bytes;
}

static void take_samples(const struct bench_case *chosen, size_t room)
{
    long rounds = 1;
    chosen->run(rounds); /* connects */
    for (chosen->run(rounds); elapsed_ns < SAMPLE_NS / 2; chosen->run(rounds))
        rounds *= elapsed_ns < SAMPLE_NS / 16 ? 8 : 2;
    for (int i = 0; i < SAMPLES; i++) {
        memset(in, 0, room);
        double before = line_latency_ns();
        double wire = loopback_bytes();
        chosen->run(rounds);
        wire = loopback_bytes() - wire;
        double after = line_latency_ns();
        if (rank == 0)
            printf("%s %zu %.2f %.1f %.1f %.1f\n", chosen->name, size,
                   elapsed_ns / (double)operations, before, after, wire / (double)operations);
    }
    fflush(stdout);
}

static void measure(const struct bench_case *chosen)
{
    burst = BURST_BYTES / size;
    burst = burst > LONGEST_BURST ? LONGEST_BURST : burst;
    burst = burst < 2 ? 2 : burst;
    size_t messages[] = {[ROOM_FEW] = FEW, [ROOM_BURST] = burst, [ROOM_RANKS] = (size_t)ranks};
    size_t room = (messages[chosen->room] * size / PAGE + 1) * PAGE;
    out = aligned_alloc(PAGE, room);
    in = aligned_alloc(PAGE, room);
    require(out && in, "out of memory");
    memset(in, 0, room);
    for (size_t at = 0; at < room; at++)
        out[at] = pattern(rank, at);
    take_samples(chosen, room);
    free(out);
    free(in);
}

static void measure_named(const char *word)
{
    size_t length = strcspn(word, ":");
    under_way = word;
    size = word[length] ? strtoul(word + length + 1, NULL, 10) : 0;
    require(size > 0 && size <= 1 << 30, "a size must be from 1 to 2^30 bytes");
    for (const struct bench_case *const *list = lists; *list; list++)
        for (const struct bench_case *each = *list; each->name; each++)
            if (strncmp(each->name, word, length) == 0 && !each->name[length]) {
                measure(each);
                return;
            }
    require(false, "there is no such case");
}

static int list_cases(void)
{
    for (const struct bench_case *const *list = lists; *list; list++)
        for (const struct bench_case *each = *list; each->name; each++)
            puts(each->name);
    return 0;
}

int main(int argc, char **argv)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    if (argc == 1)
        return list_cases();
    /* Libraries are slower at this level, so bench/run gives that case a job of its own. */
    bool threaded = strncmp(argv[1], "threads:", strlen("threads:")) == 0;
    int provided;
    MPI_Init_thread(&argc, &argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    partner = rank ^ 1;
    require(!threaded || provided == MPI_THREAD_MULTIPLE, "threads are not supported");
    require(ranks % 2 == 0 && ranks <= MOST_RANKS, "the job needs an even number of ranks, to 64");
    MPI_Get_library_version(version, &(int){0});
    if (rank == 0)
        printf("version %.*s\n", (int)strcspn(version, ",\n"), version);
    fflush(stdout);
    floors_open();
    for (int i = 1; i < argc; i++)
        measure_named(argv[i]);
    return MPI_Finalize();
}
