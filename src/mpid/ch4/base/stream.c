/* Says when streaming suits, from the size of the last cache. */
#include "stream.h"

#include <stdio.h>

/* sysconf() would give the sum of a processor's caches, of which a core may reach only one. */
static size_t last_cache_size(void)
{
    size_t kib = 0;
    FILE *file = fopen("/sys/devices/system/cpu/cpu0/cache/index3/size", "re");
    bool is_known = file && fscanf(file, "%zu", &kib) == 1 && kib > 0;
    if (file)
        fclose(file);
    return is_known ? kib * KIB : SIZE_MAX;
}

bool stream_suits(size_t size)
{
    static _Atomic size_t cache_size;
    if (!CAN_STREAM || size < MIB)
        return false;
    if (!cache_size)
        cache_size = last_cache_size();
    return size > cache_size / 4;
}
