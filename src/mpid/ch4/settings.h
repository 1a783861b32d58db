/* The device's settings, read once from the environment. Their table is in settings.c. */
#ifndef METHANE_SETTINGS_H
#define METHANE_SETTINGS_H

#include <stddef.h>
#include <stdio.h>

enum choice { CHOICE_AUTO, CHOICE_ON, CHOICE_OFF };
enum netmod_kind { NETMOD_OFI, NETMOD_VERBS };
enum ofi_mode { OFI_MODE_AUTO, OFI_MODE_TAGGED, OFI_MODE_AM };
enum ofi_rma { OFI_RMA_AUTO, OFI_RMA_NATIVE, OFI_RMA_AM };

enum { SETTING_TEXT_CAPACITY = 384 };

struct settings {
    int verbose;
    int warn_unused;
    int progress_timeout_s;
    int eager_limit;
    int eager_budget;
    int connect_timeout_s;
    int shm_ring_size;
    int shm_rings;
    int shm_direct; /* enum choice */
    int netmod;     /* enum netmod_kind */
    int ofi_mode;   /* enum ofi_mode */
    int ofi_rma;    /* enum ofi_rma */
    char ofi_interface[SETTING_TEXT_CAPACITY];
    char ofi_library[SETTING_TEXT_CAPACITY];
    int ofi_triggers;
    char verbs_devices[SETTING_TEXT_CAPACITY];
    int verbs_credits;
    int verbs_fast_peers;
};

extern struct settings settings;

/* Returns an MPI error that names the first bad value, if there is one. */
int settings_load(void);

/* Makes the settings MPI_T control variables. */
void settings_register(void);

/* The name of the setting at this place in the table, or NULL after the last. */
const char *settings_name(size_t index);

/* The reference for a terminal, with the values that are set. */
void settings_print(FILE *out);

/* The reference as docs/settings.md has it. */
void settings_print_markdown(FILE *out);

#endif
