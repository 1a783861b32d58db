/* Walks a layout from any position, to pack, unpack or visit its pieces. */
#include "layout.h"

/* Small elements have too few bytes to pay for walking each. So they are copied in tiles: the
 * first piece of all of a tile's elements, then the second, and so on. */
enum { LARGEST_TILED = 512, LEAST_TILE = 4, LARGEST_TILE = 32 };

/* The block that holds a position within an element. */
static size_t block_at(const struct layout *layout, size_t position)
{
    if (!layout->positions)
        return position / layout->block;
    size_t low = 0;
    size_t high = layout->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(layout->positions[middle] <= position ? &low : &high) = middle;
    }
    return low;
}

/* A stretch of the stream of a row of elements that starts at offset `origin`. */
struct stretch {
    MPI_Aint origin;
    size_t position, size;
};

/* Visits a stretch of equal pieces: a partial one, whole ones as one run, and a partial one. */
static ALWAYS_INLINE void walk_pieces(struct stretch stretch, size_t piece, MPI_Aint stride,
                                      run_visitor *visit, void *context)
{
    MPI_Aint offset = stretch.origin + (MPI_Aint)(stretch.position / piece) * stride;
    size_t skipped = stretch.position % piece;
    if (skipped) {
        size_t head = smaller(piece - skipped, stretch.size);
        visit(context, (struct run){offset + (MPI_Aint)skipped, 0, head, 1});
        offset += stride;
        stretch.size -= head;
    }
    size_t whole = stretch.size / piece;
    if (whole)
        visit(context, (struct run){offset, stride, piece, whole});
    if (stretch.size % piece)
        visit(context, (struct run){offset + (MPI_Aint)whole * stride, 0, stretch.size % piece, 1});
}

typedef void walker(const struct layout *layout, struct stretch stretch, void *context);
typedef void tile_copier(void *context, const struct layout *layout, MPI_Aint origin, size_t count);

/* Inlined into each walker, so that its visitor is inlined too. `self` is that walker. Without
 * `tiler`, pieces are visited in the order of the stream. */
static ALWAYS_INLINE void walk(const struct layout *layout, struct stretch stretch, void *context,
                               run_visitor *visit, tile_copier *tiler, walker *self)
{
    if (is_one_piece(layout)) {
        stretch.origin += block_offset(layout, 0);
        walk_pieces(stretch, layout->size, layout->extent, visit, context);
        return;
    }
    MPI_Aint origin = stretch.origin + (MPI_Aint)(stretch.position / layout->size) * layout->extent;
    size_t at = stretch.position % layout->size;
    for (size_t left = stretch.size; left > 0; origin += layout->extent, at = 0) {
        if (tiler && at == 0 && layout->size <= LARGEST_TILED &&
            left >= LEAST_TILE * layout->size) {
            size_t count = smaller(left / layout->size, LARGEST_TILE);
            tiler(context, layout, origin, count);
            origin += (MPI_Aint)(count - 1) * layout->extent;
            left -= count * layout->size;
            continue;
        }
        size_t end = smaller(layout->size, at + left);
        left -= end - at;
        if (!layout->inner && !layout->offsets) {
            walk_pieces((struct stretch){origin + layout->first, at, end - at}, layout->block,
                        layout->stride, visit, context);
            continue;
        }
        for (size_t index = at ? block_at(layout, at) : 0; at < end; index++) {
            MPI_Aint offset = origin + block_offset(layout, index);
            size_t skipped = at - block_position(layout, index);
            size_t size = smaller(block_position(layout, index + 1), end) - at;
            if (layout->inner)
                self(layout->inner, (struct stretch){offset, skipped, size}, context);
            else if (size)
                visit(context, (struct run){offset + (MPI_Aint)skipped, 0, size, 1});
            at += size;
        }
    }
}

/* Each piece is its first and its last `half` bytes, which may overlap or be the same. */
static ALWAYS_INLINE void copy_pieces(char *to, MPI_Aint to_step, const char *from,
                                      MPI_Aint from_step, size_t size, size_t count, size_t half)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++, to += to_step, from += from_step) {
        memcpy(to, from, half);
        if (size != half)
            memcpy(to + size - half, from + size - half, half);
    }
}

/* Constant sizes turn each short piece into a few loads and stores. */
void copy_strided(char *to, MPI_Aint to_step, const char *from, MPI_Aint from_step, size_t size,
                  size_t count)
{
    if (size == 8)
        copy_pieces(to, to_step, from, from_step, 8, count, 8);
    else if (size == 4)
        copy_pieces(to, to_step, from, from_step, 4, count, 4);
    else if (size > 8 && size <= 16)
        copy_pieces(to, to_step, from, from_step, size, count, 8);
    else if (size > 16 && size <= 32)
        copy_pieces(to, to_step, from, from_step, size, count, 16);
    else if (size > 32 && size <= 64)
        copy_pieces(to, to_step, from, from_step, size, count, 32);
    else
        for (size_t i = 0; i < count; i++, to += to_step, from += from_step)
            copy_bytes(to, from, size);
}

struct cursor {
    char *base, *packed;
};

static ALWAYS_INLINE void pack_next(void *context, struct run run)
{
    struct cursor *cursor = context;
    run_pack(run, cursor->base, cursor->packed);
    cursor->packed += run.size * run.count;
}

static ALWAYS_INLINE void unpack_next(void *context, struct run run)
{
    struct cursor *cursor = context;
    run_unpack(run, cursor->base, cursor->packed);
    cursor->packed += run.size * run.count;
}

/* `count` elements, whose pieces are at the same place in each. */
struct tile {
    MPI_Aint extent, size;
    size_t count;
    bool packs;
};

static void copy_tile(const struct tile *tile, const struct layout *layout, char *memory,
                      char *packed)
{
    for (size_t index = 0; index < layout->count; index++) {
        char *block = address_at(memory, block_offset(layout, index));
        size_t at = block_position(layout, index);
        size_t end = block_position(layout, index + 1);
        for (; layout->inner && at < end; at += layout->inner->size, block += layout->inner->extent)
            copy_tile(tile, layout->inner, block, packed + at);
        if (at < end && tile->packs)
            copy_strided(packed + at, tile->size, block, tile->extent, end - at, tile->count);
        else if (at < end)
            copy_strided(block, tile->extent, packed + at, tile->size, end - at, tile->count);
    }
}

static ALWAYS_INLINE void copy_next_tile(struct cursor *cursor, const struct layout *layout,
                                         MPI_Aint origin, size_t count, bool packs)
{
    struct tile tile = {layout->extent, (MPI_Aint)layout->size, count, packs};
    copy_tile(&tile, layout, address_at(cursor->base, origin), cursor->packed);
    cursor->packed += count * layout->size;
}

static void pack_tile(void *context, const struct layout *layout, MPI_Aint origin, size_t count)
{
    copy_next_tile(context, layout, origin, count, true);
}

static void unpack_tile(void *context, const struct layout *layout, MPI_Aint origin, size_t count)
{
    copy_next_tile(context, layout, origin, count, false);
}

struct guest {
    run_visitor *visitor;
    void *context;
};

static ALWAYS_INLINE void visit_next(void *context, struct run run)
{
    struct guest *guest = context;
    guest->visitor(guest->context, run);
}

static void walk_packing(const struct layout *layout, struct stretch stretch, void *context)
{
    walk(layout, stretch, context, pack_next, pack_tile, walk_packing);
}

static void walk_unpacking(const struct layout *layout, struct stretch stretch, void *context)
{
    walk(layout, stretch, context, unpack_next, unpack_tile, walk_unpacking);
}

static void walk_visiting(const struct layout *layout, struct stretch stretch, void *context)
{
    walk(layout, stretch, context, visit_next, NULL, walk_visiting);
}

void layout_pack(const struct layout *layout, const char *base, size_t position, void *packed,
                 size_t size)
{
    walk_packing(layout, (struct stretch){0, position, size},
                 &(struct cursor){(char *)base, packed});
}

void layout_unpack(const struct layout *layout, char *base, size_t position, const void *packed,
                   size_t size)
{
    walk_unpacking(layout, (struct stretch){0, position, size},
                   &(struct cursor){base, (char *)packed});
}

void layout_visit(const struct layout *layout, size_t position, size_t size, run_visitor *visitor,
                  void *context)
{
    walk_visiting(layout, (struct stretch){0, position, size}, &(struct guest){visitor, context});
}
