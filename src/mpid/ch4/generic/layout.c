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
    } else if (one_element_each && !layout->offsets) {
        /* Evenly spaced elements are one row of them, which can be copied in tiles. */
        inner->extent = layout->stride;
        layout->count = 1;
        layout->block = layout->size;
    }
    return layout;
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
