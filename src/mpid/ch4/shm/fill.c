/* Copies a payload into a ring, by ordinary stores or by streaming ones.
 *
 * Between cores that share a cache, ordinary stores win. Between those that do not, each line must
 * first be taken from the reader and is then fetched from us; streaming it through memory instead
 * measured three times as fast (4 MiB in 0.2 ms against 0.63, across two EPYC core complexes). */
#include "base/stream.h"
#include "shm_link.h"

/* Streaming must win by a margin, since it also slows the reader, which the writer's timing does
 * not see. But it ends in a wait for memory, as long as streaming about this much takes, and a
 * reader of ordinary stores has an unseen wait to match. */
enum { FINAL_WAIT_IN_BYTES = 3 * KIB / 2 };

static struct duel_rules streaming_against_ordinary(size_t size)
{
    float margin = 1.1F * (float)size / (float)(size + FINAL_WAIT_IN_BYTES);
    return (struct duel_rules){.streak = 1, .pause = 32, .margin = margin};
}

static void stream_buffer(char *body, const struct buffer *buffer, size_t position, size_t size)
{
    if (!buffer->layout)
        stream_copy(body, buffer->base + position, size);
    alignas(CACHE_LINE) char packed[2 * KIB];
    for (size_t done = 0; buffer->layout && done < size; done += sizeof packed) {
        size_t part = smaller(sizeof packed, size - done);
        buffer_read(buffer, position + done, packed, part);
        stream_copy(body + done, packed, part);
    }
    stream_finish();
}

static void fill_by_duel(struct link *link, void *body, const struct buffer *buffer,
                         size_t position, size_t size)
{
    size_t size_class = smaller(log2_of(size / LEAST_STREAMED), STORE_SIZE_CLASSES - 1);
    struct duel *duel = &shm_link_of(link)->store_duels[buffer->layout != NULL][size_class];
    struct duel_rules rules = streaming_against_ordinary(size);
    struct duel_turn turn = duel_next(duel, &rules);
    uint64_t start = turn.timed ? now_ns() : 0;
    if (turn.rival)
        stream_buffer(body, buffer, position, size);
    else
        buffer_read(buffer, position, body, size);
    if (turn.timed) {
        atomic_thread_fence(
            memory_order_seq_cst); /* wait for the stores, which are what is being timed */
        duel_report(duel, &rules, turn.rival, now_ns() - start, size);
    }
}

void shm_fill(struct link *link, void *body, const struct buffer *buffer, size_t position,
              size_t size)
{
    if (CAN_STREAM && size >= LEAST_STREAMED)
        fill_by_duel(link, body, buffer, position, size);
    else
        buffer_read(buffer, position, body, size);
}
