/* Maps a group's ranks to peers. Evenly spaced peers need no table, and copies share one. */
#ifndef METHANE_RANK_MAP_H
#define METHANE_RANK_MAP_H

#include "basics.h"

struct rank_table {
    atomic_int users;
    int peers[];
};

struct rank_map {
    int size;
    int first, stride;
    struct rank_table *table; /* if set, `first` and `stride` mean nothing */
};

typedef int rank_source(const void *context, int rank);

/* Returns false when out of memory. */
bool rank_map_build(struct rank_map *map, int size, rank_source *peer_of, const void *context);
struct rank_map rank_map_share(const struct rank_map *map);
void rank_map_release(struct rank_map *map);

/* The rank that has a peer, or -1. With a table, this is a search. */
int rank_map_find(const struct rank_map *map, int peer);

static inline int rank_map_peer(const struct rank_map *map, int rank)
{
    return map->table ? map->table->peers[rank] : map->first + rank * map->stride;
}

#endif
