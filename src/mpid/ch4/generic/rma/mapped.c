/* The mapped route: the origin loads and stores. */
#include "access.h"
#include "base/stream.h"
#include "ordinary.h"

enum { STAGE_SIZE = 8 * KIB };

/* Streaming wins where the destination is in no cache. Whoever reads it next pays for the margin.
 */
static const struct duel_rules streaming_against_ordinary = {
    .streak = 3, .pause = 256, .margin = 1.2F};

static void copy_large(struct duel *duel, char *to, const char *from, size_t size)
{
    struct duel_turn turn = duel_next(duel, &streaming_against_ordinary);
    uint64_t start = turn.timed ? now_ns() : 0;
    if (turn.rival) {
        stream_copy(to, from, size);
        stream_finish();
    } else {
        memcpy(to, from, size);
    }
    if (turn.timed)
        duel_report(duel, &streaming_against_ordinary, turn.rival, now_ns() - start, size);
}

static void update_mapped_run(struct access *access, struct run run, size_t position)
{
    char operand[STAGE_SIZE];
    char result[STAGE_SIZE];
    size_t size = run.size * run.count;
    if (access->operand.layout)
        buffer_read(&access->operand, position, operand, size);
    struct reach reach = {.control = access->target->control, .base = access->target->base};
    apply_run(
        &reach, access->action, run,
        access->operand.layout ? operand : address_at(access->operand.base, (ptrdiff_t)position),
        access->result.layout ? result : address_at(access->result.base, (ptrdiff_t)position));
    if (access->result.layout)
        buffer_write(&access->result, position, result, size);
}

void mapped_access(struct access *access)
{
    if (access->action.flags & ACTION_ATOMIC) {
        bool staged = access->operand.layout || access->result.layout;
        access_split(access, staged ? STAGE_SIZE : LARGEST_ORDINARY, update_mapped_run);
        return;
    }
    struct buffer there = {address_at(access->target->base, access->offset), access->size,
                           access->layout};
    bool puts = action_has_operand(access->action);
    const struct buffer *to = puts ? &there : &access->result;
    const struct buffer *from = puts ? &access->operand : &there;
    if (CAN_STREAM && access->size > LARGEST_ORDINARY && !to->layout && !from->layout)
        copy_large(&access->target->window->store_duels[puts], to->base, from->base, access->size);
    else
        buffer_copy(to, from, access->size);
}
