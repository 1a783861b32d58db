/* The packets that ranks exchange, on every transport. Fields are in the machine's byte order: a
 * job's hosts must agree on it. An id is the handle of a request on the rank that it names. */
#ifndef METHANE_WIRE_H
#define METHANE_WIRE_H

#include <assert.h>
#include <stdint.h>

enum packet_kind {
    PACKET_TRANSPORT = 0, /* a transport's own business; never passed up */

    /* These four start a message. Their header holds its envelope. */
    PACKET_EAGER = 1, /* body: the payload */
    PACKET_SYNC = 2,  /* body: the payload, then struct offer */
    PACKET_SPLIT = 3, /* body: the first part; the `rest` follows at once, in PACKET_PARTs */
    PACKET_OFFER = 4, /* body: struct offer and struct place; the payload waits for a match */

    PACKET_PART = 5,     /* body: the next part of the link's last PACKET_SPLIT */
    PACKET_FINISHED = 6, /* id: a send that was matched and has nothing left to do */
    PACKET_CREDIT = 7,   /* amount: eager credit that the sender may spend again */

    PACKET_ACCEPT = 8,  /* id: the offered send; amount: bytes wanted; body: struct acceptance */
    PACKET_DATA = 9,    /* id: the receive; amount: the body's position in the message */
    PACKET_COPIED = 10, /* id: a send or receive; amount: bytes that the peer copied directly */
    PACKET_RESUME = 11, /* id: a send with parts to claim again, unless it is over */

    PACKET_RECALL = 12,   /* envelope and body (struct offer): a message to drop if unmatched */
    PACKET_RECALLED = 13, /* id: a send whose message was dropped; amount: its serial */
    PACKET_UNSEEN = 14,   /* id, amount: likewise, but it may be in the provider; ask again */

    /* One-sided communication; see rma/wire.h. */
    PACKET_BATCH = 15,
    PACKET_LOCK = 16,
    PACKET_UNLOCK = 17,
    PACKET_DONE = 18,

    PACKET_KINDS
};

/* The host's context ids have 20 bits. Higher ones are the device's, and never go to a provider. */
enum {
    HOST_CONTEXT_BITS = 20,
    CONTEXT_COLLECTIVE = 1 << HOST_CONTEXT_BITS,
    CONTEXT_PARTITION_SETUP = 2 << HOST_CONTEXT_BITS,
    CONTEXT_PARTITION_DATA = 3 << HOST_CONTEXT_BITS,
    CONTEXT_ALARM = 4 << HOST_CONTEXT_BITS, /* see insight/timeout.c */
    CONTEXT_EPOCH = 5 << HOST_CONTEXT_BITS, /* see rma/active.c */
};

enum { MOST_EAGER = 64 * 1024 }; /* bytes of payload that a message can bring unasked */

/* Each packet has this header, and a body whose size the transport reports. */
struct packet {
    uint16_t kind;
    uint16_t rest; /* bytes; only in a PACKET_SPLIT */
    union {
        uint32_t context;
        uint32_t id;
    };
    union {
        struct {
            int32_t source, tag;
        };
        uint64_t amount;
    };
};
static_assert(sizeof(struct packet) == 16, "wire format");

struct offer {
    uint64_t size;
    uint64_t ticket; /* on a node: the name of the send's ticket; otherwise 0 */
    uint32_t send;   /* the id to answer */
    uint32_t serial; /* tells apart the sends that used one id or one ticket */
};
static_assert(sizeof(struct offer) == 24, "wire format");

enum { PLACE_BLOCK_UNIT = 64 * 1024 };

/* Where a buffer is, for copies that bypass packets. Only the transport reads the last three. */
struct place {
    uint32_t reachable;  /* 0: it can be moved only in packets */
    uint32_t block_size; /* in PLACE_BLOCK_UNITs, if it lies in a block of shared memory, or 0 */
    uint64_t block;      /* that block's name */
    uint64_t address;    /* its offset in the block, or its address in the owner's memory */
};
static_assert(sizeof(struct place) == 24, "wire format");

struct acceptance {
    uint32_t receive; /* the id to deliver to */
    uint32_t direct;  /* 1: copy to `place` by preference; 0: only if packets make no headway */
    struct place place;
};
static_assert(sizeof(struct acceptance) == 32, "wire format");

/* The payloads of messages in CONTEXT_PARTITION_SETUP and _DATA; see partitioned.c. */

struct partition_setup {
    uint64_t size; /* of all the sender's partitions */
    uint32_t partitions;
    int32_t channel; /* the tag of its notices and payloads */
};
static_assert(sizeof(struct partition_setup) == 16, "wire format");

struct partition_notice {
    uint32_t first, count; /* the partitions that the channel's next message holds */
};
static_assert(sizeof(struct partition_notice) == 8, "wire format");

#endif
