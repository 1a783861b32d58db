/* Stands in front of the host's start and end of hwloc; see topology.h. */
#include "lock.h"
#include "topology.h"
#include "wrap.h"

static bool is_loaded;

WRAP(MPII_hwtopo_init);
int __wrap_MPII_hwtopo_init(void)
{
    return MPI_SUCCESS;
}

void topology_load(void)
{
    lock_enter(&process_lock);
    if (!is_loaded)
        __real_MPII_hwtopo_init();
    is_loaded = true;
    lock_leave(&process_lock);
}

WRAP(MPII_hwtopo_finalize);
int __wrap_MPII_hwtopo_finalize(void)
{
    int error = is_loaded ? __real_MPII_hwtopo_finalize() : MPI_SUCCESS;
    is_loaded = false;
    return error;
}
