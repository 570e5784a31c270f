package trace

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// nameSuffixes start the details that tools add to a range's name.
var nameSuffixes = [][]byte{[]byte(", seq = "), []byte(", op_id = "), []byte(", sizes = "), []byte(":#"), []byte(" at 0x")}

func withoutSuffix(name []byte) []byte {
	name = name[:min(len(name), maxNameBytes)]
	if bytes.ContainsAny(name, "=#x") {
		for _, suffix := range nameSuffixes {
			name, _, _ = bytes.Cut(name, suffix)
		}
	}
	return name
}

// splitNumbers appends the name with a 0 for each of its numbers, and those numbers.
func splitNumbers(name, template []byte, numbers []int64) ([]byte, []int64) {
	inNumber := false
	for _, c := range name {
		switch isDigit := c >= '0' && c <= '9'; {
		case !isDigit:
			template, inNumber = append(template, c), false
		case inNumber:
			numbers[len(numbers)-1] = 10*numbers[len(numbers)-1] + int64(c-'0')
		default:
			template, numbers, inNumber = append(template, '0'), append(numbers, int64(c-'0')), true
		}
	}
	return template, numbers
}

var number = regexp.MustCompile(`\d+`)

// nameWithN writes N for the numbers that vary.
func nameWithN(name string, varies []bool) string {
	i := -1
	return number.ReplaceAllStringFunc(name, func(digits string) string {
		if i++; i < len(varies) && varies[i] {
			return "N"
		}
		return digits
	})
}

var (
	// operatorName is of an annotation that a framework makes for each operator, and libraryName of any that is not the user's.
	operatorName = regexp.MustCompile(`^(aten|autograd|c10d|torch|prims)::|^\w+Backward\d*$`)
	libraryName  = regexp.MustCompile(`^(enumerate\(DataLoader\)|Xla[A-Z]|\[DALI\]|nccl[:A-Z]|gloo:|cub::|thrust::|cu[A-Z]|cublas|cudnn)|\(dynamo_timed\)`)

	stepName = regexp.MustCompile(`(?i)(^|[^a-z])(train(ing)?|global|profiler|mini)?(step|iter|iteration|batch)([^a-z]|$)`)
	// A range that is only one of these words is a step even with no number.
	bareStepName = regexp.MustCompile(`(?i)^\W*((train|training|model)[ _.-]?)?(step|iter|iteration|batch)\W*$`)
	// These are numbered too, and are more or less than a step.
	otherUnitName = regexp.MustCompile(`(?i)epoch|layer|block|expert|stage|bucket|chunk|shard|rank|micro|warm`)
)

type activityName struct {
	activity gpu.Activity
	name     *regexp.Regexp
}

var annotationActivities = []activityName{
	{gpu.Loading, regexp.MustCompile(`(?i)data\W?_?(load|fetch|wait|iter|prep|read)|(load|get|next|fetch|read|wait)\w*\W?(data|batch|sample|image)|` +
		`(batch|image)\W?_?(load|fetch)|collate|IteratorGetNext|input\W?_?pipeline|^\W*(data|load|loader|loading)\W*$`)},
	// "Compiled" is code that runs.
	{gpu.Compiling, regexp.MustCompile(`(?i)compil(e($|[^dr])|ing|ation)|autotun|dynamo_timed|^Xla(Pass|Emit)`)},
	{"", regexp.MustCompile(`(?i)CheckpointFunction|activation|grad\w*\W?checkpoint|recomput`)},
	{gpu.Checkpointing, regexp.MustCompile(`(?i)checkpoint|ckpt|sav(e|ing)\W?_?(model|state|weights)|torch\.save|state_dict`)},
}

// A Python function is told by its library, since any word may be in its path.
var frameActivities = []activityName{
	{gpu.Loading, regexp.MustCompile(`utils/data/|nvidia/dali/.*: (__next__|share_outputs)|: (get|next|load|fetch)_(batch|data)$`)},
	{gpu.Compiling, regexp.MustCompile(`_dynamo/convert_frame\.py|_inductor/compile_fx\.py.*: _?compile|triton/compiler/|: (autotune_to_one_config|_bench)$`)},
	{gpu.Checkpointing, regexp.MustCompile(`torch/serialization\.py|distributed/checkpoint/|: _?save_(checkpoint|pretrained|file|model)$`)},
}

// activityOf is empty for a name that tells none.
func activityOf(name string, kind RangeKind) gpu.Activity {
	table := annotationActivities
	if kind == Frame {
		table = frameActivities
	} else if operatorName.MatchString(name) {
		return ""
	}
	for _, row := range table {
		if row.name.MatchString(name) {
			return row.activity
		}
	}
	return ""
}

func loaderOf(name string) gpu.Loader {
	switch {
	case strings.Contains(name, "_MultiProcessingDataLoaderIter"):
		return gpu.LoaderWithWorkers
	case strings.Contains(name, "_SingleProcessDataLoaderIter"):
		return gpu.LoaderWithoutWorkers
	}
	return gpu.NoLoaderSeen
}

func appendKey(key []byte, r Range) []byte {
	return append(strconv.AppendInt(key, r.Thread.Process, 36), ' ', byte(r.Kind))
}
