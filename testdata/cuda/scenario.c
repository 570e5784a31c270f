#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "standin.h"

static struct line { int ordinal; char key[64], value[128]; } lines[128];
static int line_count;

// The scenario lies beside the library, so that one process can load several stand-ins.
__attribute__((constructor)) static void read_scenario(void) {
    Dl_info self;
    char text[4096];
    dladdr(lines, &self);
    snprintf(text, sizeof text, "%s.scenario", self.dli_fname);
    FILE *file = fopen(text, "r");
    if (!file) abort();
    while (line_count < 128 && fgets(text, sizeof text, file)) {
        struct line *line = &lines[line_count];
        int skip = 0;
        line->ordinal = -1;
        sscanf(text, " device %d %n", &line->ordinal, &skip);
        line_count += sscanf(text + skip, "%63s %127[^\n]", line->key, line->value) == 2;
    }
    fclose(file);
}

// Returns the value of the last line that applies, or, given a name, what follows that name in it.
const char *setting(int ordinal, const char *key, const char *name) {
    size_t length = name ? strlen(name) : 0;
    for (int i = line_count - 1; i >= 0; i--) {
        const char *value = lines[i].value;
        if ((lines[i].ordinal < 0 || lines[i].ordinal == ordinal) && !strcmp(lines[i].key, key) &&
            (!name || (!strncmp(value, name, length) && (value[length] == ' ' || !value[length])))) {
            return value + length;
        }
    }
    return NULL;
}

double number(int ordinal, const char *key, double otherwise) {
    const char *value = setting(ordinal, key, NULL);
    return value ? atof(value) : otherwise;
}

CUresult injected(int ordinal, const char *function) {
    while (setting(ordinal, "hang", function)) pause();
    const char *code = setting(ordinal, "fail", function);
    return code ? atoi(code) : OK;
}

// Flips one bit, in the last word, which a check of less than everything would miss.
void spoil(const char *operation, uint32_t *words, size_t count) {
    if (setting(current->ordinal, "wrong", operation)) words[count - 1] ^= 1;
    if (setting(current->ordinal, "crash", operation)) current->fault = ILLEGAL_ADDRESS;
}
