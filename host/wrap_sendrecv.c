/* The host's MPI_Sendrecv posts its receive first. On a node it is quicker to send first, and then
 * to receive by the short path. */
#include "comm.h"
#include "generic/send.h"
#include "wrap.h"

static int finish(MPIR_Request *request, MPI_Status *status, int earlier_error)
{
    if (!request)
        return earlier_error;
    int error = MPIR_Wait(request, status);
    MPIR_Request_free(request);
    return earlier_error ? earlier_error : error;
}

WRAP(MPIR_Sendrecv_impl);
int __wrap_MPIR_Sendrecv_impl(const void *from, MPI_Aint from_count, MPI_Datatype from_type,
                              int destination, int send_tag, void *to, MPI_Aint to_count,
                              MPI_Datatype to_type, int source, int receive_tag, MPIR_Comm *comm,
                              MPI_Status *status)
{
    if (!comm_of(comm)->on_node || comm->threadcomm || destination == MPI_PROC_NULL ||
        source == MPI_PROC_NULL || destination == comm->rank)
        return __real_MPIR_Sendrecv_impl(from, from_count, from_type, destination, send_tag, to,
                                         to_count, to_type, source, receive_tag, comm, status);
    MPIR_Request *send;
    MPIR_Request *receive;
    int error =
        send_before_receiving(from, from_count, from_type, destination, send_tag, comm, &send);
    if (error)
        return error;
    error = MPID_Recv(to, to_count, to_type, source, receive_tag, comm, 0, status, &receive);
    error = error ? error : finish(receive, status, MPI_SUCCESS);
    return finish(send, MPI_STATUS_IGNORE, error);
}
