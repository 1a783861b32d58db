/* A duel follows whichever method is faster, ignores a single outlier, and seldom runs the loser.
 */
#include "base/duel.h"
#include "../random.h"

static const struct duel_rules rules = {.streak = 3, .pause = 32, .margin = 1.3F};

/* Returns how many of the runs used the rival. */
static int run(struct duel *duel, int runs, uint64_t usual_ns, uint64_t rival_ns)
{
    int rival_runs = 0;
    while (runs-- > 0) {
        struct duel_turn turn = duel_next(duel, &rules);
        rival_runs += turn.rival;
        if (turn.timed)
            duel_report(duel, &rules, turn.rival, turn.rival ? rival_ns : usual_ns, 1000);
    }
    return rival_runs;
}

int main(void)
{
    struct duel duel = {0};
    CHECK(run(&duel, 10000, 100, 90) < 200); /* within the margin */
    run(&duel, 300, 100, 50);
    CHECK(run(&duel, 10000, 100, 50) > 9800);
    while (!duel.doubted)
        run(&duel, 1, 100, 5000);
    CHECK(run(&duel, 1000, 100, 50) > 950);
    run(&duel, 300, 50, 100);
    CHECK(run(&duel, 10000, 50, 100) < 200);

    /* Runs that cannot be timed are given to the holder. */
    duel = (struct duel){0};
    for (int runs = 0; runs < 100; runs++, duel_postpone(&duel))
        CHECK(!duel_next(&duel, &rules).rival);
    return 0;
}
