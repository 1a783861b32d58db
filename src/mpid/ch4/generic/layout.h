/* Where the bytes of a non-contiguous datatype lie, in a form that is quick to walk from any point.
 *
 * A "position" counts bytes in the packed stream of a buffer's elements. An "offset" is a distance
 * in memory from the buffer's address. */
#ifndef METHANE_LAYOUT_H
#define METHANE_LAYOUT_H

#include "device.h"

/* One element: `count` blocks, each either contiguous or a row of `inner` elements. */
struct layout {
    size_t size;
    MPI_Aint extent;
    size_t count;
    MPI_Aint first, stride;  /* block i is at offset first + i * stride ... */
    const MPI_Aint *offsets; /* ... unless this is set; the datatype owns it */
    size_t block;            /* block i is at position i * block ... */
    size_t *positions;       /* ... unless this is set; count + 1 entries */
    struct layout *inner;
    MPIR_Datatype *type; /* in the outermost layout, its owner */
};

static inline MPI_Aint block_offset(const struct layout *layout, size_t index)
{
    return layout->offsets ? layout->offsets[index]
                           : layout->first + (MPI_Aint)index * layout->stride;
}

static inline size_t block_position(const struct layout *layout, size_t index)
{
    return layout->positions ? layout->positions[index] : index * layout->block;
}

static inline bool is_one_piece(const struct layout *layout)
{
    return layout->count == 1 && !layout->inner;
}

/* `count` contiguous pieces of `size` bytes, `stride` apart, consecutive in the stream. */
struct run {
    MPI_Aint offset, stride;
    size_t size, count;
};

typedef void run_visitor(void *context, struct run run);

/* The layout of a committed type of non-zero size, made on first use. NULL when out of memory. */
const struct layout *layout_of(MPIR_Datatype *type);

/* walk.c. Each handles the `size` bytes from `position`, in any number of elements at `base`. */
void layout_pack(const struct layout *layout, const char *base, size_t position, void *packed,
                 size_t size);
void layout_unpack(const struct layout *layout, char *base, size_t position, const void *packed,
                   size_t size);
void layout_visit(const struct layout *layout, size_t position, size_t size, run_visitor *visitor,
                  void *context);

void copy_strided(char *to, MPI_Aint to_step, const char *from, MPI_Aint from_step, size_t size,
                  size_t count);

/* These two copy a run at `base` to or from consecutive bytes. */

static ALWAYS_INLINE void run_pack(struct run run, const char *base, char *packed)
{
    const char *from = address_at(base, run.offset);
    if (run.count == 1)
        copy_bytes(packed, from, run.size);
    else
        copy_strided(packed, (MPI_Aint)run.size, from, run.stride, run.size, run.count);
}

static ALWAYS_INLINE void run_unpack(struct run run, char *base, const char *packed)
{
    char *to = address_at(base, run.offset);
    if (run.count == 1)
        copy_bytes(to, packed, run.size);
    else
        copy_strided(to, run.stride, packed, (MPI_Aint)run.size, run.size, run.count);
}

#endif
