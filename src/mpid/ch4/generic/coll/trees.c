/* Broadcast and reduce: in one piece down or up a wide tree, or if large, in a pipeline of segments
 * along a narrow one, so that no rank copies the data more than three times. */
#include "algorithms.h"

enum { LARGEST_UNPIPELINED = 32 * KIB, SEGMENT = 256 * KIB };

/* Returns the size of the segments. */
static size_t choose_tree(const struct team *team, size_t size, int root, struct branch *branch)
{
    bool wide = size <= LARGEST_UNPIPELINED || team->shape.size == 2;
    (wide ? shape_wide_tree : shape_narrow_tree)(&team->shape, team->me, root, branch);
    return wide ? size : smaller(size, SEGMENT);
}

static void pass_down(struct collective *collective, const struct team *team,
                      const struct branch *branch, struct buffer data)
{
    if (branch->parent >= 0) {
        step_receive(collective, team_rank(team, branch->parent), data);
        step_wait(collective);
    }
    for (int i = branch->child_count - 1; i >= 0; i--)
        step_send(collective, team_rank(team, branch->children[i]), data);
}

struct buffer packed_for_broadcast(struct collective *collective, struct buffer data, bool is_root)
{
    if (!data.layout)
        return data;
    struct buffer packed = buffer_of_bytes(collective_scratch(collective, data.size), data.size);
    if (is_root)
        step_copy(collective, packed, data);
    return packed;
}

void tree_broadcast(struct collective *collective, const struct team *team, struct buffer data,
                    int root)
{
    struct branch branch;
    size_t segment = choose_tree(team, data.size, root, &branch);
    if (segment == data.size) {
        pass_down(collective, team, &branch, data);
        return;
    }
    struct buffer packed = packed_for_broadcast(collective, data, team->me == root);
    for (size_t position = 0; position < data.size; position += segment)
        pass_down(collective, team, &branch,
                  part_of(packed.base, position, smaller(segment, data.size - position)));
    if (data.layout && team->me != root)
        step_copy(collective, data, packed);
}

void absorb(struct collective *collective, const struct team *team, int member, struct buffer to,
            const char *own, char *spare)
{
    if (team->on_node && to.size > 0)
        step_fold(collective, team_rank(team, member), to, own, true);
    else
        step_receive(collective, team_rank(team, member), buffer_of_bytes(spare, to.size));
    step_wait_for_latest(collective);
    if (!team->on_node && to.size > 0)
        step_reduce(collective, to, own, spare);
}

void tree_reduce(struct collective *collective, const struct team *team, const char *in,
                 struct buffer out, int root)
{
    struct branch branch;
    size_t segment = choose_tree(team, out.size, root, &branch);
    /* A segment's sum is sent while the next is made; the wait after it frees the one before. */
    size_t sums = branch.child_count && team->me != root ? 1 + (segment < out.size) : 0;
    char *scratch = branch.child_count
                        ? collective_scratch(collective, (sums + !team->on_node) * segment)
                        : NULL;
    size_t position = 0;
    do {
        size_t size = smaller(segment, out.size - position);
        struct buffer sum =
            sums ? part_of(scratch, position / larger(segment, 1) % sums * segment, size)
                 : part_of(out.base, position, size);
        struct buffer partial = part_of(in, position, size);
        for (int i = 0; i < branch.child_count; i++) {
            absorb(collective, team, branch.children[i], sum, partial.base,
                   scratch + sums * segment);
            partial = sum;
        }
        if (branch.child_count > 0)
            step_wait(collective);
        if (branch.parent >= 0)
            step_send(collective, team_rank(team, branch.parent), partial);
        else if (partial.base != sum.base)
            step_copy(collective, sum, partial);
        position += segment;
    } while (position < out.size);
    step_wait(collective);
}
