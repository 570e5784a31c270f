package render

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatAReaderWouldTypeIsCode(t *testing.T) {
	for _, marked := range []string{
		"See where it is: `py-spy top --pid <PID>`, or `nsys profile --trace=cuda,osrt <command>`",
		"Watch with `top -H -p <PID>`: one at 100% points to its own code",
		"Lock it: `nvidia-smi -i 3 -lgc 1200,1200` (undo with -rgc)",
		"See which: `nvidia-smi -i 0,1 -q -d PERFORMANCE,POWER`. Then look: `dmesg | grep Xid`",
		"Raise the cap: `--max-num-seqs 64`. That can move the wait; `--gpu-count` overrides this",
		"In PyTorch, `DataLoader(num_workers=<CPU cores per GPU>, pin_memory=True)`, or set `TORCH_NCCL_DESYNC_DEBUG=1`",
		"Reset it (`gpuwhy release` comes first), and ask `gpuwhy job ml/Job/x`",
		"Set `num_workers=<CPU cores per GPU>`, and copy with `.to(device, non_blocking=True)`",
		"Add `instance_group [{ count: 2 }]` and `optimization { cuda { graphs: true } }`, or `--trace-config triton,file=trace.json`",
		"Try `perf record -g --pid <PID>`, or `gzip -dc FILE | gpuwhy report -`",
		"The top of the range is free, and gpuwhy says so to nsys -- twice",
	} {
		var got strings.Builder
		for _, p := range piecesOf(strings.ReplaceAll(marked, "`", "")) {
			if got.WriteString(p.Text); p.Words != nil {
				got.WriteString("`" + strings.Join(p.Words, " ") + "`")
			}
		}
		assert.Equal(t, marked, got.String())
	}
}
