package diagnose

// remedy is what an XID calls for, mildest first.
type remedy uint8

const (
	ignore remedy = iota
	debugJob
	rerunJob
	watch
	restartJob
	checkCables
	reset
	restartVM
	reboot
)

type xidKind struct {
	meaning string
	remedy  remedy
	codes   []int
}

// xidKinds covers the codes that NVIDIA's Xid catalog of October 2025 has in use, by its first action.
var xidKinds = []xidKind{
	{"a test message", ignore, []int{14, 106, 107}},
	{"a slip in the driver's firmware that it recovers from", ignore, []int{37, 38, 44, 66, 67, 141}},
	{"the card's own log of errors has been written too often", ignore, []int{93}},
	{"a fault of the deep-learning accelerator that it recovers from", ignore, []int{152, 153}},
	{"power smoothing was turned on or off", ignore, []int{162, 163}},

	{"an engine exception, such as an access out of range", debugJob, []int{13}},
	{"a page fault on an illegal address", debugJob, []int{31}},
	{"a bad command stream", debugJob, []int{11, 25, 32, 80}},
	{"a job stopped after its own fault", debugJob, []int{43}},
	{"clean-up after a kill or an earlier error", debugJob, []int{45}},
	{"an engine class error", debugJob, []int{69}},
	{"an illegal access to another GPU over NVLink", debugJob, []int{108, 137}},

	{"a job made no progress and was stopped", rerunJob, []int{8}},
	{"a copy engine stopped a job", rerunJob, []int{39, 40, 41, 70, 71, 72, 75, 76, 77, 85, 126, 127, 128, 129, 130, 131, 132, 133, 134, 135}},
	{"a video engine stopped a job", rerunJob, []int{60, 68, 83, 84, 86, 88, 89, 96, 97, 98, 139}},
	{"a JPEG decoder stopped a job", rerunJob, []int{82, 99, 100, 101, 102, 103, 104, 105}},

	{"a bad memory row or page was recorded", watch, []int{63}},
	{"a vGPU could not start, as when the guest's driver does not suit the host's", watch, []int{78}},
	{"a high rate of single-bit memory errors", watch, []int{92}},
	{"corrected errors on the link to the CPU", watch, []int{121}},
	{"an error in a video encoder", watch, []int{142}},
	{"an NVLink error", watch, []int{144, 145, 146, 147, 148, 149, 150}},
	{"the driver changed its recovery advice", watch, []int{154}},
	{"a faulty part of the chip could not be taken out of use", watch, []int{157, 161}},
	{"an error on the link to the CPU", watch, []int{159}},
	{"a faulty memory channel was marked for repair", watch, []int{160}},
	{"the circuit for power smoothing is worn", watch, []int{164, 165}},
	{"an NVLink error under confidential computing", watch, []int{166, 170}},
	{"errors in a protected part of memory", watch, []int{168}},

	{"a memory error, contained to one job", restartJob, []int{94}},
	{"auxiliary power is missing", checkCables, []int{54}},

	{"the GPU stopped answering in time", reset, []int{46, 158}},
	{"a double-bit memory error", reset, []int{48, 171, 172}},
	{"an internal microcontroller halted", reset, []int{62, 169}},
	{"a bad memory row or page could not be recorded", reset, []int{64}},
	{"an NVLink error", reset, []int{74, 155}},
	{"a memory error that was not contained", reset, []int{95}},
	{"a context switch timed out", reset, []int{109}},
	{"a security fault in the hardware", reset, []int{110}},
	{"the GPU's firmware did not answer", reset, []int{119}},
	{"an error in the GPU's firmware", reset, []int{120}},
	{"an NVLink could not be brought up", reset, []int{136}},
	{"an unrecovered memory error", reset, []int{140}},
	{"the GPU failed to start", reset, []int{143}},
	{"a faulty part of the chip waits for a reset to be taken out of use", reset, []int{156}},
	{"a fatal timeout on PCIe", reset, []int{167}},

	{"an encryption key could not be renewed", restartVM, []int{151}},
	{"the GPU fell off the bus", reboot, []int{79}},
}
