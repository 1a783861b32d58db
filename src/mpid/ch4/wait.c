/* The host's waits and tests, in terms of the progress loop. */
#include "generic/request.h"
#include "generic/send.h"
#include "progress.h"

static_assert(sizeof(struct waiter) <= sizeof(MPID_Progress_state), "enlarge it in mpidpre.h");

static ALWAYS_INLINE struct waiter waiter_about(enum subject_kind kind, void *subject)
{
    return (struct waiter){
        .peer = NO_PEER, .remote = true, .subject_kind = kind, .subject = subject};
}

void MPID_Progress_start(MPID_Progress_state *state)
{
    sends_release_held();
    *(struct waiter *)state = waiter_about(SUBJECT_PENDING, NULL);
}

int MPID_Progress_wait(MPID_Progress_state *state)
{
    return progress_wait((struct waiter *)state);
}

int MPID_Progress_test(MPID_Progress_state *state)
{
    (void)state;
    struct waiter waiter = waiter_about(SUBJECT_PENDING, NULL);
    return progress_test(&waiter);
}

int MPID_Stream_progress(MPIR_Stream *stream)
{
    (void)stream;
    struct waiter waiter = waiter_about(SUBJECT_UPKEEP, NULL);
    return progress_test(&waiter);
}

/* Another thread may complete the request meanwhile, so its own fields are read under the lock. */
static ALWAYS_INLINE struct waiter waiter_for_request(MPIR_Request *request)
{
    if (MPIR_Request_is_persistent(request))
        request = CONTAINER_OF(request->cc_ptr, MPIR_Request, cc);
    struct waiter waiter = waiter_about(SUBJECT_REQUEST, request);
    struct lane *lane = request_lane(request);
    lock_enter(&lane->lock);
    if (request->dev_in_flight && !request->comm->threadcomm)
        waiter = waiter_on(request->comm, transfer_of(request)->peer, SUBJECT_REQUEST, request);
    lock_leave(&lane->lock);
    return waiter;
}

static ALWAYS_INLINE int wait_for(MPIR_Request *request)
{
    if (MPIR_Request_is_complete(request))
        return MPI_SUCCESS;
    struct waiter waiter = waiter_for_request(request);
    int error;
    do
        error = progress_wait(&waiter);
    while (!error && !MPIR_Request_is_complete(request));
    return error;
}

int MPID_Wait(MPIR_Request *request, MPI_Status *status)
{
    (void)status;
    sends_release_held();
    return wait_for(request);
}

int MPID_Waitall(int count, MPIR_Request *requests[], MPI_Status statuses[], int properties)
{
    (void)statuses;
    (void)properties;
    sends_release_held();
    for (int i = 0; i < count; i++) {
        int error = requests[i] ? wait_for(requests[i]) : MPI_SUCCESS;
        if (error)
            return error;
    }
    return MPI_SUCCESS;
}

/* Waits until one of the requests is complete. The host's own loops never sleep. */
static int wait_for_any(int count, MPIR_Request *requests[], int *index)
{
    sends_release_held();
    struct waiter waiter = waiter_about(SUBJECT_PENDING, NULL);
    for (;;) {
        for (*index = 0; *index < count; ++*index) {
            MPIR_Request *request = requests[*index];
            int error = request && MPIR_Request_has_poll_fn(request)
                            ? MPIR_Grequest_poll(request, &request->status)
                            : MPI_SUCCESS;
            if (error || (request && MPIR_Request_is_complete(request)))
                return error;
        }
        int error = progress_wait(&waiter);
        if (error)
            return error;
    }
}

int MPID_Waitany(int count, MPIR_Request *requests[], int *index, MPI_Status *status)
{
    (void)status;
    return wait_for_any(count, requests, index);
}

int MPID_Waitsome(int count, MPIR_Request *requests[], int *found, int indices[],
                  MPI_Status statuses[])
{
    (void)statuses;
    int first;
    int error = wait_for_any(count, requests, &first);
    *found = 0;
    for (int i = first; !error && i < count; i++)
        if (requests[i] && MPIR_Request_is_complete(requests[i]))
            indices[(*found)++] = i;
    return error;
}

int MPID_Test(MPIR_Request *request, int *done, MPI_Status *status)
{
    (void)done;
    (void)status;
    sends_release_held();
    if (MPIR_Request_is_complete(request))
        return MPI_SUCCESS;
    struct waiter waiter = waiter_for_request(request);
    return progress_test(&waiter);
}

int MPID_Testall(int count, MPIR_Request *requests[], int *done, MPI_Status statuses[],
                 int properties)
{
    sends_release_held();
    return MPIR_Testall_impl(count, requests, done, statuses, properties);
}

int MPID_Testsome(int count, MPIR_Request *requests[], int *found, int indices[],
                  MPI_Status statuses[])
{
    sends_release_held();
    return MPIR_Testsome_impl(count, requests, found, indices, statuses);
}
