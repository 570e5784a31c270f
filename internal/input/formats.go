package input

// formats is tried in order. The last takes any file, and says what is wrong with it.
var formats = []Format{
	nsysReport{},
	pytorchTrace{},
	dcgmCapture{},
	unread{},
	otherJSON{},
	serverCapture{},
	smiText{otherwise: smiLog{}},
}
