package dedup

// What remembering an ID costs, as measured by TestSizePerID and TestPlanAtFullSize.
const (
	DiskBytesPerID   = 27
	MemoryBytesPerID = 2.7
	// DiskHeadroom allows for forgotten IDs that wait for their file to expire, and for the output of a merge.
	DiskHeadroom = 1 + maxForgottenShare + 1.0/expiryParts
)
