/* Starts and ends the device. */
#include "comm.h"
#include "dynamic/join.h"
#include "dynamic/port.h"
#include "generic/message.h"
#include "generic/rma/packets.h"
#include "idle.h"
#include "insight/answer.h"
#include "netmod/network.h"
#include "parting.h"
#include "settings.h"
#include "shm/shm.h"
#include "unused_settings.h"

int MPID_Init(int requested, int *provided)
{
    if (requested < MPI_THREAD_SINGLE || requested > MPI_THREAD_MULTIPLE)
        return device_error(MPI_ERR_ARG,
                            "%d is not a thread level. Use MPI_THREAD_SINGLE, _FUNNELED, "
                            "_SERIALIZED or _MULTIPLE.",
                            requested);
    *provided = requested;
    MPIR_Process.attrs.appnum = MPIR_Process.appnum;
    MPIR_Process.attrs.io = MPI_ANY_SOURCE;
    MPIDI_lock_init(&process_lock);
    MPIDI_lock_init(&MPIDI_schedule_lock);
    lanes_init();
    comm_init();

    int error = settings_load();
    if (!error)
        error = peers_init();
    if (!error)
        error = shm_init(requested == MPI_THREAD_MULTIPLE);
    if (!error && MPIR_Process.num_nodes > 1)
        error = network_open_for_job();
    if (error)
        return error;
    matched_tag_bits = MPIR_TAG_MASK_ERROR_BITS(INT32_MAX); /* the netmod may have narrowed tags */
    idle_init();
    board_open(requested == MPI_THREAD_MULTIPLE);
    if (MPIR_Process.rank == 0 && settings.warn_unused)
        unused_settings_warn();
    return lane_activate(&lanes[0]);
}

int MPID_InitCompleted(void)
{
    board_note_started();
    return MPIR_Process.has_parent ? join_parent() : MPI_SUCCESS;
}

int MPID_Get_processor_name(char *name, int capacity, int *length)
{
    snprintf(name, (size_t)capacity, "%s", host_name());
    if (length)
        *length = (int)strlen(name);
    return MPI_SUCCESS;
}

int MPID_Finalize(void)
{
    int error = part_from_all();
    board_close();
    ports_finalize();
    network_close();
    lanes_finalize();
    rma_finalize();
    shm_finalize();
    peers_finalize();
    MPIR_pmi_finalize();
    return error;
}
