package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RecountPolicy says how FINAL windows are recounted.
type RecountPolicy struct {
	// Schedule, if set, recounts every day.
	Schedule *RecountSchedule `json:"schedule,omitempty"`
	// Tolerance is the difference that is published without approval. Default: none.
	// +optional
	Tolerance Tolerance `json:"tolerance,omitzero"`
	// MemoryMiB bounds the records that a recount holds in memory. The rest go to disk.
	// +kubebuilder:default=512
	// +kubebuilder:validation:Minimum=16
	// +kubebuilder:validation:Maximum=65536
	MemoryMiB int64 `json:"memoryMiB,omitempty"`
}

// Tolerance applies to each row of the results, against what the stream published. A difference must be within every limit that is set.
type Tolerance struct {
	// Amount is a sum of money, such as "100.00".
	// +kubebuilder:validation:Pattern=`^[0-9]{1,15}([.][0-9]{1,9})?$`
	Amount string `json:"amount,omitempty"`
	// Percent is a share of the row's revenue, such as "0.1".
	// +kubebuilder:validation:Pattern=`^[0-9]{1,3}([.][0-9]{1,9})?$`
	Percent string `json:"percent,omitempty"`
}

// Amendments put right the events that a producer got wrong. They always need approval, and then bind every later recount.
type Amendments struct {
	// Exclude lists the IDs of events that must not count.
	// +kubebuilder:validation:MaxItems=10000
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=1024
	// +listType=set
	Exclude []string `json:"exclude,omitempty"`
	// Replace gives events another amount. It also undoes an earlier exclusion.
	// +kubebuilder:validation:MaxItems=10000
	// +listType=map
	// +listMapKey=eventID
	Replace []Replacement `json:"replace,omitempty"`
}

// Replacement is the right amount of an event.
type Replacement struct {
	// EventID is the event's ID.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	EventID string `json:"eventID"`
	// Amount is a decimal in the unit of the results, such as "19.99".
	// +kubebuilder:validation:Pattern=`^-?[0-9]{1,15}([.][0-9]{1,9})?$`
	Amount string `json:"amount"`
}

// RecountSummary is what a recount found.
type RecountSummary struct {
	// From is the start of the first window that was recounted.
	// +optional
	From metav1.Time `json:"from,omitzero"`
	// To is the end of the last. Windows that were not yet FINAL are left out.
	// +optional
	To metav1.Time `json:"to,omitzero"`
	// Records is how many raw records were read.
	Records int64 `json:"records"`
	// Rows is how many rows of the results were compared.
	Rows int64 `json:"rows"`
	// Corrected is how many of them differ from the stream's figure and now hold the recount's.
	Corrected int64 `json:"corrected"`
	// Waiting is how many wait for approval.
	Waiting int64 `json:"waiting"`
	// Digest identifies exactly the corrections that wait.
	Digest string `json:"digest,omitempty"`
	// Revenue is the recount's total.
	Revenue string `json:"revenue"`
	// Difference is the recount's total less the stream's.
	Difference Change `json:"difference"`
	// AbsoluteDifference adds up the rows' differences without their signs.
	AbsoluteDifference string `json:"absoluteDifference"`
	// Causes add up to the difference.
	// +listType=map
	// +listMapKey=cause
	Causes []CausedChange `json:"causes,omitempty"`
	// DisputedIDs is how many IDs had more than one payload.
	DisputedIDs int64 `json:"disputedIDs"`
	// Report is where the CSV file of the differences is.
	Report string `json:"report"`
	// EventsReport is where the CSV file of the events behind them is.
	EventsReport string `json:"eventsReport"`
}

// Change is a difference in events and money.
type Change struct {
	// Events is the change in event_count.
	Events int64 `json:"events"`
	// Amount is the change in revenue.
	Amount string `json:"amount"`
}

// CausedChange is a part of a difference.
type CausedChange struct {
	// Cause is too_late, repeats, disputed, amended, unseen or unexplained.
	Cause  string `json:"cause"`
	Change `json:",inline"`
}

// RecountSchedule creates a RevenueRecount every day, named after the pipeline and the last day that it covers.
type RecountSchedule struct {
	// At is the time of day, as HH:MM.
	// +kubebuilder:default="02:00"
	// +kubebuilder:validation:Pattern=`^([01][0-9]|2[0-3]):[0-5][0-9]$`
	At string `json:"at,omitempty"`
	// TimeZone, such as Europe/Berlin, is that of the time and of the days.
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
	// Days is how many days each recount covers, up to the last whose windows are all due to be FINAL.
	// An event for an earlier day needs a recount by hand.
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=366
	Days int32 `json:"days,omitempty"`
	// Keep is how many scheduled recounts are kept, besides those that run or wait for approval. Reports stay in the store.
	// +kubebuilder:default=30
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Keep int32 `json:"keep,omitempty"`
}
