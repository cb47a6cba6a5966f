package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// LedgerKind is the kind of a LedgerReconciliation.
const LedgerKind = "LedgerReconciliation"

// LedgerReconciliation matches two ledgers day by day, and writes the outcome to Delta tables.
// Deleting it leaves the tables.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tidemark,shortName=ledger
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Running,type=string,JSONPath=`.status.active.date`
// +kubebuilder:printcolumn:name=Last Day,type=string,JSONPath=`.status.history[0].date`
// +kubebuilder:printcolumn:name=Flagged,type=integer,JSONPath=`.status.history[0].outcome.flagged`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,28}[a-z0-9])?$')",message="metadata.name must be at most 30 lower-case letters, digits and hyphens"
type LedgerReconciliation struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec is the desired state.
	Spec LedgerReconciliationSpec `json:"spec"`
	// Status is what the operator last saw.
	// +kubebuilder:default={}
	// +optional
	Status LedgerStatus `json:"status,omitzero"`
}

// Date is a day, such as 2026-01-31.
// +kubebuilder:validation:Format=date
// +kubebuilder:validation:MaxLength=10
type Date string

// LedgerReconciliationSpec is the desired state of a LedgerReconciliation.
type LedgerReconciliationSpec struct {
	LedgerData `json:",inline"`
	// Schedule is a five-field cron expression in timeZone, @hourly, @daily, or never. One day runs at a time,
	// and days that were missed are caught up in order.
	// +kubebuilder:default="0 0 * * *"
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^(never|@(hourly|daily)|[-0-9*/,]+( +[-0-9A-Za-z*/,?]+){4})$`
	Schedule string `json:"schedule,omitempty"`
	// TimeZone, such as Europe/London, is that of the schedule and its days.
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-+_/A-Za-z0-9]*$`
	TimeZone string `json:"timeZone,omitempty"`
	// DaysBack says which day {date} means: 1 is the day before the scheduled time, and 0 the same day.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=366
	// +optional
	DaysBack int32 `json:"daysBack"`
	// StartDate is the first day to reconcile. Default: that of the first scheduled time after the resource is created.
	// Days before one that the schedule has already started need reruns.
	StartDate Date `json:"startDate,omitempty"`
	// Reruns are days to run now, once each. To run one again, raise its attempt.
	// +listType=map
	// +listMapKey=date
	// +kubebuilder:validation:MaxItems=400
	Reruns []LedgerRerun `json:"reruns,omitempty"`
	// Skip lists days that are not to run, such as holidays. A failure of such a day is forgotten.
	// +listType=set
	// +kubebuilder:validation:MaxItems=400
	Skip []Date `json:"skip,omitempty"`
	// Suspend starts no further day. The day that is running finishes.
	Suspend bool `json:"suspend,omitempty"`
	// InputTimeout is how long after its scheduled time a day waits for its inputs before it fails. A rerun does not wait.
	// +kubebuilder:default="6h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) <= duration('720h')",message="must be whole milliseconds from 0s to 720h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	InputTimeout metav1.Duration `json:"inputTimeout"`
	// Retries is how often each stage is tried again after an error. A pod that is killed, evicted or pre-empted uses none.
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	Retries int32 `json:"retries"`
	// Parallelism is the number of pods that share the scan, and then the join.
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=64
	Parallelism int32 `json:"parallelism,omitempty"`

	// Image is the pods' image. Default: the operator's.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^\s]+$`
	Image string `json:"image,omitempty"`
	// Resources are those of each pod, which works on one unit for every 256Mi of its memory limit, up to six.
	// Default: the operator's worker.resources.
	Resources *Resources `json:"resources,omitempty"`
	// ServiceAccountName names an existing account, such as one with a workload identity. Default: the namespace's default.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// PodTemplate is a partial pod template, merged over the operator's as kubectl patch would. The container is named worker.
	// +kubebuilder:pruning:PreserveUnknownFields
	PodTemplate *runtime.RawExtension `json:"podTemplate,omitempty"`
}

// LedgerData says what is read and where the tables are. It is all that a pod needs of the spec.
type LedgerData struct {
	// Left is one ledger, such as the core system's.
	Left LedgerSource `json:"left"`
	// Right is the other ledger, such as the payment gateway's.
	Right LedgerSource `json:"right"`
	// Output receives the tables bronze/left, bronze/right, silver and gold. Each resource needs its own.
	// +kubebuilder:validation:XValidation:rule="!has(self.url) || !self.url.contains('{date}')",message="must not hold {date}: every day goes into the same tables",fieldPath=".url"
	Output ObjectStore `json:"output"`
}

// LedgerSource is one ledger. Its URL names a file or a directory of files, and holds {date}.
// +kubebuilder:validation:XValidation:rule="!has(self.url) || self.url.contains('{date}')",message="must hold {date}, or every day would read the same files",fieldPath=".url"
type LedgerSource struct {
	ObjectStore `json:",inline"`
	// Marker names a file in the directory, such as _SUCCESS, that is written last. Until then the day waits.
	// Without a marker, the day starts as soon as there is any file.
	// +kubebuilder:validation:Pattern=`^[-_.A-Za-z0-9]*[A-Za-z0-9]$`
	// +kubebuilder:validation:MaxLength=128
	Marker string `json:"marker,omitempty"`

	LedgerFormat `json:",inline"`
}

// LedgerFormat says how a ledger's rows are read.
type LedgerFormat struct {
	// Fields are paths into a JSON record, or names of CSV columns.
	// +kubebuilder:default={}
	// +optional
	Fields LedgerFields `json:"fields,omitzero"`
	// Input says how amounts are written.
	// +optional
	Input LedgerInput `json:"input,omitzero"`
}

// LedgerFields are paths into a JSON record, or names of CSV columns.
type LedgerFields struct {
	// TransactionID is what the ledgers are joined on.
	// +kubebuilder:default=transaction_id
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	TransactionID string `json:"transactionID,omitempty"`
	// Amount is a number or a decimal string.
	// +kubebuilder:default=amount
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Amount string `json:"amount,omitempty"`
}

// LedgerInput says how amounts are written.
type LedgerInput struct {
	// Amount is for a ledger in cents, say. Default: decimals in whole units.
	Amount *AmountFormat `json:"amount,omitempty"`
	// CSV settles what a CSV file leaves open. Without it, the day fails at the first ambiguous amount.
	CSV *LedgerCSV `json:"csv,omitempty"`
}

// LedgerCSV settles what a CSV file leaves open.
type LedgerCSV struct {
	// DecimalMark says whether 1,234 is a thousand and more (Point) or one and a bit (Comma).
	DecimalMark DecimalMark `json:"decimalMark"`
}

// LedgerRerun asks for one run of a day.
type LedgerRerun struct {
	// Date is the day.
	Date Date `json:"date"`
	// Attempt is a counter: raise it to run the day again.
	// +kubebuilder:validation:Minimum=0
	Attempt int64 `json:"attempt,omitempty"`
}

// LedgerStage is a step of a day's run.
type LedgerStage string

// The stages, in their order.
const (
	LedgerPlan   LedgerStage = "Plan"
	LedgerScan   LedgerStage = "Scan"
	LedgerJoin   LedgerStage = "Join"
	LedgerCommit LedgerStage = "Commit"
)

// LedgerStatus is what the operator last saw of a LedgerReconciliation.
type LedgerStatus struct {
	// ObservedGeneration is the metadata.generation that this status describes.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready, Reconciling and Stalled as kstatus reads them. A day that runs or waits leaves Ready
	// True, so that it holds up no deployment; a failed day makes Stalled True.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Active is the day that is running.
	Active *LedgerRun `json:"active,omitempty"`
	// History holds the last runs that ended, newest first.
	History []LedgerRun `json:"history,omitempty"`
	// FailedDays are the days whose last run failed. A day leaves the list by a rerun that succeeds, or by spec.skip.
	FailedDays []Date `json:"failedDays,omitempty"`
	// LastScheduled is the last scheduled time that was started or skipped, on the wall clock of spec.timeZone.
	LastScheduled string `json:"lastScheduled,omitempty"`
	// NextScheduled is the next scheduled time. It is in the past while days are being caught up.
	NextScheduled *metav1.Time `json:"nextScheduled,omitempty"`
	// Reruns are those of the spec that have been started.
	Reruns []LedgerRerun `json:"reruns,omitempty"`
	// Jobs counts the Jobs so far, and numbers them.
	Jobs int64 `json:"jobs,omitempty"`
}

// LedgerRun is one run of a day.
type LedgerRun struct {
	// Date is the day.
	Date Date `json:"date"`
	// StartedAt is when the run began.
	StartedAt metav1.Time `json:"startedAt"`
	// FinishedAt is when it succeeded or failed.
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
	// WaitUntil is when a missing input becomes a failure.
	WaitUntil metav1.Time `json:"waitUntil"`
	// ID names the plan in the output store.
	ID int64 `json:"id,omitempty"`
	// Stage is the current stage, or the one in which the run ended.
	Stage LedgerStage `json:"stage"`
	// Stages are those that have begun.
	// +listType=map
	// +listMapKey=name
	Stages []LedgerStageStatus `json:"stages,omitempty"`
	// Job names the current stage's Job, or the last.
	Job string `json:"job,omitempty"`
	// NotBefore is when that Job may start.
	NotBefore *metav1.Time `json:"notBefore,omitempty"`
	// Reason names what the run is waiting for, is retrying after, or failed of.
	Reason string `json:"reason,omitempty"`
	// Message explains Reason.
	Message string `json:"message,omitempty"`
	// Outcome is set if the run succeeded.
	Outcome *LedgerOutcome `json:"outcome,omitempty"`
}

// LedgerStageStatus is how a stage has gone.
type LedgerStageStatus struct {
	// Name is the stage.
	Name LedgerStage `json:"name"`
	// Pods is how many pods share it.
	Pods int32 `json:"pods"`
	// PodsDone is how many of them have finished.
	PodsDone int32 `json:"podsDone"`
	// Retries counts the tries after an error.
	Retries int32 `json:"retries"`
	// Interruptions counts the tries after a pod was killed.
	Interruptions int32 `json:"interruptions"`
	// StartedAt is when it first began.
	StartedAt metav1.Time `json:"startedAt"`
	// FinishedAt is when it succeeded.
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
}

// LedgerOutcome sums up a day. The whole report is in the output, as reports/DATE.json.
type LedgerOutcome struct {
	// Left holds the left ledger's control totals.
	Left LedgerTotals `json:"left"`
	// Right holds the right ledger's control totals.
	Right LedgerTotals `json:"right"`
	// Flagged counts the flagged IDs.
	Flagged int64 `json:"flagged"`
	// Flags counts them by reason.
	Flags map[string]int64 `json:"flags,omitempty"`
	// Plan says how the day was joined.
	Plan string `json:"plan"`
	// Unchanged says that the tables held this outcome already.
	Unchanged bool `json:"unchanged,omitempty"`
}

// LedgerTotals say what became of one ledger's rows.
type LedgerTotals struct {
	// In is the sum of the rest.
	In LedgerSum `json:"in"`
	// Matched rows agree with the other ledger.
	Matched LedgerSum `json:"matched"`
	// Flagged rows have their ID in gold.
	Flagged LedgerSum `json:"flagged"`
	// Unreadable rows are in bronze, with their error.
	Unreadable LedgerSum `json:"unreadable"`
}

// LedgerSum counts rows and adds up their amounts.
type LedgerSum struct {
	// Rows is their number.
	Rows int64 `json:"rows"`
	// Amount is their exact sum.
	Amount string `json:"amount"`
}

// LedgerReconciliationList is a list of LedgerReconciliations.
// +kubebuilder:object:root=true
type LedgerReconciliationList struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []LedgerReconciliation `json:"items"`
}
