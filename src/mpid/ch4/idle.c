/* Yielding and sleeping.
 *
 * A message wakes its receiver, through the doorbell or the network's descriptor. For events that
 * wake no one, such as a generalized request's end, each sleep is a fraction of the time already
 * waited: such a wait ends at most that fraction late. */
#include "idle.h"
#include "base/cpu_quota.h"
#include "lane.h"
#include "shm/doorbell.h"
#include "shm/shm.h"
#include "shm/workload.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

enum { YIELDS_PER_REVIEW = 8, SLEEP_FRACTION = 8, TIGHT_CALLS_BEFORE_SLEEP = 4 };
/* Tests that follow each other within this have nothing else between them. */
static const uint64_t TIGHT_LOOP_NS = 2 * MICROSECOND;

/* Waking takes tens of microseconds, which is under 1% of a wait that has lasted this long. */
static const uint64_t AWAKE_NS = 10 * MILLISECOND;
static const uint64_t AWAKE_IN_A_CROWD_NS = 300 * MICROSECOND;
static const uint64_t SHORTEST_SLEEP_NS = 200 * MICROSECOND, LONGEST_SLEEP_NS = 20 * MILLISECOND;
/* A yield this long gave a whole time slice to a thread that does not yield back. */
static const uint64_t SLOW_YIELD_NS = 500 * MICROSECOND;

atomic_bool core_is_crowded;

/* Until then we sleep where we would yield: a sleeper gets the core back as soon as it is woken. */
static _Atomic uint64_t no_yields_until_ns;

/* One thread sleeps on the descriptors, and any others on `woken`. */
static pthread_mutex_t sleep_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t woken = PTHREAD_COND_INITIALIZER;
static bool descriptors_watched;
static atomic_int sleepers;

void idle_init(void)
{
    /* Under a quota no other thread competes for the core, yet spinning spends everyone's time. */
    double cores = cpu_quota_cores();
    bool rationed = cores > 0 && cores < MPIR_Process.local_size;
    workload_resume(now_ns());
    no_yields_until_ns = rationed ? UINT64_MAX : 0;
    if (rationed)
        device_explain("a CPU quota of %.1f cores for %d ranks: waits sleep early", cores,
                       MPIR_Process.local_size);
}

static bool ranks_outnumber_cores(void)
{
    return MPIR_Process.local_size > shm_core_count();
}

/* A yield that passes the core on counts as an involuntary switch. */
static long switch_count(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

/* One yield that passes the core on shows a crowd, and a whole review without one shows its end.
 * Counting costs as much as yielding, so without a crowd only some yields are looked at. */
static void yield_and_review(void)
{
    static _Thread_local unsigned yields;
    static _Thread_local long switches;
    bool crowded = idle_is_crowded();
    bool reviews = yields++ % YIELDS_PER_REVIEW == 0;
    if (reviews && !crowded)
        switches = switch_count();
    sched_yield();
    if (!reviews)
        return;
    long before = switches;
    switches = switch_count();
    atomic_store_explicit(&core_is_crowded, switches != before, memory_order_relaxed);
}

/* A time slice that went to one of our own ranks was well spent. */
static bool was_lost(uint64_t took_ns, uint64_t now)
{
    static _Thread_local uint64_t worked_ns; /* at the last slow yield */
    if (took_ns <= SLOW_YIELD_NS)
        return false;
    if (!ranks_outnumber_cores())
        return true;
    uint64_t before = worked_ns;
    worked_ns = workload_total_ns(now);
    return worked_ns < before + took_ns / 2;
}

/* Slow yields may be a passing phase, such as start-up, so the first pause from yielding is short.
 */
static void yield_and_learn(uint64_t now)
{
    static _Thread_local unsigned slow_history; /* a bit for each recent yield */
    static _Thread_local uint64_t pause_ns;
    workload_pause(now);
    yield_and_review();
    uint64_t took_ns = now_ns() - now;
    workload_resume(now + took_ns);
    slow_history = slow_history << 1 | was_lost(took_ns, now + took_ns);
    if (slow_history == 0)
        pause_ns = 0;
    if (__builtin_popcount(slow_history & 0xff) >= 3 && slow_history & 1) {
        pause_ns = smaller(2 * larger(pause_ns, took_ns), SECOND);
        no_yields_until_ns = now + pause_ns;
        /* A partner on another core is worth spinning for, unless ranks share cores. */
        atomic_store_explicit(&core_is_crowded, ranks_outnumber_cores(), memory_order_relaxed);
    }
}

bool idle_pass_core(void)
{
    uint64_t now = now_ns();
    if (now < no_yields_until_ns)
        return false;
    yield_and_learn(now);
    return true;
}

static struct timespec as_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / SECOND), (long)(ns % SECOND)};
}

static bool sleep_on_descriptors(uint64_t timeout_ns)
{
    struct pollfd watched[] = {{doorbell_descriptor(), POLLIN, 0}, {-1, POLLIN, 0}};
    if (netmod) {
        lock_enter(&lanes[0].lock);
        bool quiet = netmod->prepare_sleep(&watched[1].fd);
        lock_leave(&lanes[0].lock);
        if (!quiet) {
            sched_yield();
            return false;
        }
        if (watched[1].fd < 0)
            timeout_ns = smaller(timeout_ns, MILLISECOND);
    }
    struct timespec timeout = as_timespec(timeout_ns);
    if (ppoll(watched, COUNT_OF(watched), &timeout, NULL) <= 0 || !watched[0].revents)
        return false;
    doorbell_answer();
    return true;
}

static bool sleep_for(uint64_t timeout_ns)
{
    bool was_woken;
    workload_pause(now_ns());
    pthread_mutex_lock(&sleep_mutex);
    sleepers++;
    if (descriptors_watched) {
        struct timespec deadline = as_timespec(now_ns() + timeout_ns);
        was_woken = pthread_cond_clockwait(&woken, &sleep_mutex, CLOCK_MONOTONIC, &deadline) == 0;
    } else {
        descriptors_watched = true;
        pthread_mutex_unlock(&sleep_mutex);
        was_woken = sleep_on_descriptors(timeout_ns);
        pthread_mutex_lock(&sleep_mutex);
        descriptors_watched = false;
        if (was_woken)
            pthread_cond_broadcast(&woken);
    }
    sleepers--;
    pthread_mutex_unlock(&sleep_mutex);
    workload_resume(now_ns());
    return was_woken;
}

static bool waits_for_room(void)
{
    bool congested = false;
    for (unsigned rest = active_lanes; rest; rest &= rest - 1) {
        struct lane *lane = &lanes[__builtin_ctz(rest)];
        lock_enter(&lane->lock);
        congested |= !list_is_empty(&lane->congested);
        lock_leave(&lane->lock);
    }
    return congested;
}

bool idle_rest(uint64_t now, uint64_t idle_ns)
{
    if (idle_ns < (idle_is_crowded() ? AWAKE_IN_A_CROWD_NS : AWAKE_NS) &&
        now >= no_yields_until_ns) {
        yield_and_learn(now);
        return false;
    }
    /* A new announcement must be followed by one more poll, so the caller goes round again. */
    if (shm_announce_sleep(waits_for_room()))
        return false;
    return sleep_for(clamp(idle_ns / SLEEP_FRACTION, SHORTEST_SLEEP_NS, LONGEST_SLEEP_NS));
}

/* A caller that computes between its tests must not be held up, so only a tight loop sleeps. */
void idle_yield(void)
{
    static _Thread_local uint64_t left_ns;
    static _Thread_local unsigned tight_calls;
    if (idle_pass_core())
        return;
    uint64_t tight_ns =
        TIGHT_LOOP_NS * (idle_is_crowded() ? TESTS_PER_YIELD_IN_A_CROWD : TESTS_PER_YIELD);
    tight_calls = now_ns() - left_ns < tight_ns ? tight_calls + 1 : 0;
    if (tight_calls >= TIGHT_CALLS_BEFORE_SLEEP && !shm_announce_sleep(waits_for_room()))
        sleep_for(SHORTEST_SLEEP_NS);
    left_ns = now_ns();
}

void idle_wake_threads(void)
{
    if (atomic_load_explicit(&sleepers, memory_order_relaxed) == 0)
        return;
    pthread_cond_broadcast(&woken);
    shm_wake_self();
}
