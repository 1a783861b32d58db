/* The short paths of one-sided calls: one predefined type on all sides, and a mapped target. */
#ifndef METHANE_RMA_ORDINARY_H
#define METHANE_RMA_ORDINARY_H

#include "apply.h"
#include "idle.h"

/* A larger update takes the lock more than once, and a larger put or get may be streamed. */
enum { LARGEST_ORDINARY = 128 * KIB };

static const struct action PUT = {OP_INDEX(MPI_REPLACE), 0, 0};
static const struct action GET = {OP_INDEX(MPI_NO_OP), ACTION_FETCH, 0};

static inline struct action update(MPI_Op op, MPI_Datatype basic, unsigned flags)
{
    flags |= ACTION_ATOMIC | (HANDLE_IS_BUILTIN(basic) ? 0 : ACTION_PAIR);
    return (struct action){OP_INDEX(op), (uint8_t)flags, (uint16_t)basic};
}

static ALWAYS_INLINE bool is_plain(MPI_Op op, MPI_Datatype type)
{
    return op == MPI_REPLACE || op == MPI_NO_OP || reduce_kernel_for(op, type);
}

/* Needs the lane's lock. Returns false if anything is out of the ordinary, errors included. */
static ALWAYS_INLINE bool operate_if_ordinary(struct window *window, struct action action, int rank,
                                              MPI_Aint displacement, const void *operand,
                                              void *result, MPI_Aint count, MPI_Datatype type)
{
    if ((unsigned)rank >= window->ranks || !HANDLE_IS_BUILTIN(type))
        return false;
    size_t size = (size_t)count * MPIR_Datatype_get_basic_size(type);
    struct target *target = window->targets[rank];
    size_t offset = 0;
    if (!target || !target->is_mapped || (!target->is_open && window->epoch != EPOCH_FENCE) ||
        __builtin_mul_overflow(displacement, target->card.unit, &offset) ||
        offset > (size_t)target->card.size || size > (size_t)target->card.size - offset)
        return false;
    bool atomic = action.flags & ACTION_ATOMIC;
    if (size > LARGEST_ORDINARY || (atomic && window->natively & NATIVE_ATOMICS))
        return false;
    if (atomic)
        control_begin_update(target->control);
    apply_in_place(action, address_at(target->base, (ptrdiff_t)offset), operand, result, size);
    if (atomic)
        control_end_update(target->control);
    return true;
}

/* Programs loop on a flush to wait for other ranks, so it must serve them. Where no rank needs
 * another's help on this window, that is done only now and then. */
static ALWAYS_INLINE bool flush_must_poll(const struct window *window)
{
    enum { FLUSHES_PER_POLL = 64 };
    return !window->all_mapped || window->flushes % FLUSHES_PER_POLL == 0 || idle_is_crowded();
}

#endif
