/* Finds this user's ranks on this machine, and reads their boards. */
#ifndef METHANE_SURVEY_H
#define METHANE_SURVEY_H

#include "board.h"

enum rank_state {
    RANK_WAITING,
    RANK_ACTIVE,  /* has answered, and is in no long wait */
    RANK_OUTSIDE, /* has not answered */
    RANK_STARTING,
    RANK_STOPPED, /* by a signal or a debugger */
};

/* Its identity and snapshot are safe to print; see clean.h. */
struct surveyed_rank {
    int pid, file;
    enum rank_state state;
    struct identity identity;
    struct snapshot snapshot; /* from an earlier question, unless it is waiting or active */
};

struct survey {
    struct surveyed_rank *ranks; /* by job, host and rank */
    size_t count;
    size_t unreadable; /* ranks of another version, or beyond our memory or descriptors */
    uint64_t taken_ns;
};

/* One job's ranks on one host. */
struct surveyed_job {
    const struct surveyed_rank *ranks;
    size_t count;
    uint64_t taken_ns;
};

/* Finds all jobs, or if `job` is not NULL, that job's ranks on that host. */
struct survey survey_open(const uint64_t *job, const char *host);

/* Gives the ranks a moment to answer, during which it calls `meanwhile`, if that is not NULL. */
void survey_ask(struct survey *survey, void (*meanwhile)(const void *), const void *context);
void survey_close(struct survey *survey);

/* Steps `job`, which starts as zero, to the next. Returns false after the last. */
bool survey_next_job(const struct survey *survey, struct surveyed_job *job);

/* The seconds from `since_ns` until the survey. */
double job_seconds_since(const struct surveyed_job *job, uint64_t since_ns);

#endif
