/* The mapped route: the origin loads and stores. */
#include "access.h"
#include "base/stream.h"
#include "ordinary.h"

enum { STAGE_SIZE = 8 * KIB };

/* What matters is how much is moved between two synchronisations. */
static void copy_large(struct window *window, char *to, const char *from, size_t size)
{
    if (window->copied_at != window->flushes)
        window->copied = 0;
    window->copied_at = window->flushes;
    window->copied += size;
    if (stream_suits(window->copied)) {
        stream_copy(to, from, size);
        stream_finish();
    } else {
        copy_bytes(to, from, size);
    }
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
    if (access->size > LARGEST_ORDINARY && !to->layout && !from->layout)
        copy_large(access->target->window, to->base, from->base, access->size);
    else
        buffer_copy(to, from, access->size);
}
