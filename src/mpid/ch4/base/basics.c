/* The part of basics.h that must not be inlined. */
#include "basics.h"

/* A compiler that knew the bound on a piece would use the string instruction itself. */
NOINLINE void copy_in_pieces(char *to, const char *from, size_t size)
{
    void *(*volatile library_copy)(void *, const void *, size_t) = memcpy;
    for (size_t done = 0; done < size; done += LONGEST_PIECE)
        library_copy(to + done, from + done, smaller(LONGEST_PIECE, size - done));
}
