package render

import (
	"regexp"
	"strings"
)

// piece is prose, or the words of a command, a flag or a name in code.
type piece struct {
	Text  string
	Words []string
}

const (
	programs = `nvidia-smi(?: (?:topo|dmon|nvlink|mig))?|nvidia-cuda-mps-control|nsys|ncu|top|dmesg|lspci|fuser|numactl|taskset|iostat|vmstat|free`
	// These are commands with no flag too.
	verbs = `gpuwhy (?:report|run|record|compare|release|resume|doctor|benchmark|fleet|history|job [\w/'\\.-]*[\w'])|nsys (?:profile|export)|py-spy (?:top|dump)|ollama ps|` +
		`dcgmi \w+|perf record|nvidia-bug-report\.sh|compute-sanitizer`
	// A value is told from the prose after a flag by being no plain lower-case word.
	value    = `<[^>]+>|(?:\S*[\dA-Z_/=*]\S*|\w+(?:,\w+)+)`
	flag     = `--?[a-zA-Z][\w-]*(?:=\S+)?`
	argument = ` \| grep \w+| ` + flag + `(?: (?:` + value + `))?| <[^>]+>| /\S+`
	command  = `gzip -dc \S+ \| gpuwhy report -|(?:` + verbs + `)\b(?:` + argument + `)*|(?:` + programs + `)(?:` + argument + `)+`
	setting  = `-` + flag + `(?: (?:\d[\w.]*|fp8\w*|lpm|[\w,]+=\S+))?|\.?[A-Za-z_][\w.]*\([^()]*\)|[A-Za-z_][\w.]*=(?:<[^>]+>|[\w.:-]+)|` + protobuf
	// protobuf is a field of Triton's config.pbtxt.
	protobuf = `[a-z_]+ (?:\[\{[^\]]*\]|\{(?:[^{}]|\{[^{}]*\})*\})`
)

var code = regexp.MustCompile(`(?:^|[\s(])(` + command + `|` + setting + `)`)

// piecesOf finds what a reader would type. A command that it misses, or cuts short, is only set as prose.
func piecesOf(text string) (pieces []piece) {
	end := 0
	for _, match := range code.FindAllStringSubmatchIndex(text, -1) {
		typed := strings.TrimRight(text[match[2]:match[3]], ".,;:")
		if strings.Count(typed, ")") > strings.Count(typed, "(") {
			typed = strings.TrimRight(typed, ")")
		}
		pieces = append(pieces, piece{Text: text[end:match[2]]}, piece{Words: strings.Split(typed, " ")})
		end = match[2] + len(typed)
	}
	return append(pieces, piece{Text: text[end:]})
}
