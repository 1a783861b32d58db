/* Loads libfabric, with the settings that make its providers safe for MPI. */
#include "library.h"
#include "device.h"
#include "peers.h"
#include "settings.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <signal.h>

struct libfabric libfabric;

/* The user's own value of any of these stands. */
static const char *const provider_settings[][2] = {
    /* Libraries that providers bring in would take over fatal signals. */
    {"IPATH_NO_BACKTRACE", "1"},
    {"HFI_NO_BACKTRACE", "1"},
    /* tcp stops reading from a peer once it holds more unmatched messages than this, or a larger
     * one, and a later message that a receive waits for then never arrives. Credit bounds them. */
    {"FI_TCP_MAX_SAVED", "100000000"},
    {"FI_TCP_MAX_SAVED_SIZE", "2000000000"}, /* above it, tcp adds a rendezvous to ours */
    /* Over TCP, rxm sends anything longer only once it is matched, and only while we poll. */
    {"FI_OFI_RXM_EAGER_LIMIT", "69632"},
    /* rxm's default takes 50 MB and 30 ms more, for buffers that our own make needless. */
    {"FI_OFI_RXM_MSG_RX_SIZE", "128"},
    /* The thread of sockets would spin for 10 ms after each event, on a core that a rank needs. */
    {"FI_SOCKETS_PE_WAITTIME", "0"},
};

static const char *const key_variables[][2] = {
    {"psm2", "FI_PSM2_UUID"}, {"psm3", "FI_PSM3_UUID"}, {"opx", "FI_OPX_UUID"}};

void library_set_job_key(void)
{
    char key[40];
    snprintf(key, sizeof key, "%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%012" PRIx64,
             own_job.provider_key >> 32, own_job.provider_key >> 16 & 0xffff,
             own_job.provider_key & 0xffff, own_job.id >> 48, own_job.id << 16 >> 16);
    for (size_t i = 0; i < COUNT_OF(key_variables); i++)
        setenv(key_variables[i][1], key, false);
}

uint32_t library_job_key(const char *provider)
{
    for (size_t i = 0; i < COUNT_OF(key_variables); i++) {
        const char *key = getenv(key_variables[i][1]);
        if (key && strcmp(provider, key_variables[i][0]) == 0)
            return (uint32_t)hash_bytes(HASH_START, key, strlen(key));
    }
    return 0;
}

static void prepare_environment(void)
{
    for (size_t i = 0; i < COUNT_OF(provider_settings); i++)
        setenv(provider_settings[i][0], provider_settings[i][1], false);
    char peers[24]; /* providers size their queues by it */
    snprintf(peers, sizeof peers, "%zu", larger((size_t)MPIR_Process.size, 16));
    setenv("FI_UNIVERSE_SIZE", peers, false);
}

/* It is never unloaded: providers leave threads and exit handlers behind. */
static int load(void)
{
    prepare_environment();
    void *library = dlopen(settings.ofi_library, RTLD_NOW | RTLD_LOCAL);
    if (library)
        libfabric = (struct libfabric){dlsym(library, "fi_getinfo"),  dlsym(library, "fi_freeinfo"),
                                       dlsym(library, "fi_dupinfo"),  dlsym(library, "fi_fabric"),
                                       dlsym(library, "fi_strerror"), dlsym(library, "fi_version")};
    if (libfabric.getinfo && libfabric.dupinfo && libfabric.version)
        return MPI_SUCCESS;
    libfabric = (struct libfabric){0};
    return device_error(MPI_ERR_OTHER,
                        "%s cannot load libfabric: %.120s. Install it (Debian: libfabric1), or "
                        "name it in MPIR_CVAR_CH4_OFI_LIBRARY.",
                        host_name(), dlerror());
}

int library_with(int (*use)(void *context), void *context)
{
    struct sigaction handlers[SIGSYS + 1]; /* the last of the ordinary signals */
    for (int signal = 1; signal <= SIGSYS; signal++)
        sigaction(signal, NULL, &handlers[signal]);
    int error = libfabric.getinfo ? MPI_SUCCESS : load();
    if (!error)
        error = use(context);
    for (int signal = 1; signal <= SIGSYS; signal++)
        sigaction(signal, &handlers[signal], NULL);
    return error;
}
