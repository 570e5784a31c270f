// The scenario file, its clock, and the value of a key at a time.
#include "standin.h"

#include <sys/stat.h>
#include <time.h>

struct line *lines;
int line_count;
double now;

static double epoch; // the wall clock at the first call

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

const char *scenario_path(void) {
    static char *path;
    if (!path) {
        const char *named = getenv("GPUWHY_STANDIN_SCENARIO");
        if (!named) die("not set", "GPUWHY_STANDIN_SCENARIO");
        path = strdup(named);
    }
    return path;
}

// Searching the lines at every call would be a fifth of what a benchmark measures.
static struct {
    const char *key; // every caller's is a constant, so its address will do
    const struct line *line;
} known[1021];

const struct line *last_with(const char *key) {
    size_t slot = (size_t)key % COUNT(known);
    if (known[slot].key != key) {
        known[slot].key = key;
        known[slot].line = NULL;
        for (int i = 0; i < line_count; i++)
            if (!strcmp(lines[i].key, key)) known[slot].line = &lines[i];
    }
    return known[slot].line;
}

static void link_lines(void) {
    memset(known, 0, sizeof known);
    for (int i = 0; i < line_count; i++)
        for (int j = 0; j < i; j++)
            if (lines[j].key == lines[i].key) lines[i].earlier = &lines[j];
}

// An xid line that the old file had too must not fire again.
static void inherit(struct line *line) {
    for (int i = 0; i < line_count; i++) {
        if (lines[i].key == line->key && !strcmp(lines[i].source, line->source)) {
            memcpy(line->fired, lines[i].fired, sizeof line->fired);
            lines[i].key = NULL;
            return;
        }
    }
}

static void load(FILE *file) {
    struct line *parsed = NULL, line;
    int count = 0;
    char *source = NULL;
    for (size_t size = 0; getline(&source, &size, file) >= 0;) {
        if (!parse_line(source, &line)) continue;
        inherit(&line);
        parsed = realloc(parsed, (count + 1) * sizeof line);
        parsed[count++] = line;
    }
    free(source);
    for (int i = 0; i < line_count; i++) free_line(&lines[i]);
    free(lines);
    lines = parsed;
    line_count = count;
    link_lines();
}

static void reload_if_changed(void) {
    static FILE *file; // kept open, so that the next version cannot get its inode
    static struct stat loaded;
    static long looked; // the second
    struct stat found;
    if (last_with("lazy") && looked == time(NULL)) return;
    looked = time(NULL);
    if (stat(scenario_path(), &found)) {
        if (file) return; // a test that has ended removes its files
        die("cannot read", scenario_path());
    }
    if (file && found.st_ino == loaded.st_ino && found.st_size == loaded.st_size &&
        !memcmp(&found.st_mtim, &loaded.st_mtim, sizeof found.st_mtim))
        return;
    if (file) {
        // The old lines hold until the new file was written.
        double written = found.st_ctim.tv_sec + found.st_ctim.tv_nsec / 1e9 - epoch;
        buffer_samples(find(NULL, "clock") || written < now ? now : written);
        fclose(file);
    }
    if (!(file = fopen(scenario_path(), "re"))) die("cannot read", scenario_path());
    fstat(fileno(file), &loaded);
    load(file);
}

void refresh(void) {
    static double start;
    if (!epoch) {
        epoch = seconds(CLOCK_REALTIME);
        start = seconds(CLOCK_MONOTONIC);
    }
    reload_if_changed();
    now = seconds(CLOCK_MONOTONIC) - start;
    now = value_or(NULL, "clock", now);
}

unsigned long long timestamp(double when) {
    return (long long)(epoch * 1e6) + (long long)((value_or(NULL, "clock_step", 0) + when) * 1e6 + 0.5);
}

static bool within(struct range range, int n) { return range.first <= n && n <= range.last; }

bool applies(const struct line *line, device_t device, const char *key, double when) {
    if (line->key[0] != key[0] || strcmp(line->key, key) || when < line->time.first || when >= line->time.last)
        return false;
    if (!device) return !line->names_gpu && within(line->slots, WHOLE_GPU);
    return within(line->gpus, device->gpu) && within(line->slots, device->slot);
}

// Of the lines before end that apply, the last one holds.
static const struct line *latest(const struct line *end, device_t device, const char *key, double when) {
    for (const struct line *line = last_with(key); line; line = line->earlier)
        if (line < end && applies(line, device, key, when)) return line;
    return NULL;
}

const struct line *find(device_t device, const char *key) { return latest(lines + line_count, device, key, now); }

static double evaluate(const struct line *line, device_t device, double when) {
    double elapsed = when - line->time.first;
    if (!line->counts) return line->value_count ? line->values[(long)(elapsed / line->step) % line->value_count] : 0;
    // A counter with no start goes on from where the line before it had got to.
    const struct line *before = line->value_count ? NULL : latest(line, device, line->key, line->time.first);
    return (before ? evaluate(before, device, line->time.first) : line->values[0]) + line->rate * elapsed;
}

nvmlReturn_t value_at(device_t device, const char *key, double when, double *value) {
    const struct line *line = latest(lines + line_count, device, key, when);
    if (!line) return NVML_ERROR_NOT_SUPPORTED;
    TRY(line->error);
    *value = evaluate(line, device, when);
    return NVML_SUCCESS;
}

nvmlReturn_t read_ull(device_t device, const char *key, double scale, unsigned long long *out) {
    double value;
    TRY(value_at(device, key, now, &value));
    *out = value * scale + 0.5;
    return NVML_SUCCESS;
}

// A counter that outgrows 32 bits wraps, as the driver's does.
nvmlReturn_t read_uint(device_t device, const char *key, double scale, unsigned int *out) {
    unsigned long long wide;
    TRY(read_ull(device, key, scale, &wide));
    *out = wide;
    return NVML_SUCCESS;
}

double value_or(device_t device, const char *key, double otherwise) {
    value_at(device, key, now, &otherwise);
    return otherwise;
}

const char *text_or(device_t device, const char *key, const char *otherwise) {
    const struct line *line = find(device, key);
    return line ? line->text : otherwise;
}
