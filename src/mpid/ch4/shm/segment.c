/* Creates, shares and maps segments. */
#include "segment.h"
#include "doorbell.h"
#include "lane.h"
#include "ring.h"
#include "settings.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { SEGMENT_VERSION = 3, IDLE_VIEWS_KEPT = 32, RECHECK_MS = 20 };

struct view {
    struct list node;
    uint64_t block;
    size_t size, users;
    char *address;
};

struct segment *own_segment;
struct mailbox *own_mailbox;

static size_t whole_pages(size_t size)
{
    return round_up(size, (size_t)getpagesize());
}

void *segment_ring(const struct segment *segment, int local_rank, int index)
{
    const struct segment_header *header = segment->header;
    size_t ring = (size_t)local_rank * (LANES + header->rings) + (size_t)index;
    return (char *)header + header->rings_offset + ring * ring_footprint(header->ring_capacity);
}

/* Passing the limit on file size would raise a signal, so it is checked first. */
static bool file_may_reach(uint64_t end)
{
    struct rlimit limit;
    errno = EFBIG;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || end <= limit.rlim_cur;
}

bool segment_reserve_block(const struct segment *segment, uint64_t offset, size_t size)
{
    /* In steps, since a signal undoes the whole call that it interrupts. */
    for (size_t done = 0; done < size;) {
        size_t step = smaller(size - done, MIB);
        if (fallocate(segment->file, 0, (off_t)(offset + done), (off_t)step) == 0)
            done += step;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool segment_reserve(const struct segment *segment, const void *memory, size_t size)
{
    uint64_t offset = (uint64_t)((const char *)memory - (const char *)segment->header);
    return segment_reserve_block(segment, offset, size);
}

int segment_shortage(size_t size)
{
    return device_error(MPI_ERR_NO_MEM,
                        "rank %d on %s could not get %zu KiB of shared memory: %s. Raise the "
                        "limits on memory, file size and open files (ulimit -v, -f, -n), or lower "
                        "MPIR_CVAR_CH4_SHM_RING_SIZE.",
                        MPIR_Process.rank, host_name(), (size + KIB - 1) / KIB, strerror(errno));
}

/* Takes over `file`, whose header is written. */
static int map_fixed_part(int file, struct segment **mapped)
{
    struct segment_header header;
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        header.version != SEGMENT_VERSION) {
        close(file);
        return device_error(MPI_ERR_OTHER,
                            "a process on %s uses another version of Methane. Use one for all.",
                            host_name());
    }
    struct segment *segment = malloc(sizeof *segment);
    void *memory = segment
                       ? mmap(NULL, header.fixed_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED) {
        int error = segment_shortage(header.fixed_size);
        free(segment);
        close(file);
        return error;
    }
    /* A core dump would otherwise fill in every hole. */
    madvise(memory, header.fixed_size, MADV_DONTDUMP);
    *segment = (struct segment){.file = file, .header = memory};
    list_init(&segment->views);
    *mapped = segment;
    return MPI_SUCCESS;
}

/* A ring larger than the reader's private cache is faster, since the writer no longer has to take
 * each line back from it. But the rings in use grow with the square of the ranks. */
static uint32_t ring_capacity_for(size_t ranks)
{
    size_t capacity = (size_t)settings.shm_ring_size >> ((ranks > 8) + (ranks > 16));
    return 1U << log2_of(larger(capacity, 4 * KIB));
}

static int create(void)
{
    size_t ranks = (size_t)MPIR_Process.local_size;
    struct segment_header header = {
        .version = SEGMENT_VERSION,
        .ranks = (uint32_t)ranks,
        .rings = (uint32_t)smaller((size_t)settings.shm_rings, ranks * LANES),
        .ring_capacity = ring_capacity_for(ranks),
        .addresses_offset = sizeof header + ranks * sizeof(struct mailbox),
    };
    size_t addresses = MPIR_Process.num_nodes > 1 ? (size_t)MPIR_Process.size * ADDRESS_LIMIT : 0;
    header.rings_offset = whole_pages(header.addresses_offset + addresses);
    header.fixed_size = whole_pages(header.rings_offset + ranks * (LANES + header.rings) *
                                                              ring_footprint(header.ring_capacity));
    header.end = round_up(header.fixed_size, BLOCK_ALIGNMENT);

    struct segment made = {.file = memfd_create("methane", MFD_CLOEXEC)};
    if (made.file >= 0 && file_may_reach(header.fixed_size) &&
        ftruncate(made.file, (off_t)header.fixed_size) == 0 &&
        segment_reserve_block(&made, 0, header.addresses_offset) &&
        pwrite(made.file, &header, sizeof header, 0) == sizeof header)
        return map_fixed_part(made.file, &own_segment);
    int error = segment_shortage(header.fixed_size);
    if (made.file >= 0)
        close(made.file);
    return error;
}

int segment_attach(const struct job *job, int rank, struct segment **segment)
{
    int file = -1;
    int error = doorbell_fetch(job, rank, &file);
    return error ? error : map_fixed_part(file, segment);
}

int segment_join(void)
{
    bool first = MPIR_Process.local_rank == 0;
    int error =
        first ? create() : segment_attach(&own_job, MPIR_Process.node_local_map[0], &own_segment);
    if (error)
        return error;
    own_mailbox = &own_segment->header->mailboxes[MPIR_Process.local_rank];
    doorbell_offer(own_segment->file);
    unsigned ranks = (unsigned)MPIR_Process.local_size;
    if (++own_segment->header->joined == ranks && !first)
        doorbell_ring(&own_job, MPIR_Process.node_local_map[0]);
    for (; first && own_segment->header->joined < ranks; doorbell_answer())
        poll(&(struct pollfd){doorbell_descriptor(), POLLIN, 0}, 1, RECHECK_MS);
    return MPI_SUCCESS;
}

static void drop_view(struct view *view)
{
    munmap(view->address, view->size);
    list_remove(&view->node);
    free(view);
}

void segment_detach(struct segment *segment)
{
    LIST_EACH (node, &segment->views)
        drop_view(CONTAINER_OF(node, struct view, node));
    munmap(segment->header, segment->header->fixed_size);
    close(segment->file);
    free(segment);
}

uint64_t segment_add_block(size_t size, bool reserve)
{
    /* The kernel would try, and kill some process for it. */
    errno = ENOMEM;
    if (size / (size_t)getpagesize() >= (size_t)sysconf(_SC_PHYS_PAGES))
        return 0;
    uint64_t block = atomic_fetch_add(&own_segment->header->end, round_up(size, BLOCK_ALIGNMENT));
    if (!file_may_reach(block + size))
        return 0;
    if (!reserve || segment_reserve_block(own_segment, block, size))
        return block;
    int cause = errno;
    segment_remove_block(own_segment, block, size);
    errno = cause;
    return 0;
}

void segment_remove_block(const struct segment *segment, uint64_t block, size_t size)
{
    fallocate(segment->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)block,
              (off_t)whole_pages(size));
}

static struct view *find_view(struct segment *segment, uint64_t block)
{
    LIST_EACH (node, &segment->views)
        if (CONTAINER_OF(node, struct view, node)->block == block)
            return CONTAINER_OF(node, struct view, node);
    return NULL;
}

static struct view *add_view(struct segment *segment, uint64_t block, size_t size)
{
    int idle = 0;
    LIST_EACH (node, &segment->views) {
        struct view *view = CONTAINER_OF(node, struct view, node);
        if (view->users == 0 && ++idle >= IDLE_VIEWS_KEPT)
            drop_view(view);
    }
    struct view *view = malloc(sizeof *view);
    if (!view)
        return NULL;
    *view = (struct view){.block = block, .size = size};
    view->address =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, segment->file, (off_t)block);
    if (view->address == MAP_FAILED) {
        free(view);
        return NULL;
    }
    list_init(&view->node);
    return view;
}

char *segment_view(struct segment *segment, uint64_t block, size_t size)
{
    lock_enter(&process_lock);
    struct view *view = find_view(segment, block);
    if (!view)
        view = add_view(segment, block, size);
    if (view) {
        view->users++;
        list_remove(&view->node);
        list_prepend(&segment->views, &view->node);
    }
    lock_leave(&process_lock);
    return view ? view->address : NULL;
}

void segment_unview(struct segment *segment, uint64_t block, bool for_good)
{
    lock_enter(&process_lock);
    struct view *view = find_view(segment, block);
    if (--view->users == 0 && for_good)
        drop_view(view);
    lock_leave(&process_lock);
}
