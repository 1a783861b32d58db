/* Attributes, arithmetic and the clock. Nothing in base/ knows of MPI. */
#ifndef METHANE_BASICS_H
#define METHANE_BASICS_H

#include <assert.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE __attribute__((always_inline)) inline
/* A hint to inline an external function into other files, when linking. */
#define LINK_INLINE __attribute__((hot)) inline
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

enum {
    CACHE_LINE = 64,
    /* Words that different cores write stay this far apart, since lines are fetched in pairs. */
    SEPARATE = 128,
    SMALL_PAGE = 4096,
    KIB = 1 << 10,
    MIB = 1 << 20,
};

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t clamp(size_t value, size_t least, size_t most)
{
    return smaller(larger(value, least), most);
}

/* `unit` is a power of two. */
static inline size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

/* Rounded down; `value` is not zero. */
static inline unsigned log2_of(size_t value)
{
    return 63 - (unsigned)__builtin_clzll(value);
}

/* FNV-1a, continued from `hash`. */
#define HASH_START UINT64_C(0xcbf29ce484222325)
static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static inline uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/* Between two looks at a line that another core is about to write. Fewer loads in flight let the
 * line change hands sooner: a hop between distant cores measured 200 ns with this, 285 without. */
static ALWAYS_INLINE void spin_pause(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* On AMD's Zen 3, the string instruction behind a long memcpy is 17 times slower if the destination
 * lies 1 to 31 bytes further into its page than the source. That is common, since malloc() starts
 * large blocks 16 bytes in. Short pieces are copied without that instruction. */
enum { LONGEST_PIECE = 2 * KIB };

static inline bool copy_would_alias(const void *to, const void *from)
{
    return ((uintptr_t)to - (uintptr_t)from - 1) % SMALL_PAGE < 31;
}

void copy_in_pieces(char *to, const char *from, size_t size);

/* memcpy, without the call for a few bytes. With no bytes, the pointers may be null. */
static ALWAYS_INLINE void copy_bytes(void *to, const void *from, size_t size)
{
    char *out = to;
    const char *in = from;
    if (size > 16) {
        if (size > LONGEST_PIECE && copy_would_alias(out, in))
            copy_in_pieces(out, in, size);
        else
            memcpy(out, in, size);
    } else if (size >= 8) {
        memcpy(out, in, 8);
        memcpy(out + size - 8, in + size - 8, 8);
    } else if (size >= 4) {
        memcpy(out, in, 4);
        memcpy(out + size - 4, in + size - 4, 4);
    } else if (size > 0) {
        out[0] = in[0];
        out[size / 2] = in[size / 2];
        out[size - 1] = in[size - 1];
    }
}

static ALWAYS_INLINE bool same_bytes(const void *a, const void *b, size_t size)
{
    return size == 8 ? !memcmp(a, b, 8) : size == 4 ? !memcmp(a, b, 4) : !memcmp(a, b, size);
}

/* `base + offset`, where `base` may be null, as MPI_BOTTOM is. */
static inline char *address_at(const void *base, ptrdiff_t offset)
{
    return (char *)((uintptr_t)base + (uintptr_t)offset);
}

#endif
