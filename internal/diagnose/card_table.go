package diagnose

import "regexp"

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
}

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
	// A laptop's maker chooses its limit, whatever the chip is called.
	{`GeForce.*(Laptop|Max-Q|Mobile)`, geForce(0, 0)},
	{`Laptop|Max-Q|Mobile`, workstation(0, 0)},

	{`P40`, dataCentre(250, 1531, 3, 0)},
	{`P100-PCIE`, dataCentre(250, 1328, 3, 0)},
	{`P100-SXM2`, dataCentre(300, 1480, 3, 20e9)},
	{`V100-PCIE`, dataCentre(250, 1380, 3, 0)},
	{`V100-SXM2`, dataCentre(300, 1530, 3, 25e9)},
	{`T4`, dataCentre(70, 1590, 3, 0)},
	{`A10`, dataCentre(150, 1695, 4, 0)},
	{`A10G`, dataCentre(300, 1710, 4, 0)},
	{`A30`, dataCentre(165, 1440, 4, 25e9)},
	{`A40`, dataCentre(300, 1740, 4, 14e9)},
	{`A[18]00-SXM4`, dataCentre(400, 1410, 4, 25e9)},
	{`A100-PCIE-40GB`, dataCentre(250, 1410, 4, 25e9)},
	{`A[18]00 80GB PCIe`, dataCentre(300, 1410, 4, 25e9)},
	{`L4`, dataCentre(72, 2040, 4, 0)},
	{`L40`, dataCentre(300, 2490, 4, 0)},
	{`L40S`, dataCentre(350, 2520, 4, 0)},
	{`L\d\d`, dataCentre(0, 0, 4, 0)},
	{`H[18]00 PCIe`, dataCentre(350, 1755, 5, 25e9)},
	{`H100 NVL`, dataCentre(400, 1785, 5, 25e9)},
	{`H200 NVL`, dataCentre(600, 1785, 5, 25e9)},
	{`H100 80GB HBM3|H200|H800`, dataCentre(700, 1980, 5, 25e9)},
	{`B200`, dataCentre(1000, 1965, 5, 50e9)},
	{`G?B\d00`, dataCentre(0, 0, 5, 50e9)},

	{`GTX 1080 Ti|RTX 2080 Ti`, geForce(250, 3)},
	{`RTX 3090 Ti|RTX 4090$`, geForce(450, 4)},
	{`RTX 3090|RTX 3080 Ti`, geForce(350, 4)},
	{`RTX [34]080`, geForce(320, 4)},
	{`RTX 5090`, geForce(575, 5)},
	{`GeForce`, geForce(0, 0)},
	{`RTX A4000`, workstation(140, 4)},
	{`RTX A5000`, workstation(230, 4)},
	{`RTX A6000|RTX 6000 Ada`, workstation(300, 4)},
	{`Quadro|RTX|TITAN`, workstation(0, 0)},
}

var modelPatterns = func() (patterns []*regexp.Regexp) {
	for _, m := range models {
		patterns = append(patterns, regexp.MustCompile(`(?i)\b(`+m.words+`)\b`))
	}
	return patterns
}()

func modelOf(name string) model {
	for i, pattern := range modelPatterns {
		if pattern.MatchString(name) {
			return models[i].model
		}
	}
	return model{}
}
