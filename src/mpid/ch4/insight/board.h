/* What a rank tells of itself. Each keeps its board in a nameless file, which only its own user can
 * open, through /proc. A reader writes the time into `asked_ns`, and a rank that sees that from
 * within MPI writes a new snapshot. So a rank that nobody asks does no work.
 *
 * Ranks are those of MPI_COMM_WORLD, and times are now_ns(). Nothing here knows of MPI. */
#ifndef METHANE_BOARD_H
#define METHANE_BOARD_H

#include "base/basics.h"

#define BOARD_FILE_NAME "methane-board"
#define BOARD_VERSION UINT64_C(0x4348344253000002) /* changes with the layout or an enum */

enum { BOARD_NAME = 128, BOARD_PATH = 256, MOST_WAITS = 8, MOST_LISTED = 8 };
enum { ITEM_ANY = -1, ITEM_OTHER_JOB = -2 };

enum item_kind {
    ITEM_NONE,
    ITEM_SEND,
    ITEM_RECEIVE,
    ITEM_PROBE,
    ITEM_MESSAGE, /* has arrived, and no receive wants it */
    ITEM_TARGET,  /* of a window, say: it need not be the rank that holds things up */
    ITEM_KINDS
};

/* Only the tags of PURPOSE_USER are the program's own. */
enum item_purpose {
    PURPOSE_USER,
    PURPOSE_COLLECTIVE,
    PURPOSE_PARTITIONED,
    PURPOSE_EPOCH, /* the signal of an MPI_Win_post or an MPI_Win_complete */
    PURPOSES
};

/* An operation or a message, or several with one envelope. */
struct item {
    uint8_t kind, purpose;
    uint8_t is_matched, peer_is_neighbour;
    int32_t peer; /* a rank, ITEM_ANY or ITEM_OTHER_JOB */
    int32_t tag;  /* or ITEM_ANY */
    uint32_t context;
    uint64_t count, bytes;
    char communicator[BOARD_NAME]; /* empty if there is none */
};

struct item_list {
    uint64_t total; /* counts those that are not listed too */
    uint64_t length;
    struct item items[MOST_LISTED];
};

/* One thread's wait, or its loop of tests. */
struct wait {
    uint64_t began_ns, is_polling;
    char call[BOARD_NAME], caller[BOARD_PATH]; /* empty if the stack does not tell */
    struct item awaited;
    struct item missed, queued; /* a receive, and a message that it fails to match by one field */
};

enum { TRANSPORT_SHM, TRANSPORT_NETWORK, TRANSPORTS };

struct flow {
    uint64_t messages, bytes;
};

struct traffic {
    struct flow sent[TRANSPORTS], received[TRANSPORTS];
};

struct snapshot {
    uint64_t digest;   /* of the rest, since a reader may catch a write halfway */
    uint64_t taken_ns; /* 0 before the first */
    struct traffic traffic;
    struct item_list pending, unmatched;
    char network[BOARD_NAME]; /* the provider, or empty */
    uint64_t wait_count;
    struct wait waits[MOST_WAITS];
};

struct identity {
    uint64_t version;
    uint64_t job, started_ns;
    int32_t rank, size;
    uint32_t is_threaded, is_starting;
    char host[BOARD_NAME], program[BOARD_NAME];
};

struct board {
    struct identity identity;
    _Atomic uint64_t asked_ns; /* the rank clears it once the question is old */
    struct snapshot snapshot;
};

static inline uint64_t snapshot_digest(const struct snapshot *snapshot)
{
    return hash_bytes(HASH_START, &snapshot->taken_ns, sizeof *snapshot - sizeof snapshot->digest);
}

#endif
