/* Tells the host's dead variables by their names, and finds what a misspelt one was meant to be. */
#include "unused_settings.h"
#include "base/basics.h"
#include "settings.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

enum { MOST_DEAD = 256, LONGEST_NAME = 96, MOST_SLIPS = 3 };

static const char PREFIX[] = "MPIR_CVAR_";
static const char BORROWED[] = "MPIR_CVAR_CH4_COMM_CONNECT_TIMEOUT"; /* by dynamic/join.c */

/* The host's variables that do nothing with this device. */
static const char *dead[MOST_DEAD];
static size_t dead_count;

static bool is_dead(const char *name)
{
    static const char marks[][16] = {
        "_CH3_",        "_CH4_",        "_NEMESIS_",   "_OFI_",         "_UCX_",
        "_POSIX_",      "_SHM_",        "_IPC_",       "_GENQ_",        "_INTRANODE",
        "_COMPOSITION", "_HCOLL",       "_YIELD",      "_GPU",          "_YAKSA_",
        "_SINGLE_HOST", "_MULTI_LEADS", "_PER_LEADER", "_COPY_OFFSETS", "_DEBUG_PROGRESS"};
    /* Start-up asks about hundreds of names, so a mark's first four letters are tried at once. */
    const char *end = name + strlen(name);
    for (const char *word = name + strlen(PREFIX) - 1; word && end - word >= 4;
         word = strchr(word + 1, '_'))
        for (size_t i = 0; i < COUNT_OF(marks); i++)
            if (memcmp(word, marks[i], 4) == 0 && strncmp(word, marks[i], strlen(marks[i])) == 0)
                return strcmp(name, BORROWED) != 0;
    return false;
}

bool unused_settings_claim(const char *name)
{
    if (dead_count > 0 && name == dead[0]) /* MPI_T is being initialised again */
        dead_count = 0;
    if (!is_dead(name))
        return false;
    if (dead_count < MOST_DEAD)
        dead[dead_count++] = name;
    return true;
}

/* The letters to add, drop or change, ignoring case. Both are shorter than LONGEST_NAME. */
static size_t slips_between(const char *a, const char *b)
{
    size_t length = strlen(b);
    size_t row[LONGEST_NAME];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (toupper((unsigned char)*a) != b[j - 1]);
            diagonal = row[j];
            row[j] = smaller(changed, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

/* "EAGER_LIMIT" for MPIR_CVAR_CH4_EAGER_LIMIT, and for the like under MPICH's other prefixes. */
static const char *stem_of(const char *name)
{
    static const char *const prefixes[] = {PREFIX, "MPIR_PARAM_", "MPICH_", "CH4_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            name += strlen(prefixes[i]);
    return name;
}

/* The setting that the user may have meant, or NULL. */
static const char *nearest_setting(const char *name)
{
    static const char *const successors[][2] = {
        {"OFI_USE_PROVIDER", "FI_PROVIDER"},
        {"DEBUG_PROGRESS_TIMEOUT", "MPIR_CVAR_PROGRESS_TIMEOUT"},
        {"OFI_ENABLE_TAGGED", "MPIR_CVAR_CH4_OFI_MODE"},
        {"OFI_ENABLE_RMA", "MPIR_CVAR_CH4_OFI_RMA"},
        {"OFI_EAGER_MAX_MSG_SIZE", "MPIR_CVAR_CH4_EAGER_LIMIT"}};
    for (size_t i = 0; i < COUNT_OF(successors); i++)
        if (strcmp(stem_of(name), successors[i][0]) == 0)
            return successors[i][1];
    const char *nearest = NULL;
    size_t fewest = MOST_SLIPS + 1;
    for (size_t i = 0; settings_name(i); i++) {
        size_t slips = slips_between(stem_of(name), stem_of(settings_name(i)));
        if (slips < fewest) {
            fewest = slips;
            nearest = settings_name(i);
        }
    }
    return nearest;
}

static bool is_of_other_device(const char *name)
{
    for (size_t i = 0; i < dead_count; i++)
        if (strcmp(stem_of(name), stem_of(dead[i])) == 0)
            return true;
    return false;
}

/* mpiexec sets or reads these itself. */
static bool is_of_launcher(const char *name)
{
    static const char *const stems[] = {"CH3_INTERFACE_HOSTNAME", "CH3_PORT_RANGE",
                                        "NEMESIS_TCP_NETWORK_IFACE"};
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (strcmp(stem_of(name), stems[i]) == 0)
            return true;
    return false;
}

static void warn_if_unused(const char *name)
{
    const char *nearest = nearest_setting(name);
    if ((nearest && strcmp(name, nearest) == 0) || strcmp(name, BORROWED) == 0 ||
        is_of_launcher(name))
        return;
    bool is_ours_mistyped = nearest && strcasecmp(stem_of(name), stem_of(nearest)) == 0;
    bool is_mpichs = !is_ours_mistyped && is_of_other_device(name);
    bool looks_like_ours = strncasecmp(name, "MPIR_CVAR_CH4_", strlen("MPIR_CVAR_CH4_")) == 0;
    if (!is_mpichs && !looks_like_ours && !nearest)
        return;
    fprintf(stderr, "Methane: %s %s, and does nothing. %s%s%s\n", name,
            is_mpichs ? "is a setting of MPICH's own device" : "is not a setting",
            nearest ? "Did you mean " : "methane-info lists the settings.", nearest ? nearest : "",
            nearest ? "?" : "");
}

void unused_settings_warn(void)
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncasecmp(*entry, "MPI", 3) != 0 || stem_of(*entry) == *entry)
            continue;
        char name[LONGEST_NAME];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        warn_if_unused(name);
    }
}
