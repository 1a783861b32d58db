/* Opens ports, and makes and takes calls on them. */
#include "port.h"
#include "port_name.h"
#include "progress.h"
#include "settings.h"

#include <ifaddrs.h>
#include <inttypes.h>
#include <net/if.h>
#include <sys/random.h>
#include <sys/un.h>

enum {
    DOORS = PORT_ADDRESSES + 1, /* the Unix socket first */
    MOST_WAITING = 32,          /* callers that have not knocked yet; more push the oldest out */
};

struct port {
    struct list node;
    struct port_name name;
    int doors[DOORS];
    int waiting[MOST_WAITING];
    unsigned arrivals;
    bool attended; /* some thread is answering; the rest of the port is then that thread's */
};

static struct list ports = {&ports, &ports}; /* under process_lock */

static void hang_up(int *connection)
{
    if (*connection >= 0)
        close(*connection);
    *connection = -1;
}

/* Returns a socket that is bound or connected to the port's Unix name, or -1. */
static int unix_socket(uint64_t id, int (*attach)(int, __CONST_SOCKADDR_ARG, socklen_t))
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "methane/port/%016" PRIx64, id);
    int opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (opened >= 0 && attach(opened, (struct sockaddr *)&address, sizeof address) != 0)
        hang_up(&opened);
    return opened;
}

static bool reaches_other_hosts(const struct ifaddrs *interface, int family)
{
    const union ip_address *address = (const union ip_address *)interface->ifa_addr;
    return address && address->any.sa_family == family &&
           (interface->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP &&
           (family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr));
}

static void open_ip_doors(struct port *port, const struct ifaddrs *all, int family)
{
    struct port_name *name = &port->name;
    for (; all && name->address_count < PORT_ADDRESSES; all = all->ifa_next) {
        if (!reaches_other_hosts(all, family))
            continue;
        union ip_address *address = &name->addresses[name->address_count];
        memcpy(address, all->ifa_addr, family == AF_INET ? sizeof address->v4 : sizeof address->v6);
        port->doors[1 + name->address_count] = tcp_listen(address, settings.connect_timeout_s);
        name->address_count += port->doors[1 + name->address_count] >= 0;
    }
}

static void destroy(struct port *port)
{
    for (int door = 0; door < DOORS; door++)
        hang_up(&port->doors[door]);
    for (int place = 0; place < MOST_WAITING; place++)
        hang_up(&port->waiting[place]);
    list_remove(&port->node);
    free(port);
}

int MPID_Open_port(MPIR_Info *info, char *text)
{
    (void)info;
    struct port *port = calloc(1, sizeof *port);
    if (!port)
        return out_of_memory("a port");
    list_init(&port->node);
    memset(port->doors, -1, sizeof port->doors);
    memset(port->waiting, -1, sizeof port->waiting);
    struct ifaddrs *interfaces;
    if (getentropy(&port->name, offsetof(struct port_name, address_count)) != 0 ||
        (port->doors[0] = unix_socket(port->name.id, bind)) < 0 ||
        listen(port->doors[0], SOMAXCONN) != 0 || getifaddrs(&interfaces) != 0) {
        int error = device_error(
            MPI_ERR_PORT,
            "rank %d on %s could not open a port: %m. Raise the limit on open files (ulimit -n).",
            MPIR_Process.rank, host_name());
        destroy(port);
        return error;
    }
    open_ip_doors(port, interfaces, AF_INET);
    open_ip_doors(port, interfaces, AF_INET6);
    freeifaddrs(interfaces);
    port_name_write(&port->name, text, MPI_MAX_PORT_NAME);
    lock_enter(&process_lock);
    list_append(&ports, &port->node);
    lock_leave(&process_lock);
    return MPI_SUCCESS;
}

/* Needs process_lock. */
static int find(const char *text, struct port **found)
{
    struct port_name name;
    bool readable = port_name_read(text, &name);
    LIST_EACH (node, &ports) {
        *found = CONTAINER_OF(node, struct port, node);
        if (readable && (*found)->name.id == name.id)
            return MPI_SUCCESS;
    }
    *found = NULL;
    return device_error(MPI_ERR_PORT,
                        "\"%.24s\" is not a port that this process has open. Pass a name that "
                        "MPI_Open_port gave it.",
                        text);
}

int MPID_Close_port(const char *text)
{
    struct port *port;
    lock_enter(&process_lock);
    int error = find(text, &port);
    if (port)
        destroy(port);
    lock_leave(&process_lock);
    return error;
}

void ports_finalize(void)
{
    LIST_EACH (node, &ports)
        destroy(CONTAINER_OF(node, struct port, node));
}

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static bool say(int connection, uint64_t word)
{
    return send(connection, &word, sizeof word, MSG_NOSIGNAL) == sizeof word;
}

/* Returns whether the word has come. Hangs up on any other, or if the connection has ended. */
static bool hear(int *connection, uint64_t expected)
{
    uint64_t word;
    ssize_t size = *connection < 0 ? 0 : recv(*connection, &word, sizeof word, 0);
    if (size == sizeof word && word == expected)
        return true;
    if (size >= 0 || !would_block())
        hang_up(connection);
    return false;
}

/* Answering */

/* Returns a caller that has knocked, or -1. */
static int next_caller(struct port *port)
{
    for (int place = 0; place < MOST_WAITING; place++) {
        int *waiting = &port->waiting[(port->arrivals + (unsigned)place) % MOST_WAITING];
        if (hear(waiting, port->name.knock)) {
            int caller = *waiting;
            *waiting = -1;
            return caller;
        }
    }
    for (int door = 0; door <= port->name.address_count; door++) {
        int caller = accept4(port->doors[door], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (caller >= 0) {
            int *place = &port->waiting[port->arrivals++ % MOST_WAITING];
            hang_up(place);
            *place = caller;
        }
    }
    return -1;
}

static int await_caller(struct port *port, int *connection)
{
    struct waiter waiter = waiter_for_anything();
    int error = MPI_SUCCESS;
    while (!error && !hear(connection, port->name.knock)) {
        if (*connection < 0 && (*connection = next_caller(port)) >= 0 &&
            !say(*connection, port->name.answer))
            hang_up(connection);
        error = progress_wait(&waiter);
    }
    return error;
}

/* Leaves `*port` NULL if another thread is answering it. */
static int attend(const char *name, struct port **port)
{
    lock_enter(&process_lock);
    int error = find(name, port);
    if (*port && (*port)->attended)
        *port = NULL;
    else if (*port)
        (*port)->attended = true;
    lock_leave(&process_lock);
    return error;
}

int port_answer(const char *name, int *connection)
{
    struct waiter waiter = waiter_for_anything();
    struct port *port;
    *connection = -1;
    int error = attend(name, &port);
    while (!error && !port) {
        error = progress_wait(&waiter);
        if (!error)
            error = attend(name, &port);
    }
    if (!port)
        return error;
    error = await_caller(port, connection);
    lock_enter(&process_lock);
    port->attended = false;
    lock_leave(&process_lock);
    return error;
}

/* Calling */

struct call {
    int connection;
    bool knocked;
};

/* Returns whether the port's owner has answered it. */
static bool is_answered(struct call *call, const struct port_name *name)
{
    if (!call->knocked && call->connection >= 0) {
        call->knocked = say(call->connection, name->knock);
        if (!call->knocked && !would_block())
            hang_up(&call->connection);
    }
    return call->knocked && hear(&call->connection, name->answer) &&
           say(call->connection, name->knock);
}

/* Sets `*connection` to the first of the calls to be answered, unless all fail or time runs out. */
static int await_answer(struct call calls[DOORS], const struct port_name *name, int timeout_s,
                        int *connection)
{
    uint64_t deadline = now_ns() + (uint64_t)timeout_s * SECOND;
    struct waiter waiter = waiter_for_anything();
    for (;;) {
        bool ringing = false;
        for (struct call *call = calls; call < calls + DOORS; call++) {
            if (is_answered(call, name)) {
                *connection = call->connection;
                call->connection = -1;
                return MPI_SUCCESS;
            }
            ringing |= call->connection >= 0;
        }
        if (!ringing)
            return device_error(MPI_ERR_PORT,
                                "rank %d on %s cannot reach port %016" PRIx64
                                ". Check that it is still open, that the name is whole, and the "
                                "route and firewall.",
                                MPIR_Process.rank, host_name(), name->id);
        if (timeout_s > 0 && now_ns() > deadline)
            return device_error(MPI_ERR_PORT,
                                "no one accepted on port %016" PRIx64
                                " within %d seconds. Call MPI_Comm_accept sooner, or allow more "
                                "with the info key \"timeout\".",
                                name->id, timeout_s);
        int error = progress_wait(&waiter);
        if (error)
            return error;
    }
}

/* Which of a host's addresses can be reached from here is unknown, so all are called at once. */
int port_call(const char *text, int timeout_s, int *connection)
{
    struct port_name name;
    *connection = -1;
    if (!port_name_read(text, &name))
        return device_error(
            MPI_ERR_PORT,
            "\"%.24s\" is not the name of a port. Pass the whole name that MPI_Open_port gave.",
            text);
    struct call calls[DOORS] = {{unix_socket(name.id, connect), false}};
    for (int i = 0; i < PORT_ADDRESSES; i++)
        calls[1 + i].connection = calls[0].connection < 0 && i < name.address_count
                                      ? tcp_connect(&name.addresses[i], settings.connect_timeout_s)
                                      : -1;
    int error = await_answer(calls, &name, timeout_s, connection);
    for (int door = 0; door < DOORS; door++)
        hang_up(&calls[door].connection);
    return error;
}

int port_swap(int connection, const void *out, size_t out_size, void *in, size_t in_size)
{
    struct waiter waiter = waiter_for_anything();
    size_t sent = 0;
    size_t received = 0;
    for (;;) {
        ssize_t wrote = sent < out_size ? send(connection, (const char *)out + sent,
                                               out_size - sent, MSG_NOSIGNAL)
                                        : 0;
        bool broken = wrote < 0 && !would_block();
        ssize_t got =
            received < in_size ? recv(connection, (char *)in + received, in_size - received, 0) : 0;
        if (broken || (received < in_size && (got == 0 || (got < 0 && !would_block()))))
            return device_error(MPI_ERR_PORT,
                                "the other group went away while rank %d on %s was joining it. Its "
                                "own output should say why.",
                                MPIR_Process.rank, host_name());
        sent += wrote > 0 ? (size_t)wrote : 0;
        received += got > 0 ? (size_t)got : 0;
        if (sent == out_size && received == in_size)
            return MPI_SUCCESS;
        int error = progress_wait(&waiter);
        if (error)
            return error;
    }
}
