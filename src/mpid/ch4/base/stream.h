/* Copies by streaming stores, which write to memory and bypass the caches. They neither fetch the
 * lines that they overwrite nor take them from another core. Without them, these are plain copies.
 */
#ifndef METHANE_STREAM_H
#define METHANE_STREAM_H

#include "basics.h"

#ifdef __SSE2__
#include <emmintrin.h>

enum { CAN_STREAM = true };

/* Must be followed by stream_finish(), since a release store does not order these. */
static inline void stream_copy(char *to, const char *from, size_t size)
{
    size_t head = smaller(size, -(uintptr_t)to % CACHE_LINE);
    size_t end = size - (size - head) % CACHE_LINE;
    memcpy(to, from, head);
    for (size_t line = head; line < end; line += CACHE_LINE)
#pragma GCC unroll 4
        for (size_t at = line; at < line + CACHE_LINE; at += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
    memcpy(to + end, from + end, size - end);
}

static inline void stream_finish(void)
{
    _mm_sfence();
}
#else
enum { CAN_STREAM = false };

static inline void stream_copy(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
}

static inline void stream_finish(void)
{
}
#endif

/* Whether this much data, with its source and a neighbour's as large, would fill the last cache. It
 * is then quicker to stream it, since it would not stay there. */
bool stream_suits(size_t size);

#endif
