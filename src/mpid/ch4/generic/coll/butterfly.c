/* Allreduce and barrier. In each stage, the members who differ only in that stage's digit form a
 * group. They either all exchange everything, or each takes one part to reduce, and in that case
 * the stages are then run backwards to gather the parts. */
#include "algorithms.h"

enum { LARGEST_UNSPLIT = 8 * KIB };

struct group {
    int radix, span;
    int first; /* member */
    int own;   /* our digit */
};

static struct group group_at(const struct team *team, int stage, int span)
{
    int radix = team->shape.radices[stage];
    int own = team->shape.stages == 1 ? team->me : team->me / span % radix;
    return (struct group){radix, span, team->me - own * span, own};
}

static int member_at(struct group group, int digit)
{
    return group.first + digit * group.span;
}

/* Each starts with the next one, so that no two go to the same member at once. */
static int digit_after(struct group group, int distance)
{
    int digit = group.own + distance;
    return digit < group.radix ? digit : digit - group.radix;
}

/* All members reduce in the order of the digits, and so get the same bits. */
static void exchange_whole(struct collective *collective, const struct team *team,
                           struct group group, const char *in, struct buffer out, char *slots)
{
    for (int distance = 1; distance < group.radix; distance++)
        step_send(collective, team_rank(team, member_at(group, digit_after(group, distance))),
                  part_of(in, 0, out.size));
    if (group.radix == 2 && team->on_node && in != out.base) {
        step_fold(collective, team_rank(team, member_at(group, !group.own)), out, in,
                  group.own == 0);
        step_wait(collective);
        return;
    }
    for (int distance = group.radix - 1; distance > 0; distance--) {
        int digit = digit_after(group, distance);
        step_receive(collective, team_rank(team, member_at(group, digit)),
                     part_of(slots, (size_t)digit * out.size, out.size));
    }
    step_wait(collective);
    const char *sum = group.own == 0 ? in : slots;
    for (int digit = 1; digit < group.radix && out.size > 0; digit++) {
        struct buffer next = digit + 1 < group.radix ? part_of(slots, 0, out.size) : out;
        step_reduce(collective, next, sum,
                    digit == group.own ? in : slots + (size_t)digit * out.size);
        sum = next.base;
    }
}

struct range {
    size_t position, size;
};

static struct range share_of(const struct collective *collective, struct range range,
                             struct group group, int digit)
{
    size_t elements = range.size / collective->element;
    size_t first = elements * (size_t)digit / (size_t)group.radix;
    size_t end = elements * (size_t)(digit + 1) / (size_t)group.radix;
    return (struct range){range.position + first * collective->element,
                          (end - first) * collective->element};
}

static struct buffer within(const char *bytes, struct range range)
{
    return part_of(bytes, range.position, range.size);
}

/* Reduces `range` over this stage and those above it. */
static void split(struct collective *collective, const struct team *team, int stage, int span,
                  const char *in, char *out, struct range range, char *spare)
{
    if (stage == team->shape.stages)
        return;
    struct group group = group_at(team, stage, span);
    struct range own = share_of(collective, range, group, group.own);
    for (int distance = 1; distance < group.radix; distance++) {
        int digit = digit_after(group, distance);
        step_send(collective, team_rank(team, member_at(group, digit)),
                  within(in, share_of(collective, range, group, digit)));
    }
    for (int distance = 1; distance < group.radix; distance++)
        absorb(collective, team, member_at(group, digit_after(group, group.radix - distance)),
               within(out, own), (distance == 1 ? in : out) + own.position, spare);
    step_wait(collective);
    split(collective, team, stage + 1, span * group.radix, out, out, own, spare);
    for (int distance = 1; distance < group.radix; distance++) {
        int digit = digit_after(group, distance);
        step_send(collective, team_rank(team, member_at(group, digit)), within(out, own));
    }
    for (int distance = group.radix - 1; distance > 0; distance--) {
        int digit = digit_after(group, distance);
        step_receive(collective, team_rank(team, member_at(group, digit)),
                     within(out, share_of(collective, range, group, digit)));
    }
    step_wait(collective);
}

static void reduce_in_core(struct collective *collective, const struct team *team, const char *in,
                           struct buffer out, char *spare)
{
    /* Between two neighbours, splitting would copy as much, unless sending and folding collide. */
    bool pair = team->shape.size == 2 && team->on_node && in != out.base;
    if (out.size > LARGEST_UNSPLIT && !pair) {
        split(collective, team, 0, 1, in, out.base, (struct range){0, out.size}, spare);
        return;
    }
    char *slots = pair ? NULL : collective_scratch(collective, LARGEST_RADIX * out.size);
    for (int stage = 0, span = 1; stage < team->shape.stages;
         span *= team->shape.radices[stage++]) {
        exchange_whole(collective, team, group_at(team, stage, span), in, out, slots);
        in = out.base;
    }
}

void butterfly_allreduce(struct collective *collective, const struct team *team, const char *in,
                         struct buffer out)
{
    int core = team->shape.core;
    if (team->me >= core) {
        step_send(collective, team_rank(team, team->me - core), part_of(in, 0, out.size));
        step_wait(collective);
        step_receive(collective, team_rank(team, team->me - core), out);
        step_wait(collective);
        return;
    }
    char *spare = team->on_node ? NULL : collective_scratch(collective, out.size);
    bool supports = team->me + core < team->shape.size;
    if (supports)
        absorb(collective, team, team->me + core, out, in, spare);
    if (core > 1)
        reduce_in_core(collective, team, supports ? out.base : in, out, spare);
    else if (in != out.base)
        step_copy(collective, out, part_of(in, 0, out.size));
    if (supports)
        step_send(collective, team_rank(team, team->me + core), out);
}
