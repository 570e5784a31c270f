// The syntax of a scenario line. A mistake ends the process, so that no test
// passes on a line that was ignored.
#include "standin.h"

#include <math.h>

static const char *const text_keys[] = {"driver", "name", "uuid", "bus_id", "omit", "trace", "lazy"};
static const char *const fault_keys[] = {"fail", "hang", "latency"};
static const char *const number_keys[] = {
    "gpus", "cuda", "clock", "clock_step", "xid", "process", "graphics_process", "mps_process", "mig_mode", "instance",
    "busy", "memory_busy", "encoder", "decoder", "memory_total", "memory_used", "memory_reserved",
    "power", "power_limit", "power_limit_set", "power_default", "power_min", "power_max", "energy",
    "temperature", "memory_temperature", "temperature_target", "temperature_max", "temperature_slowdown",
    "temperature_shutdown", "margin", "margin_max", "margin_slowdown", "margin_shutdown",
    "sm_clock", "memory_clock", "max_sm_clock", "max_memory_clock", "pstate", "fan", "reasons",
    "power_cap_time", "sync_boost_time", "soft_thermal_time", "hard_thermal_time", "power_brake_time",
    "pcie_gen", "pcie_width", "pcie_max_gen", "pcie_max_width", "pcie_card_gen", "pcie_replays", "pcie_rx", "pcie_tx",
    "nvlinks", "nvlinks_up", "nvlink_speed", "nvlink_errors", "nvlink_recoveries", "nvlink_received", "nvlink_sent",
    "ecc", "ecc_corrected", "ecc_uncorrected", "remapped_correctable", "remapped_uncorrectable", "remap_pending",
    "remap_failed", "retired_correctable", "retired_uncorrectable", "retirement_pending", "recovery_action",
    "gpm", "gpm_busy", "sm_active", "occupancy", "integer", "tensor", "dram", "fp64", "fp32", "fp16",
    "nvlink_rx", "nvlink_tx", "licensing", "licensed", "gpm_pcie", "field_timestamps",
};

#define CODE(name) {#name, NVML_ERROR_##name}
static const struct {
    const char *name;
    nvmlReturn_t code;
} codes[] = {
    CODE(UNINITIALIZED), CODE(INVALID_ARGUMENT), CODE(NOT_SUPPORTED), CODE(NO_PERMISSION), CODE(NOT_FOUND),
    CODE(DRIVER_NOT_LOADED), CODE(TIMEOUT), CODE(GPU_IS_LOST), CODE(RESET_REQUIRED), CODE(GPU_NOT_FOUND),
    CODE(LIB_RM_VERSION_MISMATCH), CODE(ARGUMENT_VERSION_MISMATCH), CODE(INSUFFICIENT_POWER), CODE(UNKNOWN),
    CODE(OPERATING_SYSTEM),
};

void die(const char *problem, const char *subject) {
    fprintf(stderr, "NVML stand-in: %s: %s\n", problem, subject);
    _Exit(3);
}

static const char *among(const char *word, const char *const *keys, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(word, keys[i])) return keys[i];
    return NULL;
}

static nvmlReturn_t error_named(const char *word) {
    for (size_t i = 0; i < COUNT(codes); i++)
        if (!strcmp(word, codes[i].name)) return codes[i].code;
    return NVML_SUCCESS;
}

static double number(const struct line *line, const char *word, const char *suffix) {
    char *end;
    double value = strtod(word, &end);
    if (end == word || strcmp(end, suffix)) die("not a number or an error code", line->source);
    return value;
}

static struct range range(const struct line *line, const char *word, bool open_ended) {
    char *end;
    double first = strtod(word, &end);
    if (end != word && *end == '-') return (struct range){first, number(line, end + 1, "")};
    return (struct range){number(line, word, ""), open_ended ? INFINITY : first};
}

static void parse_values(struct line *line, int first) {
    line->values = calloc(line->word_count + 1, sizeof(double));
    for (int i = first; i < line->word_count; i++) {
        const char *word = line->words[i];
        if (error_named(word)) {
            line->error = error_named(word);
        } else if (word[0] == '+') {
            line->counts = true;
            line->rate = number(line, word, "/s");
        } else if (!strcmp(word, "every") && i + 1 < line->word_count) {
            line->step = number(line, line->words[++i], "");
        } else {
            line->values[line->value_count++] = number(line, word, "");
        }
    }
}

// parse_prefix returns the number of words that say when and where the line applies.
static int parse_prefix(struct line *line, char **words, int count) {
    int i = 0;
    for (; i + 2 < count; i += 2) {
        if (!strcmp(words[i], "at")) {
            line->time = range(line, words[i + 1], true);
        } else if (!strcmp(words[i], "gpu")) {
            line->gpus = range(line, words[i + 1], false);
            line->names_gpu = true;
        } else if (!strcmp(words[i], "mig")) {
            line->slots = range(line, words[i + 1], false);
        } else {
            break;
        }
    }
    return i;
}

// parse_line returns false for a line that holds nothing.
bool parse_line(const char *source, struct line *line) {
    *line = (struct line){.time = {0, INFINITY}, .gpus = {0, MAX_GPUS}, .slots = {WHOLE_GPU, WHOLE_GPU}, .step = 1};
    line->source = strndup(source, strcspn(source, "#\r\n"));
    char *split = strdup(line->source), *words[MAX_WORDS], *rest;
    int count = 0;
    for (char *word = strtok_r(split, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        if (count == MAX_WORDS) die("too many words", source);
        words[count++] = word;
    }
    if (count == 0) {
        free(split);
        free(line->source);
        return false;
    }

    int key = parse_prefix(line, words, count);
    line->word_count = count - key - 1;
    line->words = calloc(count, sizeof(char *));
    for (int i = 0; i < line->word_count; i++) line->words[i] = strdup(words[key + 1 + i]);
    char *start = words[line->word_count ? key + 1 : key], *end = strchr(words[count - 1], '\0');
    line->text = strndup(line->source + (start - split), end - start);

    if ((line->key = among(words[key], number_keys, COUNT(number_keys)))) {
        if (!line->word_count) die("no value", source);
        parse_values(line, 0);
    } else if ((line->key = among(words[key], fault_keys, COUNT(fault_keys)))) {
        if (line->word_count != (strcmp(line->key, "hang") ? 2 : 1)) die("wrong number of words", source);
        parse_values(line, 1);
    } else if (!(line->key = among(words[key], text_keys, COUNT(text_keys)))) {
        die("unknown key", source);
    }
    free(split);
    return true;
}

void free_line(struct line *line) {
    for (int i = 0; i < line->word_count; i++) free(line->words[i]);
    free(line->words);
    free(line->values);
    free(line->text);
    free(line->source);
}
