/* Both kinds of copy move exactly their bytes, at any alignment and any distance within a page. */
#include "../random.h"
#include "base/stream.h"

int main(void)
{
    enum { ROOM = 6 * SMALL_PAGE, UNTOUCHED = 0x5a };
    static alignas(SMALL_PAGE) char from[ROOM];
    static alignas(SMALL_PAGE) char to[ROOM];
    uint64_t random = test_seed();
    for (int i = 0; i < ROOM; i++)
        from[i] = (char)random_below(&random, 80);
    for (int trial = 0; trial < 4000; trial++) {
        int start = random_below(&random, 100);
        int place = start + random_below(&random, 40);
        int size = random_size(&random, 14);
        memset(to, UNTOUCHED, sizeof to);
        if (trial % 2)
            copy_bytes(to + place, from + start, (size_t)size);
        else
            stream_copy(to + place, from + start, (size_t)size);
        stream_finish();
        CHECK(memcmp(to + place, from + start, (size_t)size) == 0);
        CHECK(to[place + size] == UNTOUCHED && (place == 0 || to[place - 1] == UNTOUCHED));
    }
    return 0;
}
