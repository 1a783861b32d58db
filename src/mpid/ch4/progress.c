/* Decides what each turn of a wait polls, and when to stop spinning. */
#include "progress.h"
#include "generic/failure.h"
#include "idle.h"
#include "insight/answer.h"
#include "insight/timeout.h"
#include "settings.h"
#include "shm/shm.h"

enum {
    /* In idle polls of shared memory, which take about 40 ns. A network poll takes far longer. */
    SPIN_POLLS = 1024,
    NETWORK_POLL_WEIGHT = 16,
    WATCH_WEIGHT = 9, /* odd, so that a run of watches still meets the sweeps */
    /* What the waiter does not name is polled once in this many idle polls. */
    IDLE_POLLS_PER_SWEEP = 32,
};

static const uint64_t CHECK_INTERVAL_NS = SECOND;
/* Tests that take longer than this from one yield to the next are no way of waiting. */
static const uint64_t SLOWEST_TESTS_NS = 5 * SECOND;

/* This thread's latest wait, from when it stopped spinning, or its latest run of idle tests. */
static _Thread_local struct stall stall;

static bool poll_if_free(struct lane *lane, bool with_network, bool *sweep_due)
{
    if (!lock_try_enter(&lane->lock))
        return false;
    bool moved = lane_poll(lane, with_network);
    *sweep_due |= lane->polls % POLLS_PER_SWEEP == 0;
    lock_leave(&lane->lock);
    return moved;
}

/* Polls everything that the waiter does not. */
static NOINLINE int sweep(const struct waiter *waiter, bool with_network, bool *moved)
{
    bool ignored = false;
    for (unsigned rest = active_lanes; rest; rest &= rest - 1) {
        struct lane *lane = &lanes[__builtin_ctz(rest)];
        if (lane != waiter->lane || (netmod && with_network && !waiter->remote))
            *moved |= poll_if_free(lane, with_network, &ignored);
    }
    if (with_network && unlikely(question_is_open()))
        answer_question(NULL);
    int host_moved = 0;
    int error = MPIR_Progress_hook_exec_all(&host_moved);
    if (!error)
        error = MPIR_Threadcomm_progress(&host_moved);
    *moved |= host_moved;
    return error;
}

/* With `all_but_network`, what is cheap to poll has its turn even if no sweep is due. */
static ALWAYS_INLINE int poll_for(const struct waiter *waiter, bool sweep_due, bool all_but_network,
                                  bool *moved)
{
    sweep_due |= !waiter->lane;
    *moved = waiter->lane && poll_if_free(waiter->lane, waiter->remote, &sweep_due);
    int error = sweep_due || all_but_network ? sweep(waiter, sweep_due, moved) : MPI_SUCCESS;
    if (*moved)
        progress_wake_threads();
    return error;
}

static unsigned poll_weight(const struct waiter *waiter)
{
    return netmod && waiter->remote ? NETWORK_POLL_WEIGHT : 1;
}

static void check_peers(int peer)
{
    for (unsigned rest = active_lanes; rest; rest &= rest - 1) {
        struct lane *lane = &lanes[__builtin_ctz(rest)];
        lock_enter(&lane->lock);
        if (!lane->polling)
            failure_check(lane, lane->index == 0 ? peer : NO_PEER);
        lock_leave(&lane->lock);
    }
}

/* Tells of the stall to whoever wants to know. Returns whether that polled. */
static bool disclose(const struct waiter *waiter, uint64_t now)
{
    stall.waiter = waiter;
    stall.seen_ns = now;
    if (unlikely(settings.progress_timeout_s))
        timeout_check(&stall);
    return unlikely(question_is_open()) && answer_question(&stall);
}

static NOINLINE void rest(struct waiter *waiter)
{
    static _Thread_local uint64_t checked_ns;
    uint64_t now = now_ns();
    if (!waiter->has_rested)
        stall = (struct stall){.began_ns = now};
    waiter->has_rested = true;
    if (!waiter->idle_since_ns)
        waiter->idle_since_ns = stall.quiet_since_ns = checked_ns = now;
    if (disclose(waiter, now))
        return;
    if (now - checked_ns >= CHECK_INTERVAL_NS && !waiter->trusts_peers) {
        checked_ns = now;
        waiter->checks++;
        check_peers(waiter->peer);
    } else if (idle_rest(now, now - waiter->idle_since_ns)) {
        waiter->idle_since_ns = now_ns(); /* more may follow what woke us */
    }
}

/* Watching one neighbour's ring sees its next packet sooner than polling everything does. */
static bool watch(const struct waiter *waiter)
{
    struct lane *lane = waiter->lane;
    if (waiter->remote || waiter->peer == NO_PEER || !lock_try_enter(&lane->lock))
        return false;
    struct link *link = lane_known_link(lane, waiter->peer);
    bool watched = link && list_is_empty(&lane->congested) && !lane->polling && shm_watch(link);
    lock_leave(&lane->lock);
    return watched;
}

int progress_wait(struct waiter *waiter)
{
    bool spinning = waiter->idle_polls < SPIN_POLLS && !idle_is_crowded();
    bool sweep_due = !spinning || waiter->idle_polls % IDLE_POLLS_PER_SWEEP >=
                                      IDLE_POLLS_PER_SWEEP - poll_weight(waiter);
    bool moved;
    int error = poll_for(waiter, sweep_due, false, &moved);
    if (moved) {
        waiter->idle_polls = 0;
        waiter->idle_since_ns = 0;
    } else if (spinning && watch(waiter)) {
        waiter->idle_polls += WATCH_WEIGHT;
    } else if (spinning) {
        waiter->idle_polls += poll_weight(waiter);
        spin_pause();
    } else if (!error) {
        rest(waiter);
    }
    return error;
}

static NOINLINE void review_tests(const struct waiter *waiter, bool is_first)
{
    static _Thread_local uint64_t checked_ns;
    uint64_t now = now_ns();
    if (now - checked_ns >= CHECK_INTERVAL_NS) {
        if (checked_ns)
            check_peers(waiter->peer);
        checked_ns = now;
    }
    /* A flush tests too, though it waits for nothing. */
    if (waiter->subject_kind == SUBJECT_COMM || waiter->subject_kind == SUBJECT_UPKEEP)
        return;
    if (is_first || !stall.is_polling || now - stall.seen_ns > SLOWEST_TESTS_NS)
        stall = (struct stall){.began_ns = now, .quiet_since_ns = now, .is_polling = true};
    disclose(waiter, now);
}

int progress_test(const struct waiter *waiter)
{
    static _Thread_local unsigned idle_polls;
    bool moved;
    /* A program may test seldom, so each test gives all pending work its turn. */
    bool sweep_due = idle_polls % NETWORK_POLL_WEIGHT == NETWORK_POLL_WEIGHT - 1;
    int error = poll_for(waiter, sweep_due, true, &moved);
    if (moved || error) {
        idle_polls = 0;
        return error;
    }
    bool yield_due = ++idle_polls % TESTS_PER_YIELD == 0;
    if (yield_due || (sweep_due && idle_polls > TESTS_PER_YIELD && question_is_open()))
        review_tests(waiter, idle_polls == TESTS_PER_YIELD);
    if (yield_due || (idle_polls % TESTS_PER_YIELD_IN_A_CROWD == 0 && idle_is_crowded()))
        idle_yield();
    return MPI_SUCCESS;
}

NOINLINE int progress_sweep(void)
{
    bool moved;
    return poll_for(&(struct waiter){.remote = true}, true, false, &moved);
}

void progress_wake_threads(void)
{
    if (MPIR_ThreadInfo.isThreaded)
        idle_wake_threads();
}
