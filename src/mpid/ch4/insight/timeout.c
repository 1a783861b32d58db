/* The first rank on a host to run out of time does as methane-stat would, and then aborts. That
 * would cut the other hosts short, so it first sends them an alarm, an empty message that no
 * receive matches, and leaves them time to report too. */
#include "timeout.h"
#include "generic/message.h"
#include "inventory.h"
#include "progress.h"
#include "report.h"
#include "settings.h"
#include "traffic.h"

#include <sys/file.h>

/* On each other node. Any one of them that is inside MPI will do. */
enum { RANKS_ALARMED = 4 };

static const uint64_t REVIEW_INTERVAL_NS = 100 * MILLISECOND;
static const uint64_t GRACE_NS = 3 * SECOND;
static const struct envelope ALARM = {.context = CONTEXT_ALARM};

/* Other threads' messages count as progress, and so do those that bypass the progress loop. */
static bool has_timed_out(const struct stall *stall)
{
    static _Thread_local struct traffic seen;
    static _Thread_local uint64_t changed_ns;
    struct traffic traffic = traffic_total();
    if (memcmp(&traffic, &seen, sizeof seen) != 0) {
        seen = traffic;
        changed_ns = stall->seen_ns;
    }
    return stall->seen_ns - larger(changed_ns, stall->quiet_since_ns) >=
           (uint64_t)settings.progress_timeout_s * SECOND;
}

static bool is_alarmed(void)
{
    lock_enter(&lanes[0].lock);
    bool alarmed = match_find_message(&lanes[0].matcher, ALARM) != NULL;
    lock_leave(&lanes[0].lock);
    return alarmed;
}

static void alarm_other_nodes(void)
{
    int *alarmed = calloc((size_t)MPIR_Process.num_nodes, sizeof *alarmed);
    lock_enter(&lanes[0].lock);
    for (int peer = 0; alarmed && peer < MPIR_Process.size; peer++) {
        struct link *link;
        if (!peer_is_neighbour(peer) && alarmed[MPIR_Process.node_map[peer]]++ < RANKS_ALARMED &&
            lane_link(&lanes[0], peer, &link) == MPI_SUCCESS)
            link_send_control(link, (struct packet){PACKET_EAGER, .context = ALARM.context}, NULL,
                              0);
    }
    lock_leave(&lanes[0].lock);
    free(alarmed);
}

static void answer_for_self(const void *stall)
{
    answer_question(stall);
}

static void print_report(const struct survey *survey, bool timed_out)
{
    char *text = NULL;
    size_t size = 0;
    FILE *report = open_memstream(&text, &size);
    if (!report)
        return;
    fprintf(report, "Methane: %s made no progress for %d s (MPIR_CVAR_PROGRESS_TIMEOUT).\n",
            timed_out ? peer_name(MPIR_Process.rank) : "a rank on another node",
            settings.progress_timeout_s);
    report_as_text(report, survey);
    fclose(report);
    fwrite(text, 1, size, stderr); /* at once, so that the hosts' reports do not mingle */
    free(text);
}

static _Noreturn void report_and_abort(struct survey *survey, const struct stall *stall,
                                       bool timed_out)
{
    survey_ask(survey, answer_for_self, stall);
    print_report(survey, timed_out);
    uint64_t end_ns = now_ns() + (MPIR_Process.num_nodes > 1 ? GRACE_NS : 0);
    if (timed_out)
        alarm_other_nodes();
    while (now_ns() < end_ns) {
        progress_sweep();
        usleep(1000);
    }
    MPID_Abort(NULL, MPI_SUCCESS, 1, "the job made no progress within MPIR_CVAR_PROGRESS_TIMEOUT");
    abort();
}

void timeout_check(const struct stall *stall)
{
    static atomic_bool is_in_hand; /* another thread, or another rank of this host, reports */
    static _Thread_local uint64_t reviewed_ns;
    if (is_in_hand || stall->seen_ns - larger(reviewed_ns, stall->began_ns) < REVIEW_INTERVAL_NS ||
        inventory_is_in_use())
        return;
    reviewed_ns = stall->seen_ns;
    /* A rank that has only to wait for the others to finalize is not stuck. */
    bool timed_out = !stall->waiter->trusts_peers && has_timed_out(stall);
    if ((!timed_out && !is_alarmed()) || atomic_exchange(&is_in_hand, true))
        return;
    /* Whoever locks the board of the host's first rank speaks for the host. */
    struct survey survey = survey_open(&own_job.id, host_name());
    if (survey.count == 0 || flock(survey.ranks[0].file, LOCK_EX | LOCK_NB) == 0 ||
        errno != EWOULDBLOCK)
        report_and_abort(&survey, stall, timed_out);
    survey_close(&survey);
}
