/* Fills, sends and unpacks frames. A provider matches them to our buffers in order, but may
 * complete a long one after a later short one, so each carries a sequence number. */
#include "frames.h"
#include "wire.h"

enum { FRAMES_POSTED = 32, FRAMES_IN_FLIGHT_PER_LINK = 16, SPARE_FRAMES = 32 };

/* The kernel's buffers, and users' large ones, start early in a page. So a frame's bytes start in
 * the middle of one; see copy_would_alias(). */
struct frame {
    union {
        struct {
            struct operation operation;
            size_t size;
        };
        char half_page[SMALL_PAGE / 2];
    };
    union {
        struct frame_header header;
        char bytes[FRAME_CAPACITY];
    };
};

static struct frame *spares[SPARE_FRAMES];
static size_t spare_count;

static struct frame *frame_create(void)
{
    return aligned_alloc(SMALL_PAGE, round_up(sizeof(struct frame), SMALL_PAGE));
}

static struct frame *frame_of(struct operation *operation)
{
    return CONTAINER_OF(operation, struct frame, operation);
}

static size_t record_size(size_t body_size)
{
    return sizeof(struct record) + round_up(body_size, 8);
}

static size_t frame_limit(void)
{
    return smaller(FRAME_CAPACITY, ofi.largest_message);
}

size_t frames_packet_limit(void)
{
    size_t room = frame_limit() - sizeof(struct frame_header) - sizeof(struct record);
    return smaller(room - room % CACHE_LINE, MOST_EAGER);
}

/* Receiving */

static void on_greeting(struct link *link, struct packet header)
{
    if (header.id == GREETING_HELLO)
        link_send_control(link, (struct packet){PACKET_TRANSPORT, .id = GREETING_WELCOME}, NULL, 0);
}

void frames_deliver(struct link *link, const char *records, size_t size)
{
    for (size_t at = 0; at < size;) {
        const struct record *record = (const struct record *)(records + at);
        if (size - at < sizeof *record || record_size(record->size) > size - at)
            link_reject(link, (struct packet){.kind = PACKET_TRANSPORT});
        if (record->header.kind == PACKET_TRANSPORT)
            on_greeting(link, record->header);
        else
            packet_arrived(link, record->header, record->body, record->size);
        at += record_size(record->size);
    }
}

static void unpack(struct ofi_link *link, struct frame *frame)
{
    link->heard = true;
    link->next_in++;
    frames_deliver(&link->link, frame->bytes + sizeof frame->header,
                   frame->size - sizeof frame->header);
    operation_start(&frame->operation);
}

static struct frame *take_next_early(struct ofi_link *link)
{
    LIST_EACH (node, &link->early_frames) {
        struct frame *frame = CONTAINER_OF(node, struct frame, operation.node);
        if (frame->header.sequence == link->next_in) {
            list_remove(node);
            return frame;
        }
    }
    return NULL;
}

static void on_received(struct operation *operation, const struct completion *completion)
{
    struct frame *frame = frame_of(operation);
    frame->size = completion->size;
    bool genuine = !completion->error && frame->size >= sizeof frame->header &&
                   frame->header.secret == own_job.network_secret;
    struct link *sender = genuine ? lane_link_from(&lanes[0], frame->header.sender) : NULL;
    if (!sender || sender->local) {
        operation_start(operation);
        return;
    }
    struct ofi_link *link = ofi_link_of(sender);
    list_append(&link->early_frames, &operation->node);
    while ((frame = take_next_early(link)))
        unpack(link, frame);
}

static ssize_t post_receive(struct operation *operation)
{
    return fi_recv(ofi.endpoint, frame_of(operation)->bytes, FRAME_CAPACITY, NULL, FI_ADDR_UNSPEC,
                   operation);
}

int frames_open(void)
{
    for (int i = 0; i < FRAMES_POSTED; i++) {
        struct frame *frame = frame_create();
        if (!frame)
            return out_of_memory("network buffers");
        frame->operation = (struct operation){.post = post_receive, .done = on_received};
        operation_start(&frame->operation);
    }
    return MPI_SUCCESS;
}

void frames_close(void)
{
    while (spare_count > 0)
        free(spares[--spare_count]);
}

void frames_disconnect(struct ofi_link *link)
{
    free(link->filling);
    LIST_EACH (node, &link->early_frames)
        free(CONTAINER_OF(node, struct frame, operation.node));
}

/* Sending */

static void recycle(struct frame *frame)
{
    if (spare_count < SPARE_FRAMES)
        spares[spare_count++] = frame;
    else
        free(frame);
}

static void on_sent(struct operation *operation, const struct completion *completion)
{
    (void)completion;
    operation->link->link.undelivered--;
    recycle(frame_of(operation));
}

static ssize_t post_send(struct operation *operation)
{
    struct frame *frame = frame_of(operation);
    struct ofi_link *link = operation->link;
    struct iovec bytes = {frame->bytes, frame->size};
    struct fi_msg message = {&bytes, NULL, 1, link->address, operation, 0};
    return fi_sendmsg(ofi.endpoint, &message, completion_level(link));
}

bool frames_flush(struct link *generic)
{
    struct ofi_link *link = ofi_link_of(generic);
    struct frame *frame = link->filling;
    if (!frame)
        return true;
    if (frame->size <= ofi.inject_size && !peer_is_foreign(generic->peer)) {
        if (!endpoint_accepted(link,
                               fi_inject(ofi.endpoint, frame->bytes, frame->size, link->address)))
            return false;
        recycle(frame);
    } else {
        frame->operation = (struct operation){.post = post_send, .done = on_sent, .link = link};
        if (!operation_try(&frame->operation))
            return false;
        link->link.undelivered++;
    }
    link->filling = NULL;
    return true;
}

void *frames_reserve(struct link *generic, size_t size)
{
    struct ofi_link *link = ofi_link_of(generic);
    if (link->filling && link->filling->size + record_size(size) > frame_limit() &&
        !frames_flush(generic))
        return NULL;
    if (!link->filling) {
        if (link->link.undelivered >= FRAMES_IN_FLIGHT_PER_LINK)
            return NULL;
        struct frame *frame = spare_count > 0 ? spares[--spare_count] : frame_create();
        if (!frame)
            device_fatal(out_of_memory("network buffers"));
        frame->header =
            (struct frame_header){link->job->network_secret, own_number(), link->next_out++};
        frame->size = sizeof frame->header;
        link->filling = frame;
    }
    return link->filling->bytes + link->filling->size + sizeof(struct record);
}

void frames_commit(struct link *link, struct packet header, size_t size)
{
    struct frame *frame = ofi_link_of(link)->filling;
    struct record *record = (struct record *)(frame->bytes + frame->size);
    *record = (struct record){header, (uint32_t)size, 0};
    memset(record->body + size, 0, round_up(size, 8) - size);
    frame->size += record_size(size);
}

bool frames_acquainted(struct ofi_link *link)
{
    if (!link->heard && !link->greeted) {
        link->greeted = true;
        link_send_control(&link->link, (struct packet){PACKET_TRANSPORT, .id = GREETING_HELLO},
                          NULL, 0);
    }
    return link->heard;
}
