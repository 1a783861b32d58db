/* Keeps our own lifeline, and watches those of the peers that we wait for. */
#include "lifeline.h"
#include "base/tcp.h"
#include "network.h"
#include "settings.h"

#include <netinet/tcp.h>
#include <pthread.h>

static int listener = -1;

void lifeline_close(void)
{
    if (listener >= 0)
        close(listener);
    listener = -1;
}

int lifeline_open(void)
{
    static bool watching_forks; /* a forked child must not keep us looking alive */
    if (!watching_forks)
        watching_forks = pthread_atfork(NULL, NULL, lifeline_close) == 0;
    union ip_address own;
    if (!netmod->host_of(network.address, &own))
        return MPI_SUCCESS;
    listener = tcp_listen(&own, 0);
    if (listener < 0)
        return device_error(MPI_ERR_OTHER,
                            "rank %d on %s could not listen on %s: %s. Raise the limit on open "
                            "files (ulimit -n).",
                            MPIR_Process.rank, host_name(), network.interface, strerror(errno));
    memcpy(network.address + network.terms.name_size, &own.v4.sin_port, sizeof own.v4.sin_port);
    return MPI_SUCCESS;
}

/* Callers that have left, strangers among them, keep their places in the queue, and a full queue
 * would look like silence. Those who still watch us call again. */
static void make_room_for_callers(void)
{
    struct tcp_info queue; /* of a listener, these two fields are its length and its limit */
    if (getsockopt(listener, IPPROTO_TCP, TCP_INFO, &queue, &(socklen_t){sizeof queue}) != 0 ||
        queue.tcpi_unacked < queue.tcpi_sacked / 2)
        return;
    for (uint32_t left = queue.tcpi_unacked; left > 0; left--)
        close(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
}

void lifeline_drop(struct link *link)
{
    if (link->lifeline >= 0)
        close(link->lifeline);
    link->lifeline = -1;
}

/* Returns 0 while the peer may be alive, and otherwise an errno value. */
static int sound_out(struct link *link, const union ip_address *host)
{
    if (link->lifeline < 0)
        link->lifeline = tcp_connect(host, settings.connect_timeout_s);
    if (link->lifeline < 0)
        return errno;
    char byte;
    ssize_t received = recv(link->lifeline, &byte, 1, 0);
    if (received == 0)
        lifeline_drop(link); /* it has made room; the end of a process is a reset */
    return received < 0 ? errno : 0;
}

int lifeline_check(struct link *link)
{
    const char *address = peer_describe(link->peer).address;
    union ip_address host;
    if (!netmod->host_of(address, &host))
        return MPI_SUCCESS;
    memcpy(&host.v4.sin_port, address + network.terms.name_size, sizeof host.v4.sin_port);
    make_room_for_callers();
    int cause = sound_out(link, &host);
    /* A listener that has more callers than it can queue ignores the rest. */
    bool overrun = cause == ETIMEDOUT && MPIR_Process.size > SOMAXCONN;
    bool lost = cause == ECONNREFUSED || cause == ECONNRESET || cause == EHOSTUNREACH ||
                cause == ENETUNREACH || cause == ETIMEDOUT;
    return lost && !overrun ? network_unreachable(link->peer, strerror(cause)) : MPI_SUCCESS;
}
