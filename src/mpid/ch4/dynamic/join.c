/* MPI's ways to make an intercommunicator: over a bridge, through a port, and by spawning. */
#include "join.h"
#include "generic/send.h"
#include "meeting.h"
#include "port.h"

static const char PARENT_PORT_KEY[] = "methane-parent-port";

struct bridge {
    MPIR_Comm *comm;
    int remote_leader;
};

static int swap_over_bridge(const struct meeting *meeting, const void *out, size_t out_size,
                            void *in, size_t in_size)
{
    const struct bridge *bridge = meeting->channel;
    return MPIC_Sendrecv(out, (MPI_Aint)out_size, MPI_BYTE, bridge->remote_leader,
                         MPIR_TAG_COLL_BIT, in, (MPI_Aint)in_size, MPI_BYTE, bridge->remote_leader,
                         MPIR_TAG_COLL_BIT, bridge->comm, MPI_STATUS_IGNORE, MPIR_ERR_NONE);
}

int MPID_Intercomm_exchange_map(MPIR_Comm *local, int local_leader, MPIR_Comm *bridge,
                                int remote_leader, int *remote_size, uint64_t **remote_lpids,
                                int *is_low_group)
{
    struct meeting meeting = {.comm = local,
                              .leader = local_leader,
                              .swap = swap_over_bridge,
                              .channel = &(struct bridge){bridge, remote_leader}};
    int error = meet(&meeting);
    *remote_size = meeting.remote_size;
    *remote_lpids = meeting.remote_peers;
    *is_low_group = meeting.is_low;
    return error;
}

static int swap_through_port(const struct meeting *meeting, const void *out, size_t out_size,
                             void *in, size_t in_size)
{
    return port_swap(*(const int *)meeting->channel, out, out_size, in, in_size);
}

static int create_intercomm(const struct meeting *meeting, MPIR_Context_id_t own_context,
                            MPIR_Comm **joined)
{
    MPIR_Comm *local = meeting->comm;
    int error = MPIR_Comm_create(joined);
    if (error)
        return error;
    MPIR_Comm *comm = *joined;
    comm->comm_kind = MPIR_COMM_KIND__INTERCOMM;
    comm->context_id = meeting->context;
    comm->recvcontext_id = own_context;
    comm->rank = local->rank;
    comm->local_size = local->local_size;
    comm->remote_size = meeting->remote_size;
    comm->local_comm = NULL;
    comm->is_low_group = meeting->is_low;
    comm->tainted = true;
    MPIR_Comm_set_session_ptr(comm, local->session_ptr);
    if (local->errhandler)
        MPIR_Comm_set_errhandler_impl(comm, local->errhandler);
    error = MPID_Create_intercomm_from_lpids(comm, meeting->remote_size, meeting->remote_peers);
    if (!error)
        error = MPIR_Comm_map_dup(comm, local, MPIR_COMM_MAP_DIR__L2L);
    return error ? error : MPIR_Comm_commit(comm);
}

/* The root brings a connection to the other group's root, which this closes, or an error. */
static int join(MPIR_Comm *comm, int root, int connection, int root_error, bool accepts,
                MPIR_Comm **joined)
{
    MPIR_Context_id_t context = 0;
    int error = MPIR_Get_contextid_sparse(comm, &context, false);
    struct meeting meeting = {.comm = comm,
                              .leader = root,
                              .swap = swap_through_port,
                              .channel = &connection,
                              .error = root_error,
                              .context = context};
    if (!error)
        error = meet(&meeting);
    if (connection >= 0)
        close(connection);
    meeting.is_low = accepts;
    if (!error)
        error = create_intercomm(&meeting, context, joined);
    else if (context)
        MPIR_Free_contextid(context);
    free(meeting.remote_peers);
    return error;
}

int MPID_Comm_accept(const char *port, MPIR_Info *info, int root, MPIR_Comm *comm,
                     MPIR_Comm **joined)
{
    (void)info;
    sends_release_held();
    int connection = -1;
    int error = comm->rank == root ? port_answer(port, &connection) : MPI_SUCCESS;
    return join(comm, root, connection, error, true, joined);
}

static int read_timeout(MPIR_Info *info, int *timeout_s)
{
    const char *typed = info ? MPIR_Info_lookup(info, "timeout") : NULL;
    int length = 0;
    *timeout_s = MPIR_CVAR_CH4_COMM_CONNECT_TIMEOUT;
    if (typed &&
        (sscanf(typed, "%9d %n", timeout_s, &length) != 1 || typed[length] || *timeout_s < 0))
        return device_error(MPI_ERR_INFO_VALUE,
                            "the info key \"timeout\" is \"%.40s\". Use a whole number of seconds, "
                            "or 0 for no limit.",
                            typed);
    return MPI_SUCCESS;
}

int MPID_Comm_connect(const char *port, MPIR_Info *info, int root, MPIR_Comm *comm,
                      MPIR_Comm **joined)
{
    sends_release_held();
    int connection = -1;
    int timeout_s;
    int error = comm->rank == root ? read_timeout(info, &timeout_s) : MPI_SUCCESS;
    if (comm->rank == root && !error)
        error = port_call(port, timeout_s, &connection);
    return join(comm, root, connection, error, false, joined);
}

/* Starts the children, and waits for their root to call. */
static int launch(int count, char *commands[], char **argvs[], const int maxprocs[],
                  MPIR_Info *infos[], int children, int *connection)
{
    char port[MPI_MAX_PORT_NAME];
    int error = MPID_Open_port(NULL, port);
    if (error)
        return error;
    int *results = allocate_or_die((size_t)(children + count) * sizeof *results, "a spawn");
    lock_enter(&MPIR_THREAD_VCI_PMI_MUTEX);
    error = MPIR_pmi_spawn_multiple(count, commands, argvs, maxprocs, infos, 1,
                                    &(struct MPIR_PMI_KEYVAL){PARENT_PORT_KEY, port}, results);
    lock_leave(&MPIR_THREAD_VCI_PMI_MUTEX);
    free(results);
    if (error)
        error = device_error(
            MPI_ERR_SPAWN,
            "the launcher did not start \"%.80s\". Check its path and the info keys, and that the "
            "launcher can spawn and has slots free: mpiexec can, srun cannot.",
            commands[0]);
    else
        error = port_answer(port, connection);
    MPID_Close_port(port);
    return error;
}

int MPID_Comm_spawn_multiple(int count, char *commands[], char **argvs[], const int maxprocs[],
                             MPIR_Info *infos[], int root, MPIR_Comm *comm, MPIR_Comm **joined,
                             int errors[])
{
    int children = 0;
    for (int i = 0; comm->rank == root && i < count; i++)
        children += maxprocs[i];
    int error = MPIR_Bcast(&children, 1, MPI_INT, root, comm, MPIR_ERR_NONE);
    if (error)
        return error;
    if (children < 1)
        return device_error(MPI_ERR_ARG,
                            "a spawn of %d processes would make an empty group. Ask for 1 or more.",
                            children);
    int connection = -1;
    if (comm->rank == root)
        error = launch(count, commands, argvs, maxprocs, infos, children, &connection);
    error = join(comm, root, connection, error, true, joined);
    for (int i = 0; errors != MPI_ERRCODES_IGNORE && i < children; i++)
        errors[i] = error ? MPI_ERR_SPAWN : MPI_SUCCESS;
    return error;
}

int join_parent(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    int error = MPIR_pmi_kvs_parent_get(PARENT_PORT_KEY, port, sizeof port);
    if (!error)
        error =
            MPID_Comm_connect(port, NULL, 0, MPIR_Process.comm_world, &MPIR_Process.comm_parent);
    return error ? error : MPIR_Comm_set_name_impl(MPIR_Process.comm_parent, "MPI_COMM_PARENT");
}
