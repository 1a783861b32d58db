/* Chooses between a usual method and a rival by timing both from time to time.
 *
 * Which way of copying is faster depends on whether two ranks share a cache, and a virtual machine
 * changes that within seconds without saying so. A duel runs each method a few times in a row,
 * and compares their best: the first runs pay for the cache state that the other left, and any
 * may be interrupted. */
#ifndef METHANE_DUEL_H
#define METHANE_DUEL_H

#include "basics.h"

/* All zero is a duel that starts with the usual method and soon holds its first trial. */
struct duel {
    uint32_t turn;      /* runs since the last verdict */
    uint8_t calm;       /* verdicts in a row that confirmed the holder; they space the trials out */
    bool rival_holds;   /* the rival is the method in use between trials */
    bool doubted;       /* the last verdict went against the holder */
    uint8_t challenges; /* reported in this trial */
    float speeds[2];    /* the best of this trial in bytes a nanosecond, the rival's second */
};

struct duel_rules {
    uint32_t streak; /* runs of the challenger in a trial */
    uint32_t pause;  /* runs between trials, doubled up to three times while all is calm */
    float margin;    /* the rival wins if this many times its cost is below the usual method's */
};

struct duel_turn {
    bool rival; /* use the rival method */
    bool timed; /* report the time with duel_report() */
};

static inline uint32_t duel_trial_start(const struct duel *duel, const struct duel_rules *rules)
{
    return duel->calm ? rules->pause << (duel->calm - 1) : rules->streak;
}

/* The holder's last streak before a trial is timed, and the challenger's. */
static inline struct duel_turn duel_next(struct duel *duel, const struct duel_rules *rules)
{
    uint32_t start = duel_trial_start(duel, rules);
    uint32_t turn = ++duel->turn;
    bool challenged = turn > start;
    if (turn >= start + rules->streak)
        duel->turn = 0;
    return (struct duel_turn){.rival = duel->rival_holds != challenged,
                              .timed = turn + rules->streak > start};
}

/* For a run that cannot be reported. Gives up any trial, and pauses before the next. */
static inline void duel_postpone(struct duel *duel)
{
    *duel = (struct duel){.calm = (uint8_t)larger(duel->calm, 1), .rival_holds = duel->rival_holds};
}

/* It takes two verdicts in a row to change the holder, since one may be an interrupt's doing. */
static inline void duel_report(struct duel *duel, const struct duel_rules *rules, bool rival,
                               uint64_t elapsed_ns, size_t size)
{
    float speed = (float)size / (float)(elapsed_ns + 1);
    if (speed > duel->speeds[rival])
        duel->speeds[rival] = speed;
    if (rival == duel->rival_holds || ++duel->challenges < rules->streak)
        return;
    bool confirmed =
        (duel->speeds[true] > rules->margin * duel->speeds[false]) == duel->rival_holds;
    duel->speeds[false] = duel->speeds[true] = 0;
    duel->challenges = 0;
    if (!confirmed && duel->doubted)
        duel->rival_holds = !duel->rival_holds;
    duel->doubted = !confirmed && !duel->doubted;
    duel->calm = confirmed ? (uint8_t)smaller(duel->calm + 1U, 4) : !duel->doubted;
}

#endif
