/* Reaches a peer's own memory: by mapping it, if it is a block of the segment, and otherwise by
 * cross-memory attach, which is proved on first use and given up for good at the first refusal. */
#include "heap.h"
#include "settings.h"
#include "shm_link.h"

#include <sys/prctl.h>
#include <sys/uio.h>

void shm_allow_attach(struct mailbox *own)
{
    static uint64_t nonce;
    own->nonce = nonce = own_job.memory_key * (2 * (uint64_t)MPIR_Process.rank + 1) ^ now_ns();
    /* Valgrind would take what a peer writes into our memory for uninitialised, so we admit none.
     */
    const char *preloaded = getenv("LD_PRELOAD");
    own->nonce_address = preloaded && strstr(preloaded, "vgpreload") ? 0 : (uintptr_t)&nonce;
    own->pid = getpid();
    /* Where Yama allows attaching only to descendants, admit those of our launcher. */
    if (MPIR_Process.local_size > 1 && settings.shm_direct != CHOICE_OFF)
        prctl(PR_SET_PTRACER, getppid(), 0, 0, 0);
}

struct place shm_place_of(const struct buffer *buffer)
{
    if (buffer->layout || settings.shm_direct == CHOICE_OFF)
        return (struct place){0};
    struct place place = {.reachable = true, .address = (uintptr_t)buffer->base};
    heap_locate(buffer->base, buffer->size, &place);
    return place;
}

static bool attach_copy(const struct shm_link *shm, enum shm_direction direction, uint64_t address,
                        char *local, size_t size)
{
    while (size > 0) {
        struct iovec here = {local, size};
        struct iovec there = {(void *)(uintptr_t)address, size};
        ssize_t copied = direction == SHM_READ
                             ? process_vm_readv(shm->mailbox->pid, &here, 1, &there, 1, 0)
                             : process_vm_writev(shm->mailbox->pid, &here, 1, &there, 1, 0);
        if (copied <= 0)
            return false;
        local += copied;
        address += (size_t)copied;
        size -= (size_t)copied;
    }
    return true;
}

static void deny_attach(struct shm_link *shm)
{
    shm->attach = ATTACH_DENIED;
    device_explain("no cross-memory attach to rank %d (%s): large messages need both ranks in MPI",
                   shm->peer.rank, errno ? strerror(errno) : "another PID namespace");
}

bool shm_can_reach(struct link *link, const struct place *place)
{
    struct shm_link *shm = shm_link_of(link);
    if (!place->reachable || settings.shm_direct == CHOICE_OFF)
        return false;
    if (place->block_size || link->peer == MPIR_Process.rank)
        return true;
    if (shm->attach == ATTACH_UNTRIED) {
        uint64_t nonce = 0;
        errno = 0;
        shm->attach = ATTACH_WORKS;
        if (!attach_copy(shm, SHM_READ, shm->mailbox->nonce_address, (char *)&nonce,
                         sizeof nonce) ||
            nonce != shm->mailbox->nonce)
            deny_attach(shm);
    }
    return shm->attach == ATTACH_WORKS;
}

static void copy_mapped(enum shm_direction direction, char *mapped, void *local, size_t size)
{
    copy_bytes(direction == SHM_READ ? local : mapped, direction == SHM_READ ? mapped : local,
               size);
}

bool shm_copy(struct link *link, enum shm_direction direction, const struct place *place,
              size_t position, void *local, size_t size)
{
    struct shm_link *shm = shm_link_of(link);
    uint64_t address = place->address + position;
    if (!shm_can_reach(link, place))
        return false;
    if (place->block_size) {
        size_t block_size = (size_t)place->block_size * PLACE_BLOCK_UNIT;
        char *block = address <= block_size && size <= block_size - address
                          ? segment_view(shm->peer.segment, place->block, block_size)
                          : NULL;
        if (block) {
            copy_mapped(direction, block + address, local, size);
            segment_unview(shm->peer.segment, place->block, false);
        }
        return block != NULL;
    }
    if (link->peer == MPIR_Process.rank)
        copy_mapped(direction, (char *)(uintptr_t)address, local, size);
    else if (!attach_copy(shm, direction, address, local, size))
        deny_attach(shm);
    return shm->attach != ATTACH_DENIED;
}
