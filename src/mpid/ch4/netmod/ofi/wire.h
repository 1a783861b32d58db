/* What the OFI netmod puts on the wire, in the machine's byte order. */
#ifndef METHANE_OFI_WIRE_H
#define METHANE_OFI_WIRE_H

#include "generic/wire.h"

/* A frame is one untagged message: this header, then records, each padded to 8 bytes. */
struct frame_header {
    uint64_t secret; /* the receiving job's */
    uint32_t sender; /* a process number */
    uint32_t sequence;
};
static_assert(sizeof(struct frame_header) == 16, "wire format");

struct record {
    struct packet header;
    uint32_t size, unused;
    char body[];
};
static_assert(sizeof(struct record) == 24, "wire format");

enum {
    FRAME_BODY_LIMIT = MOST_EAGER + 1024,
    FRAME_CAPACITY = sizeof(struct frame_header) + sizeof(struct record) + FRAME_BODY_LIMIT,
};

/* Close to wrapping around, so that every job that talks for a while tries that. */
#define FIRST_SEQUENCE (UINT32_MAX - 100)

/* The id of a PACKET_TRANSPORT. A hello asks for a welcome. */
enum greeting { GREETING_HELLO = 1, GREETING_WELCOME = 2 };

/* The match bits of a tagged message, from the lowest: MPI's tag, the context, and two flags. The
 * source rank is in the completion data. A bulk transfer has only its flag and a receive's id, and
 * a relay's message has both flags. */
enum { MATCH_FLAG_PACKET = 1, MATCH_FLAG_BULK = 2, MATCH_FLAGS_RELAY = 3, MATCH_FLAG_BITS = 2 };

/* With MATCH_FLAG_PACKET, a tagged message is not a payload but this, and then a packet's body. */
struct matched_prefix {
    uint64_t secret;
    uint32_t sender;
    uint32_t kind;
};
static_assert(sizeof(struct matched_prefix) == 16, "wire format");

#endif
