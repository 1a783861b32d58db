/* Boards are found among the descriptors in /proc, which the kernel shows to their owner alone. */
#include "survey.h"
#include "clean.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A sleeping thread looks up every 20 ms. */
static const uint64_t PATIENCE_NS = 400 * MILLISECOND, PATIENCE_FOR_THREADS_NS = 100 * MILLISECOND;
enum { PAUSE_US = 10000, MOST_READS = 3 };

/* Other surveys hold boards open too. They alone do so with O_NONBLOCK. */
static bool is_owners_descriptor(int pid, const char *descriptor)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fdinfo/%.16s", pid, descriptor);
    unsigned flags = O_NONBLOCK;
    FILE *info = fopen(path, "re");
    if (!info)
        return errno == EMFILE; /* so that this is reported */
    bool is_known = fscanf(info, "pos: %*d flags: %o", &flags) == 1;
    fclose(info);
    return is_known && !(flags & O_NONBLOCK);
}

/* Returns the process's board, or -1 with errno zero if it has none. Even root looks only at its
 * own processes. */
static int open_board(int pid)
{
    static const char wanted[] = "/memfd:" BOARD_FILE_NAME " (deleted)";
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    struct stat status;
    DIR *files = stat(path, &status) == 0 && status.st_uid == geteuid() ? opendir(path) : NULL;
    int file = -1;
    int cause = !files && errno == EMFILE ? EMFILE : 0;
    for (struct dirent *entry; files && file < 0 && (entry = readdir(files));) {
        char target[sizeof wanted];
        if (readlinkat(dirfd(files), entry->d_name, target, sizeof target) != sizeof wanted - 1 ||
            memcmp(target, wanted, sizeof wanted - 1) != 0 ||
            !is_owners_descriptor(pid, entry->d_name))
            continue;
        file = openat(dirfd(files), entry->d_name, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        cause = file < 0 && errno == EMFILE ? EMFILE : 0;
    }
    if (files)
        closedir(files);
    errno = cause;
    return file;
}

/* Returns whether the survey has taken the file. */
static bool add_rank(struct survey *survey, int pid, int file, const uint64_t *job,
                     const char *host)
{
    struct identity identity;
    if (pread(file, &identity, sizeof identity, 0) != sizeof identity)
        return false; /* it is only just being made */
    bool is_known = identity.version == BOARD_VERSION;
    if (job && (!is_known || identity.job != *job ||
                strncmp(identity.host, host, sizeof identity.host - 1) != 0))
        return false;
    struct surveyed_rank *ranks =
        is_known ? realloc(survey->ranks, (survey->count + 1) * sizeof *ranks) : NULL;
    if (!ranks) {
        survey->unreadable++;
        return false;
    }
    clean_identity(&identity);
    ranks[survey->count++] = (struct surveyed_rank){pid, file, .identity = identity};
    survey->ranks = ranks;
    return true;
}

static int compare_jobs(const struct identity *a, const struct identity *b)
{
    return a->job != b->job ? (a->job > b->job) - (a->job < b->job) : strcmp(a->host, b->host);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct identity *a = &((const struct surveyed_rank *)left)->identity;
    const struct identity *b = &((const struct surveyed_rank *)right)->identity;
    int order = compare_jobs(a, b);
    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

struct survey survey_open(const uint64_t *job, const char *host)
{
    struct survey survey = {0};
    DIR *processes = opendir("/proc");
    if (!processes)
        return survey;
    for (struct dirent *entry; (entry = readdir(processes));) {
        int pid = (int)strtol(entry->d_name, NULL, 10);
        if (pid <= 0)
            continue;
        int file = open_board(pid);
        if (file < 0)
            survey.unreadable += errno != 0;
        else if (!add_rank(&survey, pid, file, job, host))
            close(file);
    }
    closedir(processes);
    if (survey.count > 0)
        qsort(survey.ranks, survey.count, sizeof *survey.ranks, compare_ranks);
    return survey;
}

static bool is_stopped(int pid)
{
    char path[32];
    char line[128] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    const char *after_name = strrchr(line, ')');
    return after_name && (strncmp(after_name, ") T", 3) == 0 || strncmp(after_name, ") t", 3) == 0);
}

static void read_answer(struct surveyed_rank *rank, uint64_t asked_ns)
{
    struct snapshot snapshot;
    for (int reads = 0; reads < MOST_READS; reads++) {
        if (pread(rank->file, &snapshot, sizeof snapshot, offsetof(struct board, snapshot)) ==
                sizeof snapshot &&
            snapshot.digest == snapshot_digest(&snapshot)) {
            clean_snapshot(&snapshot);
            rank->snapshot = snapshot;
            break;
        }
    }
    if (rank->snapshot.taken_ns >= asked_ns) {
        rank->state = rank->snapshot.wait_count ? RANK_WAITING : RANK_ACTIVE;
        return;
    }
    rank->snapshot.wait_count = 0;
    rank->state = rank->identity.is_starting ? RANK_STARTING : RANK_OUTSIDE;
    if (is_stopped(rank->pid))
        rank->state = RANK_STOPPED;
}

void survey_ask(struct survey *survey, void (*meanwhile)(const void *), const void *context)
{
    uint64_t asked_ns = now_ns();
    for (size_t i = 0; i < survey->count; i++)
        if (pwrite(survey->ranks[i].file, &asked_ns, sizeof asked_ns,
                   offsetof(struct board, asked_ns)) != sizeof asked_ns)
            survey->unreadable++;
    for (bool complete = false; !complete;) {
        if (meanwhile)
            meanwhile(context);
        usleep(PAUSE_US);
        uint64_t waited_ns = now_ns() - asked_ns;
        complete = true;
        for (size_t i = 0; i < survey->count; i++) {
            struct surveyed_rank *rank = &survey->ranks[i];
            read_answer(rank, asked_ns);
            complete &= rank->state == RANK_WAITING &&
                        (!rank->identity.is_threaded || waited_ns >= PATIENCE_FOR_THREADS_NS);
        }
        complete |= waited_ns >= PATIENCE_NS;
    }
    survey->taken_ns = now_ns();
}

void survey_close(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        close(survey->ranks[i].file);
    free(survey->ranks);
    *survey = (struct survey){0};
}

bool survey_next_job(const struct survey *survey, struct surveyed_job *job)
{
    size_t first = job->ranks ? (size_t)(job->ranks - survey->ranks) + job->count : 0;
    if (first == survey->count)
        return false;
    *job = (struct surveyed_job){&survey->ranks[first], 1, survey->taken_ns};
    while (first + job->count < survey->count &&
           compare_jobs(&job->ranks[0].identity, &job->ranks[job->count].identity) == 0)
        job->count++;
    return true;
}

double job_seconds_since(const struct surveyed_job *job, uint64_t since_ns)
{
    return (double)(job->taken_ns - smaller(since_ns, job->taken_ns)) / SECOND;
}
