/* Random gathers, scatters, all-to-alls and neighbourhood collectives, in all three forms, put each
 * block where MPI says and touch nothing else. Every rank draws the same numbers.
 * usage: blocks_reach_their_places [ROUNDS] */
#include "check.h"
#include "forms.h"

enum pattern {
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLTOALL,
    NEIGHBOUR_GATHER,
    NEIGHBOUR_ALLTOALL,
    PATTERNS
};
enum sizing { ALIKE, SIZED, TYPED }; /* the plain call, its v form and its w form */
enum { MOST_BLOCKS = 80, UNTOUCHED = -7, NOBODY = MPI_PROC_NULL };

/* One rank's sending or receiving side. Each block is block `slot` of its `owner`'s input. */
struct side {
    int blocks;
    int owners[MOST_BLOCKS], slots[MOST_BLOCKS];
    int counts[MOST_BLOCKS], places[MOST_BLOCKS], byte_places[MOST_BLOCKS];
    MPI_Aint wide_places[MOST_BLOCKS];
    MPI_Datatype types[MOST_BLOCKS];
    int stride, room; /* a stride of 2 leaves gaps, through a derived type */
    int *values;
};

struct call {
    enum pattern pattern;
    enum sizing sizing;
    enum form form;
    MPI_Comm comm;
    int me, size, root, count, salt;
    bool in_place;
    struct side from, to;
    MPI_Request request;
};

static MPI_Datatype gapped;

static int value(const struct call *call, int owner, int slot, int index)
{
    return (call->salt + owner * 7919 + slot * 104729 + index * 31) % 1000003;
}

/* A third of the blocks that have sizes of their own are empty. */
static int block_count(const struct call *call, int owner, int slot)
{
    return call->sizing == ALIKE ? call->count
                                 : call->count * ((owner * 5 + slot + call->root) % 3);
}

static void add_block(struct side *side, int owner, int slot)
{
    CHECK(side->blocks < MOST_BLOCKS);
    side->owners[side->blocks] = owner;
    side->slots[side->blocks++] = slot;
}

static void list_blocks_among_all(struct call *call)
{
    bool is_root = call->me == call->root;
    bool is_personal = call->pattern == SCATTER || call->pattern == ALLTOALL;
    for (int other = 0; other < call->size; other++) {
        if (call->pattern == SCATTER ? is_root : is_personal || other == 0)
            add_block(&call->from, call->me, other);
        if (call->pattern == SCATTER ? other == call->root : is_root || call->pattern != GATHER)
            add_block(&call->to, other, is_personal ? call->me : 0);
    }
}

/* A grid with one periodic dimension and one that is not, or a graph with a doubled edge. */
static void list_blocks_among_neighbours(struct call *call, bool is_grid)
{
    int next = (call->me + 1) % call->size;
    int before = (call->me + call->size - 1) % call->size;
    int sources[4] = {before, call->me, before};
    if (is_grid) {
        int sides[2] = {0, 0};
        MPI_Dims_create(call->size, 2, sides);
        MPI_Cart_create(WORLD, 2, sides, (int[]){call->salt % 2, !(call->salt % 2)}, 0,
                        &call->comm);
        MPI_Cart_shift(call->comm, 0, 1, &sources[0], &sources[1]);
        MPI_Cart_shift(call->comm, 1, 1, &sources[2], &sources[3]);
    } else {
        int weights[] = {1, 1, 1};
        MPI_Dist_graph_create_adjacent(WORLD, 3, sources, weights, 3, (int[]){next, call->me, next},
                                       weights, MPI_INFO_NULL, 0, &call->comm);
    }
    bool is_personal = call->pattern == NEIGHBOUR_ALLTOALL;
    for (int i = 0; i < 3 + is_grid; i++) {
        if (is_personal || i == 0)
            add_block(&call->from, call->me, i);
        add_block(&call->to, sources[i], is_personal ? i ^ is_grid : 0);
    }
}

/* Blocks with sizes of their own lie in reverse order, with gaps between. */
static void lay_out(const struct call *call, struct side *side, bool has_gaps)
{
    bool scatters = call->sizing != ALIKE && side->blocks > 1;
    int end = 0;
    side->stride = has_gaps ? 2 : 1;
    side->types[0] = has_gaps ? gapped : MPI_INT;
    for (int turn = 0; turn < side->blocks; turn++) {
        int i = scatters ? side->blocks - 1 - turn : turn;
        side->counts[i] = block_count(call, abs(side->owners[i]), side->slots[i]);
        side->places[i] = end + scatters;
        side->wide_places[i] = side->byte_places[i] =
            side->places[i] * side->stride * (int)sizeof(int);
        side->types[i] = has_gaps ? gapped : MPI_INT;
        end = side->places[i] + side->counts[i];
    }
    side->room = (end + 1) * side->stride;
    side->values = allocate((size_t)side->room * sizeof(int));
}

/* With `only_own`, the blocks of other ranks are left untouched. */
static void paint(const struct call *call, const struct side *side, int *values, bool only_own)
{
    for (int i = 0; i < side->room; i++)
        values[i] = UNTOUCHED;
    for (int i = 0; i < side->blocks; i++)
        if (only_own ? side->owners[i] == call->me : side->owners[i] != NOBODY)
            for (long j = 0; j < side->counts[i]; j++)
                values[(side->places[i] + j) * side->stride] =
                    value(call, side->owners[i], side->slots[i], (int)j);
}

static void fill(struct call *call)
{
    call->salt += 2;
    paint(call, &call->from, call->from.values, true);
    paint(call, &call->to, call->to.values, true);
    for (int i = 0; !call->in_place && i < call->to.room; i++)
        call->to.values[i] = UNTOUCHED;
}

static void verify(const struct call *call, const struct side *side)
{
    int *expected = allocate((size_t)side->room * sizeof(int));
    paint(call, side, expected, false);
    CHECK(memcmp(expected, side->values, (size_t)side->room * sizeof(int)) == 0);
    free(expected);
}

#define ONE(side) (side)->counts[0], (side)->types[0]
#define EACH(side) (side)->counts, (side)->places, (side)->types[0]

static int issue_among_neighbours(struct call *call, const int *in, int *out)
{
    const struct side *from = &call->from;
    const struct side *to = &call->to;
    MPI_Comm comm = call->comm;
    if (call->pattern == NEIGHBOUR_GATHER && call->sizing == ALIKE)
        return IN_ITS_FORM(Neighbor_allgather, neighbor_allgather, in, ONE(from), out, ONE(to),
                           comm);
    if (call->pattern == NEIGHBOUR_GATHER)
        return IN_ITS_FORM(Neighbor_allgatherv, neighbor_allgatherv, in, ONE(from), out, EACH(to),
                           comm);
    if (call->sizing == ALIKE)
        return IN_ITS_FORM(Neighbor_alltoall, neighbor_alltoall, in, ONE(from), out, ONE(to), comm);
    if (call->sizing == SIZED)
        return IN_ITS_FORM(Neighbor_alltoallv, neighbor_alltoallv, in, EACH(from), out, EACH(to),
                           comm);
    return IN_ITS_FORM(Neighbor_alltoallw, neighbor_alltoallw, in, from->counts, from->wide_places,
                       from->types, out, to->counts, to->wide_places, to->types, comm);
}

static int issue_rooted(struct call *call, const void *in, void *out)
{
    const struct side *from = &call->from;
    const struct side *to = &call->to;
    MPI_Comm comm = call->comm;
    if (call->pattern == GATHER && call->sizing == ALIKE)
        return IN_ITS_FORM(Gather, gather, in, ONE(from), out, ONE(to), call->root, comm);
    if (call->pattern == GATHER)
        return IN_ITS_FORM(Gatherv, gatherv, in, ONE(from), out, EACH(to), call->root, comm);
    if (call->sizing == ALIKE)
        return IN_ITS_FORM(Scatter, scatter, in, ONE(from), out, ONE(to), call->root, comm);
    return IN_ITS_FORM(Scatterv, scatterv, in, EACH(from), out, ONE(to), call->root, comm);
}

static int issue(struct call *call)
{
    const struct side *from = &call->from;
    const struct side *to = &call->to;
    const void *in = call->in_place && call->pattern != SCATTER ? MPI_IN_PLACE : from->values;
    void *out = call->in_place && call->pattern == SCATTER ? MPI_IN_PLACE : to->values;
    MPI_Comm comm = call->comm;
    if (call->pattern >= NEIGHBOUR_GATHER)
        return issue_among_neighbours(call, in, out);
    if (call->pattern <= SCATTER)
        return issue_rooted(call, in, out);
    if (call->pattern == ALLGATHER)
        return IN_ITS_FORM(Allgatherv, allgatherv, in, ONE(from), out, EACH(to), comm);
    if (call->sizing != TYPED)
        return IN_ITS_FORM(Alltoallv, alltoallv, in, EACH(from), out, EACH(to), comm);
    return IN_ITS_FORM(Alltoallw, alltoallw, in, from->counts, from->byte_places, from->types, out,
                       to->counts, to->byte_places, to->types, comm);
}

static void draw(struct call *call, uint64_t *random)
{
    *call = (struct call){.me = rank, .size = ranks, .request = MPI_REQUEST_NULL};
    call->pattern = (enum pattern)random_below(random, PATTERNS);
    call->sizing = (enum sizing)random_below(random, 3);
    call->form = (enum form)random_below(random, FORMS);
    call->root = random_below(random, ranks);
    call->count = random_size(random, 17) / ranks;
    call->salt = random_below(random, 1000);
    call->in_place =
        random_below(random, 3) == 0 &&
        (call->pattern == ALLGATHER || (call->pattern <= SCATTER && rank == call->root));
    if (call->pattern >= NEIGHBOUR_GATHER) {
        list_blocks_among_neighbours(call, random_below(random, 3));
    } else {
        MPI_Comm_dup(WORLD, &call->comm);
        list_blocks_among_all(call);
    }
    lay_out(call, &call->from, random_below(random, 3) == 0);
    lay_out(call, &call->to, random_below(random, 3) == 0);
}

static void run(struct call *call)
{
    for (int start = 0; start < (call->form == PERSISTENT ? 2 : 1); start++) {
        fill(call);
        CHECK(start > 0 || issue(call) == MPI_SUCCESS);
        if (call->form == PERSISTENT)
            MPI_Start(&call->request);
        MPI_Wait(&call->request, NO_STATUS);
        verify(call, &call->from);
        verify(call, &call->to);
    }
    if (call->form == PERSISTENT)
        MPI_Request_free(&call->request);
    MPI_Comm_free(&call->comm);
    free(call->from.values);
    free(call->to.values);
}

/* MPI forbids it, but other libraries allow it and programs lean on that. */
static void check_roomy_receives(void)
{
    int counts[MOST_BLOCKS];
    int places[MOST_BLOCKS];
    int own[3] = {UNTOUCHED, UNTOUCHED, UNTOUCHED};
    for (int i = 0; i < ranks; i++) {
        counts[i] = i % 2;
        places[i] = i;
    }
    MPI_Scatterv(places, counts, places, MPI_INT, own, 3, MPI_INT, 0, WORLD);
    CHECK(own[0] == (rank % 2 ? rank : UNTOUCHED) && own[1] == UNTOUCHED);
}

/* Only rank 0 says so with a count of 0. */
static void check_empty_calls_keep_step(void)
{
    MPI_Datatype empty;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    int count = rank > 0;
    int in = 0;
    int out = 0;
    MPI_Request request;
    MPI_Bcast(&out, count, empty, 0, WORLD);
    MPI_Gather(&in, count, empty, &out, count, empty, 0, WORLD);
    MPI_Iscatter(&in, count, empty, &out, count, empty, 0, WORLD, &request);
    MPI_Wait(&request, NO_STATUS);
    MPI_Iallreduce(&(int){1}, &out, 1, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, NO_STATUS);
    MPI_Allreduce(&out, &in, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQUAL(in, ranks * ranks);
    MPI_Type_free(&empty);
}

int main(int argc, char **argv)
{
    begin();
    uint64_t random = test_seed();
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &gapped);
    MPI_Type_commit(&gapped);
    for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 150; round > 0; round--) {
        static struct call call;
        draw(&call, &random);
        run(&call);
    }
    check_roomy_receives();
    if (ranks <= 4) /* with more, the host may run some of them, and it has the same fault */
        check_empty_calls_keep_step();
    MPI_Type_free(&gapped);
    return end();
}
