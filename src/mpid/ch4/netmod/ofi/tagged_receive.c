/* Posts receives to the provider, which is never left to truncate: providers disagree about that,
 * and some lose the connection. A buffer that any eager message fits is posted itself, and a
 * shorter or scattered one is stood in for. */
#include "generic/message.h"
#include "match_bits.h"
#include "tagged.h"

/* Providers search their receives in a list, and each stand-in is 64 KiB of address space. */
enum { MOST_POSTED = 1024 };

struct tagged_receive {
    struct operation operation;
    struct envelope wanted;
    char *landing;
    /* A packet may land on the user's bytes, and the message that it announces may be too short to
     * cover it, or be truncated to nothing. So these are put back. */
    char covered[MATCHED_PACKET_LIMIT];
    char stand_in[];
};

static size_t posted_count;

uint64_t tagged_wanted_bits(struct envelope wanted)
{
    return match_bits(ofi.tag_bits, 0, wanted.context,
                      wanted.tag == MPI_ANY_TAG ? 0 : (uint32_t)wanted.tag) ^
           ofi.disguise;
}

uint64_t tagged_ignored_bits(struct envelope wanted)
{
    uint32_t ignored = wanted.tag == MPI_ANY_TAG ? UINT32_MAX : ~(uint32_t)matched_tag_bits;
    return match_bits(ofi.tag_bits, MATCH_FLAG_PACKET, 0, match_bits_tag(ofi.tag_bits, ignored));
}

bool tagged_decode(const struct completion *completion, const void *bytes, struct matched *matched)
{
    uint64_t bits = completion->tag ^ ofi.disguise;
    *matched = (struct matched){.body = bytes, .size = completion->size};
    matched->header = (struct packet){.kind = PACKET_EAGER,
                                      .context = match_bits_context(ofi.tag_bits, bits),
                                      .source = (int32_t)completion->data,
                                      .tag = (int32_t)match_bits_tag(ofi.tag_bits, bits)};
    if (!(match_bits_flags(ofi.tag_bits, completion->tag) & MATCH_FLAG_PACKET))
        return matched->header.source >= 0;
    struct matched_prefix prefix;
    if (matched->size < sizeof prefix || matched->size > MATCHED_PACKET_LIMIT)
        return false;
    memcpy(&prefix, bytes, sizeof prefix);
    if (prefix.secret != own_job.network_secret ||
        (prefix.kind != PACKET_SYNC && prefix.kind != PACKET_OFFER))
        return false;
    matched->link = lane_link_from(&lanes[0], prefix.sender);
    matched->header.kind = (uint16_t)prefix.kind;
    matched->body = (const char *)bytes + sizeof prefix;
    matched->size -= sizeof prefix;
    return matched->link && !matched->link->local;
}

static ssize_t post_receive(struct operation *operation)
{
    struct tagged_receive *posted = CONTAINER_OF(operation, struct tagged_receive, operation);
    return fi_trecv(ofi.endpoint, posted->landing, MOST_EAGER, NULL, operation->link->address,
                    tagged_wanted_bits(posted->wanted), tagged_ignored_bits(posted->wanted),
                    operation);
}

static void deliver(struct tagged_receive *posted, const struct completion *completion)
{
    char packet[MATCHED_PACKET_LIMIT];
    const char *bytes = posted->landing;
    if (match_bits_flags(ofi.tag_bits, completion->tag) && bytes != posted->stand_in) {
        bytes = memcpy(packet, bytes, sizeof packet);
        memcpy(posted->landing, posted->covered, sizeof packet);
    }
    struct link *link = &posted->operation.link->link;
    struct matched matched;
    if (!tagged_decode(completion, bytes, &matched))
        link_reject(link, matched.header);
    receive_matched(posted->operation.transfer, link, matched.header, matched.body, matched.size);
}

static void on_received(struct operation *operation, const struct completion *completion)
{
    struct tagged_receive *posted = CONTAINER_OF(operation, struct tagged_receive, operation);
    posted_count--;
    if (operation->transfer) {
        operation->transfer->netmod = NULL;
        if (completion->error)
            receive_cancelled(operation->transfer);
        else
            deliver(posted, completion);
    }
    free(posted);
}

static bool post_to_provider(struct link *link, struct transfer *receive, struct envelope wanted)
{
    bool in_place = !receive->buffer.layout && receive->buffer.size >= MOST_EAGER;
    struct tagged_receive *posted = malloc(sizeof *posted + (in_place ? 0 : MOST_EAGER));
    if (!posted)
        return false;
    posted->operation = (struct operation){
        .post = post_receive, .done = on_received, .link = ofi_link_of(link), .transfer = receive};
    posted->wanted = wanted;
    posted->landing = in_place ? receive->buffer.base : posted->stand_in;
    if (in_place)
        memcpy(posted->covered, posted->landing, sizeof posted->covered);
    if (!operation_try(&posted->operation)) {
        free(posted);
        return false;
    }
    posted_count++;
    receive->netmod = &posted->operation;
    return true;
}

bool tagged_post(struct link *link, struct transfer *receive, struct envelope wanted)
{
    /* Half of the provider's queue is left for frames, catchers and bulk transfers. */
    bool has_room = posted_count < smaller(MOST_POSTED, ofi.info->rx_attr->size / 2);
    if (link && has_room && !catcher_is_engaged(wanted.context) &&
        post_to_provider(link, receive, wanted))
        return true;
    catcher_hold(receive, wanted.context);
    return false;
}

void tagged_cancel(struct transfer *receive)
{
    struct operation *operation = receive->netmod;
    operation->cancelling = true;
    fi_cancel(&ofi.endpoint->fid, operation);
}
