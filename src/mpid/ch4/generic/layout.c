/* Turns the host's description of a datatype into a layout. */
#include "layout.h"

#include "dataloop_internal.h"

static void layout_free(struct layout *layout)
{
    while (layout) {
        struct layout *inner = layout->inner;
        free(layout->positions);
        free(layout);
        layout = inner;
    }
}

static bool describe_blocks(struct layout *layout, const MPII_Dataloop *loop)
{
    size_t count = (size_t)loop->loop_params.count;
    size_t element = (size_t)loop->el_size;
    layout->count = count;
    switch (loop->kind & MPII_DATALOOP_KIND_MASK) {
    case MPII_DATALOOP_KIND_CONTIG:
        layout->count = 1;
        layout->block = count * element;
        break;
    case MPII_DATALOOP_KIND_VECTOR:
        layout->stride = loop->loop_params.v_t.stride;
        layout->block = (size_t)loop->loop_params.v_t.blocksize * element;
        break;
    case MPII_DATALOOP_KIND_BLOCKINDEXED:
        layout->offsets = loop->loop_params.bi_t.offset_array;
        layout->block = (size_t)loop->loop_params.bi_t.blocksize * element;
        break;
    default: /* indexed; the host has rewritten every struct as one of these four */
        layout->offsets = loop->loop_params.i_t.offset_array;
        layout->positions = calloc(count + 1, sizeof *layout->positions);
        if (!layout->positions)
            return false;
        for (size_t i = 0; i < count; i++)
            layout->positions[i + 1] =
                layout->positions[i] + (size_t)loop->loop_params.i_t.blocksize_array[i] * element;
    }
    layout->size = block_position(layout, layout->count);
    return true;
}

/* Evenly spaced blocks of one element each are one row of elements, which can be copied in tiles.
 */
static struct layout *as_one_row(struct layout *layout)
{
    if (layout->inner && !layout->offsets && layout->block == layout->inner->size) {
        layout->inner->extent = layout->stride;
        layout->count = 1;
        layout->block = layout->size;
    }
    return layout;
}

/* Among every `step`-th of `count` offsets: the length of the evenly spaced rows that they all
 * form, or 0 if they form none. */
static size_t row_length(const MPI_Aint *offsets, size_t count, size_t step)
{
    MPI_Aint stride = offsets[step] - offsets[0];
    size_t span = 2 * step;
    while (span < count && offsets[span] - offsets[span - step] == stride)
        span += step;
    for (size_t i = span; i < count; i += step)
        if (i % span != 0 && offsets[i] - offsets[i - step] != stride)
            return 0;
    return count % span == 0 ? span / step : 0;
}

static bool has_equal_blocks(const struct layout *layout)
{
    for (size_t i = 1; layout->positions && i <= layout->count; i++)
        if (layout->positions[i] != i * layout->positions[1])
            return false;
    return true;
}

/* The host turns a subarray into a list of its pieces. If a list is really rows, or rows of rows,
 * this returns it as that, which is several times quicker to walk. Otherwise it returns NULL. */
static struct layout *as_rows(const struct layout *list)
{
    if (!list->offsets || list->inner || list->count < 2 || !has_equal_blocks(list))
        return NULL;
    struct layout *rows = NULL;
    size_t size = block_position(list, 1);
    for (size_t step = 1, length; step < list->count; step *= length, size *= length) {
        length = row_length(list->offsets, list->count, step);
        struct layout *outer = length ? malloc(sizeof *outer) : NULL;
        if (!outer) {
            layout_free(rows);
            return NULL;
        }
        MPI_Aint stride = list->offsets[step] - list->offsets[0];
        *outer = (struct layout){size * length, .count = length, .stride = stride, .block = size};
        outer->inner = rows;
        rows = as_one_row(outer);
    }
    rows->extent = list->extent;
    rows->first = list->offsets[0];
    return rows;
}

/* `loop` is NULL for a basic element of `size` bytes. */
static struct layout *build(const MPII_Dataloop *loop, size_t size, MPI_Aint extent)
{
    struct layout *layout = malloc(sizeof *layout);
    if (!layout)
        return NULL;
    *layout = (struct layout){.size = size, .extent = extent, .count = 1, .block = size};
    if (!loop)
        return layout;

    bool basic = loop->kind & MPII_DATALOOP_FINAL_MASK;
    struct layout *inner =
        build(basic ? NULL : loop->loop_params.cm_t.dataloop, loop->el_size, loop->el_extent);
    layout->inner = inner;
    if (!inner || !describe_blocks(layout, loop)) {
        layout_free(layout);
        return NULL;
    }
    bool one_element_each = !layout->positions && layout->block == inner->size;
    if (is_one_piece(inner) && block_offset(inner, 0) == 0 &&
        (one_element_each || inner->extent == (MPI_Aint)inner->size)) {
        layout_free(inner);
        layout->inner = NULL;
    }
    struct layout *rows = as_rows(layout);
    if (!rows)
        return as_one_row(layout);
    layout_free(layout);
    return rows;
}

const struct layout *layout_of(MPIR_Datatype *type)
{
    /* Acquire and release: threads may race to build it, and all then use the winner's. */
    _Atomic(struct layout *) *cache = (_Atomic(struct layout *) *)&type->dev;
    struct layout *known = atomic_load_explicit(cache, memory_order_acquire);
    if (known)
        return known;
    struct layout *built = build(type->typerep.handle, (size_t)type->size, type->extent);
    if (!built)
        return NULL;
    built->type = type;
    if (atomic_compare_exchange_strong(cache, &known, built))
        return built;
    layout_free(built);
    return known;
}

/* The host's datatype objects start out zeroed and are reused, so `dev` is NULL in each new one. */
int MPID_Type_free_hook(MPIR_Datatype *type)
{
    layout_free(type->dev);
    type->dev = NULL;
    return MPI_SUCCESS;
}
