package diagnose

// A GPU that has given no reading for this many samples on end is unreadable.
const failuresToUnreadable = 3

func unreadable(c *card, cause error) Finding {
	return fault("unreadable", Critical, 100, "The GPU cannot be read: "+cause.Error()+".",
		"Get the GPU back", "Look for its XID: dmesg | grep Xid", resetAction(c), "If it is off the bus, restart the machine")
}

func assessUnreadable(c *card, cause error, xids []Finding) Assessment {
	f := unreadable(c, cause)
	a := Assessment{Diagnosis: Diagnosis{Verdict: Unknown, Confidence: unsureConfidence, Detail: f.Detail}}
	a.Faults, a.Health = examine(&hardware{card: c}, append(xids, f))
	return a
}
