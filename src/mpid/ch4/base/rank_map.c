/* Builds rank maps, and counts the users of their tables. */
#include "rank_map.h"

#include <stdlib.h>

bool rank_map_build(struct rank_map *map, int size, rank_source *peer_of, const void *context)
{
    *map = (struct rank_map){.size = size, .first = size > 0 ? peer_of(context, 0) : 0};
    if (size > 1)
        map->stride = peer_of(context, 1) - map->first;
    int regular = 2;
    while (regular < size && peer_of(context, regular) == map->first + (long)regular * map->stride)
        regular++;
    if (regular >= size)
        return true;

    map->table = malloc(sizeof *map->table + (size_t)size * sizeof *map->table->peers);
    if (!map->table)
        return false;
    atomic_init(&map->table->users, 1);
    for (int rank = 0; rank < size; rank++)
        map->table->peers[rank] = peer_of(context, rank);
    return true;
}

struct rank_map rank_map_share(const struct rank_map *map)
{
    if (map->table)
        atomic_fetch_add(&map->table->users, 1);
    return *map;
}

void rank_map_release(struct rank_map *map)
{
    if (map->table && atomic_fetch_sub(&map->table->users, 1) == 1)
        free(map->table);
    *map = (struct rank_map){0};
}

int rank_map_find(const struct rank_map *map, int peer)
{
    int rank = map->table || map->stride == 0 ? 0 : (peer - map->first) / map->stride;
    while (map->table && rank < map->size && map->table->peers[rank] != peer)
        rank++;
    return rank >= 0 && rank < map->size && rank_map_peer(map, rank) == peer ? rank : -1;
}
