package control

// Verdicts give the valid events and their money by verdict. OnTime and Late make up Counters.Counted.
type Verdicts struct {
	// OnTime events came before the watermark passed their window's end. Early is the part of them that came
	// before it passed their own time.
	OnTime    Sum `json:"onTime"`
	Early     Sum `json:"early"`
	Late      Sum `json:"late"`
	TooLate   Sum `json:"tooLate"`
	Duplicate Sum `json:"duplicate"`
	Conflict  Sum `json:"conflict"`
}

// Sum is a number of events and their money, as an exact decimal.
type Sum struct {
	Count  int64  `json:"count"`
	Amount string `json:"amount"`
}

// Overflow describes the events that were summed under "(other)" because their window had window.maxGroups rows.
type Overflow struct {
	Events int64 `json:"events"`
	// Dimension had the most values when a window last filled up.
	Dimension string `json:"dimension"`
	// Open says that a window that is not yet FINAL is full.
	Open bool `json:"open,omitempty"`
}
