// What every call goes through: the lock, the trace, faults, and the life cycle.
#include "standin.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int inits, in_flight;

// These need nothing of a GPU, so a fault reaches them only by name.
static bool spared_by_wildcard(const char *function) {
    return strstr(function, "Shutdown") || strstr(function, "Free") || strstr(function, "EventSetWait");
}

static const struct line *fault(const char *key, const char *function, device_t device) {
    device_t parent = device ? handle_of(device->gpu, WHOLE_GPU) : NULL;
    for (const struct line *line = last_with(key); line; line = line->earlier) {
        if (!applies(line, device, key, now) && !applies(line, parent, key, now)) continue;
        if (!strcmp(line->words[0], function) || (!strcmp(line->words[0], "*") && !spared_by_wildcard(function)))
            return line;
    }
    return NULL;
}

void pause_unlocked(double ms) {
    long long ns = ms * 1e6;
    struct timespec left = {ns / 1000000000, ns % 1000000000};
    pthread_mutex_unlock(&lock);
    while (nanosleep(&left, &left)) continue;
    pthread_mutex_lock(&lock);
    refresh();
}

static void trace(const char *function) {
    static int file = -1;
    if (!find(NULL, "trace")) return;
    if (file < 0) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s.calls", scenario_path());
        if ((file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) < 0) die("cannot write", path);
    }
    dprintf(file, "%s\n", function);
}

nvmlReturn_t enter(const char *function, device_t device) {
    static const char *exclusive; // Init or Shutdown, while it runs
    pthread_mutex_lock(&lock);
    bool initialises = !strcmp(function, "nvmlInit_v2");
    if (in_flight++ && exclusive) die("a call overlaps", exclusive);
    exclusive = initialises || !strcmp(function, "nvmlShutdown") ? function : NULL;
    if (in_flight > 1 && exclusive) die("a call overlaps", exclusive);
    if (!inits && !initialises) die("called with NVML not initialised", function);
    refresh();
    trace(function);

    const struct line *line = fault("latency", function, device);
    if (line) pause_unlocked(line->values[0]);
    while (fault("hang", function, device)) pause_unlocked(20);
    if ((line = fault("fail", function, device))) return line->error;
    return device && !spared_by_wildcard(function) && !exists(device) ? NVML_ERROR_INVALID_ARGUMENT : NVML_SUCCESS;
}

void leave(nvmlReturn_t *unused) {
    (void)unused;
    in_flight--;
    pthread_mutex_unlock(&lock);
}

nvmlReturn_t nvmlInit_v2(void) {
    ENTER(NULL);
    inits++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void) {
    ENTER(NULL);
    inits--;
    return NVML_SUCCESS;
}
