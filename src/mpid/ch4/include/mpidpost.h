/* The functions that MPICH calls in the device. Those that share a signature share a type. */
#ifndef METHANE_MPIDPOST_H
#define METHANE_MPIDPOST_H

/* Life cycle and environment */

int MPID_Init(int requested, int *provided);
int MPID_InitCompleted(void);
int MPID_Finalize(void);
int MPID_Abort(MPIR_Comm *comm, int error, int exit_code, const char *message);
int MPID_Get_processor_name(char *name, int capacity, int *length);
void *MPID_Alloc_mem(MPI_Aint size, MPIR_Info *info);
int MPID_Free_mem(void *memory);
int MPID_Allocate_vci(int *vci, bool shared);
int MPID_Type_free_hook(MPIR_Datatype *type);

#define MPID_Get_universe_size MPIR_pmi_get_universe_size
#define MPID_Init_async_thread() MPIR_Start_progress_thread_impl(NULL)
#define MPID_Finalize_async_thread() MPIR_Stop_progress_thread_impl(NULL)
#define MPID_Aint_add(base, displacement) ((MPI_Aint)((uintptr_t)(base) + (displacement)))
#define MPID_Aint_diff(left, right) ((MPI_Aint)((uintptr_t)(left) - (uintptr_t)(right)))

/* Events that the device has no use for */

static inline int MPIDI_nothing_to_do(void)
{
    return MPI_SUCCESS;
}

#define MPID_Deallocate_vci(vci) MPIDI_nothing_to_do()
#define MPID_Type_commit_hook(type) MPIDI_nothing_to_do()
#define MPID_Op_commit_hook(op) MPIDI_nothing_to_do()
#define MPID_Op_free_hook(op) MPIDI_nothing_to_do()
#define MPID_Stream_create_hook(stream) MPIDI_nothing_to_do()
#define MPID_Stream_free_hook(stream) MPIDI_nothing_to_do()
#define MPID_Comm_set_hints(comm, info) MPIDI_nothing_to_do()
#define MPID_Comm_commit_post_hook(comm) MPIDI_nothing_to_do()
#define MPID_Progress_end(state) ((void)(state))

/* Communicators and processes */

int MPID_Comm_commit_pre_hook(MPIR_Comm *comm);
int MPID_Comm_free_hook(MPIR_Comm *comm);
int MPID_Comm_get_lpid(MPIR_Comm *comm, int rank, uint64_t *lpid, bool remote);
int MPID_Get_node_id(MPIR_Comm *comm, int rank, int *node);
int MPID_Intercomm_exchange_map(MPIR_Comm *local, int local_leader, MPIR_Comm *bridge,
                                int remote_leader, int *remote_size, uint64_t **remote_lpids,
                                int *is_low_group);
int MPID_Create_intercomm_from_lpids(MPIR_Comm *comm, int size, const uint64_t lpids[]);

typedef int MPIDI_join_fn(const char *port, MPIR_Info *info, int root, MPIR_Comm *comm,
                          MPIR_Comm **joined);
MPIDI_join_fn MPID_Comm_accept, MPID_Comm_connect;
int MPID_Open_port(MPIR_Info *info, char *port);
int MPID_Close_port(const char *port);
int MPID_Comm_disconnect(MPIR_Comm *comm);
int MPID_Comm_spawn_multiple(int count, char *commands[], char **argvs[], const int maxprocs[],
                             MPIR_Info *infos[], int root, MPIR_Comm *comm, MPIR_Comm **joined,
                             int errors[]);

/* Point-to-point */

typedef int MPIDI_send_fn(const void *buf, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                          MPIR_Comm *comm, int attr, MPIR_Request **request);
MPIDI_send_fn MPID_Send, MPID_Isend, MPID_Issend;
MPIDI_send_fn MPID_Send_init, MPID_Ssend_init, MPID_Bsend_init;
#define MPID_Ssend MPID_Issend
#define MPID_Rsend MPID_Send
#define MPID_Irsend MPID_Isend
#define MPID_Rsend_init MPID_Send_init

typedef int MPIDI_receive_fn(void *buf, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                             MPIR_Comm *comm, int attr, MPIR_Request **request);
MPIDI_receive_fn MPID_Irecv, MPID_Recv_init;
int MPID_Recv(void *buf, MPI_Aint count, MPI_Datatype type, int rank, int tag, MPIR_Comm *comm,
              int attr, MPI_Status *status, MPIR_Request **request);

int MPID_Probe(int rank, int tag, MPIR_Comm *comm, int attr, MPI_Status *status);
int MPID_Iprobe(int rank, int tag, MPIR_Comm *comm, int attr, int *found, MPI_Status *status);
int MPID_Mprobe(int rank, int tag, MPIR_Comm *comm, int attr, MPIR_Request **message,
                MPI_Status *status);
int MPID_Improbe(int rank, int tag, MPIR_Comm *comm, int attr, int *found, MPIR_Request **message,
                 MPI_Status *status);
int MPID_Imrecv(void *buf, MPI_Aint count, MPI_Datatype type, MPIR_Request *message,
                MPIR_Request **request);
#define MPID_Mrecv(buf, count, type, message, status, request)                                     \
    MPID_Imrecv(buf, count, type, message, request)

int MPID_Startall(int count, MPIR_Request *requests[]);
int MPID_Cancel_send(MPIR_Request *request);
int MPID_Cancel_recv(MPIR_Request *request);

int MPID_Psend_init(const void *buf, int partitions, MPI_Aint count, MPI_Datatype type, int rank,
                    int tag, MPIR_Comm *comm, MPIR_Info *info, MPIR_Request **request);
int MPID_Precv_init(void *buf, int partitions, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                    MPIR_Comm *comm, MPIR_Info *info, MPIR_Request **request);
int MPID_Pready_range(int first, int last, MPIR_Request *request);
int MPID_Pready_list(int count, const int partitions[], MPIR_Request *request);
int MPID_Parrived(MPIR_Request *request, int partition, int *arrived);

/* Progress */

void MPID_Progress_start(MPID_Progress_state *state);
int MPID_Progress_wait(MPID_Progress_state *state);
int MPID_Progress_test(MPID_Progress_state *state);
int MPID_Stream_progress(MPIR_Stream *stream);
#define MPID_Progress_poke() MPID_Progress_test(NULL)

__typeof__(MPIR_Wait_impl) MPID_Wait;
__typeof__(MPIR_Waitall_impl) MPID_Waitall;
__typeof__(MPIR_Waitany_impl) MPID_Waitany;
__typeof__(MPIR_Waitsome_impl) MPID_Waitsome;
__typeof__(MPIR_Test_impl) MPID_Test;
__typeof__(MPIR_Testall_impl) MPID_Testall;
__typeof__(MPIR_Testsome_impl) MPID_Testsome;
#define MPID_Testany MPIR_Testany_impl

/* Windows */

int MPID_Win_create(void *base, MPI_Aint size, MPI_Aint unit, MPIR_Info *info, MPIR_Comm *comm,
                    MPIR_Win **win);
typedef int MPIDI_win_allocate_fn(MPI_Aint size, MPI_Aint unit, MPIR_Info *info, MPIR_Comm *comm,
                                  void *base_out, MPIR_Win **win);
MPIDI_win_allocate_fn MPID_Win_allocate, MPID_Win_allocate_shared;
int MPID_Win_create_dynamic(MPIR_Info *info, MPIR_Comm *comm, MPIR_Win **win);
int MPID_Win_free(MPIR_Win **win);
int MPID_Win_attach(MPIR_Win *win, void *base, MPI_Aint size);
int MPID_Win_detach(MPIR_Win *win, const void *base);
int MPID_Win_set_info(MPIR_Win *win, MPIR_Info *info);
int MPID_Win_get_info(MPIR_Win *win, MPIR_Info **info);
int MPID_Win_shared_query(MPIR_Win *win, int rank, MPI_Aint *size, int *unit, void *base_out);

typedef int MPIDI_win_fn(MPIR_Win *win);
typedef int MPIDI_win_rank_fn(int rank, MPIR_Win *win);
typedef int MPIDI_win_group_fn(MPIR_Group *group, int assertions, MPIR_Win *win);
MPIDI_win_fn MPID_Win_complete, MPID_Win_wait, MPID_Win_unlock_all, MPID_Win_flush_all,
    MPID_Win_flush_local_all, MPID_Win_sync;
MPIDI_win_rank_fn MPID_Win_unlock, MPID_Win_flush, MPID_Win_flush_local;
MPIDI_win_group_fn MPID_Win_start, MPID_Win_post;
int MPID_Win_fence(int assertions, MPIR_Win *win);
int MPID_Win_lock(int type, int rank, int assertions, MPIR_Win *win);
int MPID_Win_lock_all(int assertions, MPIR_Win *win);
int MPID_Win_test(MPIR_Win *win, int *ended);

/* One-sided operations. Each is its request form with no request. */

int MPID_Rput(const void *origin, MPI_Aint count, MPI_Datatype type, int rank, MPI_Aint disp,
              MPI_Aint target_count, MPI_Datatype target_type, MPIR_Win *win,
              MPIR_Request **request);
int MPID_Rget(void *origin, MPI_Aint count, MPI_Datatype type, int rank, MPI_Aint disp,
              MPI_Aint target_count, MPI_Datatype target_type, MPIR_Win *win,
              MPIR_Request **request);
int MPID_Raccumulate(const void *origin, MPI_Aint count, MPI_Datatype type, int rank, MPI_Aint disp,
                     MPI_Aint target_count, MPI_Datatype target_type, MPI_Op op, MPIR_Win *win,
                     MPIR_Request **request);
int MPID_Rget_accumulate(const void *origin, MPI_Aint count, MPI_Datatype type, void *result,
                         MPI_Aint result_count, MPI_Datatype result_type, int rank, MPI_Aint disp,
                         MPI_Aint target_count, MPI_Datatype target_type, MPI_Op op, MPIR_Win *win,
                         MPIR_Request **request);
#define MPID_Put(...) MPID_Rput(__VA_ARGS__, NULL)
#define MPID_Get(...) MPID_Rget(__VA_ARGS__, NULL)
#define MPID_Accumulate(...) MPID_Raccumulate(__VA_ARGS__, NULL)
#define MPID_Get_accumulate(...) MPID_Rget_accumulate(__VA_ARGS__, NULL)
int MPID_Fetch_and_op(const void *origin, void *result, MPI_Datatype type, int rank, MPI_Aint disp,
                      MPI_Op op, MPIR_Win *win);
int MPID_Compare_and_swap(const void *origin, const void *compare, void *result, MPI_Datatype type,
                          int rank, MPI_Aint disp, MPIR_Win *win);

/* Extensions that Methane does not have */

int MPIDI_unsupported(const char *feature);

#define MPIDI_NO_GPU_STREAMS MPIDI_unsupported("GPU streams")
#define MPID_Send_enqueue(...) MPIDI_NO_GPU_STREAMS
#define MPID_Recv_enqueue(...) MPIDI_NO_GPU_STREAMS
#define MPID_Isend_enqueue(...) MPIDI_NO_GPU_STREAMS
#define MPID_Irecv_enqueue(...) MPIDI_NO_GPU_STREAMS
#define MPID_Wait_enqueue(...) MPIDI_NO_GPU_STREAMS
#define MPID_Waitall_enqueue(...) MPIDI_NO_GPU_STREAMS

#define MPIDI_NO_ULFM MPIDI_unsupported("the ULFM fault-tolerance extensions")
#define MPID_Comm_revoke(...) MPIDI_NO_ULFM
#define MPID_Comm_failure_ack(...) MPIDI_NO_ULFM
#define MPID_Comm_failure_get_acked(...) MPIDI_NO_ULFM
#define MPID_Comm_get_all_failed_procs(...) MPIDI_NO_ULFM

/* Only ULFM ever suspends wildcard receives, and the host asks these two for no other reason. */
static inline int MPID_Request_is_anysource(MPIR_Request *request)
{
    (void)request;
    return false;
}

static inline int MPID_Comm_AS_enabled(MPIR_Comm *comm)
{
    (void)comm;
    return true;
}

/* Collectives, each in its blocking, nonblocking and persistent form */

#define MPIDI_COLLECTIVE(Name, name)                                                               \
    __typeof__(MPIR_##Name##_impl) MPID_##Name;                                                    \
    __typeof__(MPIR_I##name##_impl) MPID_I##name;                                                  \
    __typeof__(MPIR_##Name##_init_impl) MPID_##Name##_init

MPIDI_COLLECTIVE(Allgather, allgather);
MPIDI_COLLECTIVE(Allgatherv, allgatherv);
MPIDI_COLLECTIVE(Allreduce, allreduce);
MPIDI_COLLECTIVE(Alltoall, alltoall);
MPIDI_COLLECTIVE(Alltoallv, alltoallv);
MPIDI_COLLECTIVE(Alltoallw, alltoallw);
MPIDI_COLLECTIVE(Barrier, barrier);
MPIDI_COLLECTIVE(Bcast, bcast);
MPIDI_COLLECTIVE(Exscan, exscan);
MPIDI_COLLECTIVE(Gather, gather);
MPIDI_COLLECTIVE(Gatherv, gatherv);
MPIDI_COLLECTIVE(Neighbor_allgather, neighbor_allgather);
MPIDI_COLLECTIVE(Neighbor_allgatherv, neighbor_allgatherv);
MPIDI_COLLECTIVE(Neighbor_alltoall, neighbor_alltoall);
MPIDI_COLLECTIVE(Neighbor_alltoallv, neighbor_alltoallv);
MPIDI_COLLECTIVE(Neighbor_alltoallw, neighbor_alltoallw);
MPIDI_COLLECTIVE(Reduce, reduce);
MPIDI_COLLECTIVE(Reduce_scatter, reduce_scatter);
MPIDI_COLLECTIVE(Reduce_scatter_block, reduce_scatter_block);
MPIDI_COLLECTIVE(Scan, scan);
MPIDI_COLLECTIVE(Scatter, scatter);
MPIDI_COLLECTIVE(Scatterv, scatterv);

#endif
