package diagnose

import (
	"regexp"
	"slices"
)

// model is what is known of a kind of card by its name. A zero is not known.
type model struct {
	watts    float64 // the default power limit
	topClock float64 // MHz
	pcieGen  float64
	// nvlinkRate is one link's bytes/s each way.
	nvlinkRate float64
	// Data-centre cards run at their stated top clock. Others state the top of
	// the voltage curve, and run up to a fifth below it with nothing wrong.
	dataCentre, consumer bool
	// GeForce cards run tensor work that accumulates in FP32 (all BF16 does) at half rate.
	halfRateTensors bool

	generation      generation
	laptop, virtual bool
	integrated      bool // with the CPU, on one module
}

// generation says which precisions and commands a chip has. A zero is not known.
type generation uint8

const (
	pascal generation = iota + 1 // or older
	volta                        // or Turing: float16
	ampere                       // bf16 and TF32
	ada                          // or newer: FP8
)

// generations is tried in order.
var generations = []struct {
	generation
	name *regexp.Regexp
}{
	{ada, words(`Ada|Blackwell|RTX [45]0[5-9]0|L\d\d?S?|G?[HB]\d{2,3}`)},
	{ampere, words(`A\d{1,4}G?|RTX 30[5-9]0|Orin|CMP (70|90|170)HX`)},
	{volta, words(`G?V100S?|T\d{1,4}|TITAN (V|RTX)|RTX 20[5-8]0|Quadro RTX|GTX 16\d0|MX[45]\d0|CMP [345]0HX`)},
	{pascal, words(`GTX?|G?[KMP]\d{1,4}[cm]?|TITAN|MX\d{3}`)},
}

var (
	laptopName     = words(`Laptop|Mobile|Max-Q Design|MX\d{3}|GeForce.*Max-Q`)
	integratedName = words(`GB10|Jetson|Orin|Thor|Xavier`)
	virtualName    = regexp.MustCompile(`^GRID |-\d+[ABCQ]$`)
)

func words(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)\b(` + pattern + `)\b`) }

func dataCentre(watts, topClock, pcieGen, nvlinkRate float64) model {
	return model{watts: watts, topClock: topClock, pcieGen: pcieGen, nvlinkRate: nvlinkRate, dataCentre: true}
}

func geForce(watts, pcieGen float64) model {
	return model{watts: watts, pcieGen: pcieGen, consumer: true, halfRateTensors: true}
}

func workstation(watts, pcieGen float64) model {
	return model{watts: watts, pcieGen: pcieGen, consumer: true}
}

// models is the table of cards. The first row whose pattern is among the words of a name applies.
var models = []struct {
	words string
	model
}{
	{`RTX PRO 6000.*Max-Q`, workstation(300, 5)},
	// A laptop's maker chooses its limit, whatever the chip is called.
	{`GeForce.*(Laptop|Max-Q|Mobile)`, geForce(0, 0)},
	{`Laptop|Max-Q|Mobile`, workstation(0, 0)},

	{`K80`, dataCentre(149, 875, 3, 0)},
	{`M60`, dataCentre(150, 1177, 3, 0)},
	{`P4`, dataCentre(75, 1531, 3, 0)},
	{`P40`, dataCentre(250, 1531, 3, 0)},
	{`P100-PCIE`, dataCentre(250, 1328, 3, 0)},
	{`P100-SXM2`, dataCentre(300, 1480, 3, 20e9)},
	{`V100-PCIE`, dataCentre(250, 1380, 3, 0)},
	{`V100-SXM2`, dataCentre(300, 1530, 3, 25e9)},
	{`V100S`, dataCentre(250, 1597, 3, 0)},
	{`V100-SXM3`, dataCentre(350, 1597, 3, 25e9)},
	{`A2`, dataCentre(60, 1770, 4, 0)},
	{`T4`, dataCentre(70, 1590, 3, 0)},
	{`A10`, dataCentre(150, 1695, 4, 0)},
	{`A10G`, dataCentre(300, 1710, 4, 0)},
	{`A30`, dataCentre(165, 1440, 4, 25e9)},
	{`A40`, dataCentre(300, 1740, 4, 14e9)},
	{`A[18]00-SXM4`, dataCentre(400, 1410, 4, 25e9)},
	{`A100-PCIE-40GB`, dataCentre(250, 1410, 4, 25e9)},
	{`A[18]00 80GB PCIe|A100-PCIE-80GB`, dataCentre(300, 1410, 4, 25e9)},
	{`L4`, dataCentre(72, 2040, 4, 0)},
	{`L40`, dataCentre(300, 2490, 4, 0)},
	{`L40S`, dataCentre(350, 2520, 4, 0)},
	{`L20`, dataCentre(350, 2520, 4, 0)},
	{`H20`, dataCentre(500, 1980, 5, 25e9)},
	{`L\d\d`, dataCentre(0, 0, 4, 0)},
	{`H[18]00 PCIe`, dataCentre(350, 1755, 5, 25e9)},
	{`H100 NVL`, dataCentre(400, 1785, 5, 25e9)},
	{`H200 NVL`, dataCentre(600, 1785, 5, 25e9)},
	{`H100 80GB HBM3|H200|H800`, dataCentre(700, 1980, 5, 25e9)},
	{`B200`, dataCentre(1000, 1965, 5, 50e9)},
	{`G?B\d00`, dataCentre(0, 0, 5, 50e9)},

	// Other GeForce chips before the 30 series have the same name in a laptop.
	{`GTX 1080 Ti|RTX 2080 Ti`, geForce(250, 3)},
	{`RTX 3060 Ti|RTX 4070$`, geForce(200, 4)},
	{`RTX 3060`, geForce(170, 4)},
	{`RTX 3070 Ti`, geForce(290, 4)},
	{`RTX 3070|RTX 4070 SUPER`, geForce(220, 4)},
	{`RTX 3090 Ti|RTX 4090$`, geForce(450, 4)},
	{`RTX 3090|RTX 3080 Ti`, geForce(350, 4)},
	{`RTX [34]080`, geForce(320, 4)},
	{`RTX 4060 Ti`, geForce(160, 4)},
	{`RTX 4060`, geForce(115, 4)},
	{`RTX 4070 Ti`, geForce(285, 4)},
	{`RTX 4090 ?D`, geForce(425, 4)},
	{`RTX 5060 Ti`, geForce(180, 5)},
	{`RTX 5060`, geForce(145, 5)},
	{`RTX 5070 Ti`, geForce(300, 5)},
	{`RTX 5070`, geForce(250, 5)},
	{`RTX 5080`, geForce(360, 5)},
	{`RTX 5090`, geForce(575, 5)},
	{`GeForce`, geForce(0, 0)},
	{`TITAN RTX`, workstation(280, 3)},
	{`TITAN (V|Xp?)`, workstation(250, 3)},
	{`Quadro RTX [68]000`, workstation(260, 3)},
	{`RTX A4000`, workstation(140, 4)},
	{`RTX A4500`, workstation(200, 4)},
	{`RTX A5[05]00`, workstation(230, 4)},
	{`RTX A6000|RTX 6000 Ada`, workstation(300, 4)},
	{`RTX 4000 Ada`, workstation(130, 4)},
	{`RTX 5000 Ada`, workstation(250, 4)},
	{`RTX PRO 6000`, workstation(600, 5)},
	{`Quadro|RTX|TITAN`, workstation(0, 0)},
}

var modelPatterns = func() (patterns []*regexp.Regexp) {
	for _, m := range models {
		patterns = append(patterns, words(m.words))
	}
	return patterns
}()

func modelOf(name string) (m model) {
	if i := slices.IndexFunc(modelPatterns, func(p *regexp.Regexp) bool { return p.MatchString(name) }); i >= 0 {
		m = models[i].model
	}
	for _, g := range generations {
		if m.generation == 0 && g.name.MatchString(name) {
			m.generation = g.generation
		}
	}
	m.laptop, m.virtual, m.integrated = laptopName.MatchString(name), virtualName.MatchString(name), integratedName.MatchString(name)
	return m
}
