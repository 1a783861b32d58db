/* Makes what was read from another process's board safe to print. Afterwards all its text is
 * terminated, valid UTF-8 and free of control characters, and its counts and kinds are in range. */
#ifndef METHANE_CLEAN_H
#define METHANE_CLEAN_H

#include "board.h"

void clean_identity(struct identity *identity);
void clean_snapshot(struct snapshot *snapshot);

#endif
