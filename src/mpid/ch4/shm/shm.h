/* The shared-memory transport. Beyond the common operations, the generic layer calls these directly
 * on a link that is `local`. */
#ifndef METHANE_SHM_H
#define METHANE_SHM_H

#include "generic/buffer.h"
#include "ticket.h"
#include "transport.h"

extern const struct transport shm_transport;

/* Collective over the node. */
int shm_init(bool threaded);

/* The cores that the node's ranks may run on, as far as they have started. */
int shm_core_count(void);

void shm_finalize(void);

/* Tells the node that this rank will receive nothing more. */
void shm_begin_finalizing(void);
bool shm_peer_is_finalizing(const struct link *link);

/* A count that changes whenever the peer reads a packet of ours, or we read one of its. */
uint32_t shm_peer_activity(const struct link *link);

/* Whether a process on this node has ended, or finalized. Slow. */
bool shm_is_gone(int peer);

int shm_open_port(struct lane *lane);
void shm_close_port(struct lane *lane);
bool shm_poll(struct lane *lane);

/* Reserve, fill and commit in one. Returns false if there is no room. */
bool shm_send(struct link *link, struct packet header, const void *bytes, size_t size);

/* Watches this one peer's ring for a while, and returns its next packet's header, or NULL. The
 * caller may deal with the packet and consume it, or leave it for shm_poll(). */
const struct packet *shm_await(struct link *link, unsigned looks, const void **body, size_t *size);
bool shm_has_packet(const struct link *link); /* in its ring, that is */
void shm_consume(struct link *link, size_t size);

/* Watches all rings for a while, and returns one that has a packet, or NULL. They take turns. */
struct link *shm_await_any(struct lane *lane, unsigned looks);

/* If an answer may be on its way, watches for it for a moment. Returns whether it watched. */
bool shm_watch(struct link *link);

/* buffer_read() into a reserved body, by the stores that reach the peer fastest. */
void shm_fill(struct link *link, void *body, const struct buffer *buffer, size_t position,
              size_t size);

/* Asks peers to ring the doorbell. Returns false if that still stands from before. Otherwise the
 * caller must poll once more before it sleeps. */
bool shm_announce_sleep(bool for_room);
void shm_wake_self(void);

/* The ticket that an offer from this peer names. */
struct ticket shm_find_ticket(struct link *link, const struct offer *offer);

/* Direct copies */

enum shm_direction { SHM_READ, SHM_WRITE };

struct place shm_place_of(const struct buffer *buffer);
bool shm_can_reach(struct link *link, const struct place *place);

/* Copies between `local` and the peer's memory at `position` within `place`. After a failure, which
 * a sandbox can cause at any time, some of the bytes may have been copied. */
bool shm_copy(struct link *link, enum shm_direction direction, const struct place *place,
              size_t position, void *local, size_t size);

#endif
