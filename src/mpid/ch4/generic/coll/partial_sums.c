/* The reductions that give each rank of a node a result of its own: scans and reduce-scatter. */
#include "algorithms.h"

enum { LARGEST_SUM_ASIDE = 64 * KIB };

/* Among the ranks from `first` on. Each round doubles the number of terms in a rank's sum. */
static void scan_from(struct collective *collective, int first, const char *sum, struct buffer out)
{
    int rank = collective->comm->rank;
    int ranks = collective->comm->local_size;
    char *spare = NULL;
    for (long distance = 1; distance < ranks - first; distance *= 2) {
        bool sends = rank + distance < ranks;
        if (sends)
            step_send(collective, (int)(rank + distance), part_of(sum, 0, out.size));
        if (rank - distance < first)
            continue;
        if (sends && sum == out.base) { /* which must not change until it has left */
            spare = spare ? spare : collective_scratch(collective, out.size);
            step_receive(collective, (int)(rank - distance), part_of(spare, 0, out.size));
            step_wait(collective);
            step_reduce(collective, out, spare, sum);
        } else {
            step_fold(collective, (int)(rank - distance), out, sum, false);
            step_wait(collective);
        }
        sum = out.base;
    }
    if (sum != out.base)
        step_copy(collective, out, part_of(sum, 0, out.size));
}

void scan_steps(struct collective *collective, const void *given)
{
    const struct whole_arguments *arguments = given;
    collective->kernel = arguments->kernel;
    scan_from(collective, 0, arguments->in, arguments->out);
}

/* Each rank passes its terms to the next, and all but the first then scan what they got. */
void exscan_steps(struct collective *collective, const void *given)
{
    const struct whole_arguments *arguments = given;
    int rank = collective->comm->rank;
    struct buffer terms = arguments->out;
    collective->kernel = arguments->kernel;
    if (rank + 1 < collective->comm->local_size)
        step_send(collective, rank + 1, part_of(arguments->in, 0, terms.size));
    if (rank == 0)
        return;
    if (arguments->in == terms.base)
        terms.base = collective_scratch(collective, terms.size);
    step_receive(collective, rank - 1, terms);
    step_wait(collective);
    scan_from(collective, 1, terms.base, arguments->out);
}

static size_t block_size(const struct whole_arguments *arguments, int rank)
{
    return arguments->counts ? (size_t)arguments->counts[rank] * arguments->element
                             : arguments->out.size;
}

/* Each rank reduces its own block, in an order that starts from itself. */
void reduce_scatter_steps(struct collective *collective, const void *given)
{
    const struct whole_arguments *arguments = given;
    const MPIR_Comm *comm = collective->comm;
    struct buffer out = arguments->out;
    struct buffer sum = out;
    size_t position = 0;
    collective->all_send = true;
    collective->kernel = arguments->kernel;
    for (int rank = 0; rank < comm->rank; rank++)
        position += block_size(arguments, rank);
    const char *partial = address_at(arguments->in, (ptrdiff_t)position);
    /* In place, the sum must not overwrite a block that is still to be sent. Our own is not, and
     * taking it spares a large allocation. */
    if (arguments->in == out.base && position > 0)
        sum.base = out.size > LARGEST_SUM_ASIDE && position >= out.size
                       ? out.base + position
                       : collective_scratch(collective, out.size);
    for (int distance = 1; distance < comm->local_size; distance++) {
        int next = rank_after(comm, distance);
        position = next == 0 ? 0 : position + block_size(arguments, next - 1);
        step_send(collective, next, part_of(arguments->in, position, block_size(arguments, next)));
    }
    for (int distance = 1; distance < comm->local_size; distance++) {
        step_fold(collective, rank_before(comm, distance), sum, partial, true);
        step_wait_for_latest(collective);
        partial = sum.base;
    }
    step_wait(collective);
    if (partial != out.base)
        step_copy(collective, out, part_of(partial, 0, out.size));
}
