package v1alpha1

// Input says how records become events. Empty, it reads JSON objects whose times have zones.
type Input struct {
	// Registry turns on Avro, Protobuf and JSON Schema records in the Confluent wire format. Plain JSON is still
	// read. Whether there is one is fixed for the life of the state; its address and credentials are not.
	Registry *SchemaRegistry `json:"registry,omitempty"`
	// Filter is a CEL expression, such as event.type == "purchase". A record for which it is false counts as filtered.
	Filter Expression `json:"filter,omitempty"`
	// Derived names CEL expressions, such as total: event.quantity * event.price, which a path reads as
	// $derived.total. Their numbers are exact. An expression is fixed for the life of the state; new ones may be added.
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="self.all(name, name.matches('^[A-Za-z_][A-Za-z0-9_]{0,62}$'))",message="names must be at most 63 letters, digits and underscores, and not start with a digit"
	Derived map[string]Expression `json:"derived,omitempty"`
	// ID makes an ID for records that have none, in place of the ID field. It is fixed for the life of the state.
	ID *MadeID `json:"id,omitempty"`
	// TimeZone, such as Europe/London, applies to times that have no zone. Without it they are invalid, and so is one
	// that the zone skips or repeats. It is fixed for the life of the state.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-+_/A-Za-z0-9]*$`
	TimeZone string `json:"timeZone,omitempty"`
	// Amount says how amounts are written. Default: decimals in whole units. It is fixed for the life of the state.
	Amount *AmountFormat `json:"amount,omitempty"`
	// Currency makes an event in any other currency invalid, so that two currencies are never added.
	Currency *CurrencyGuard `json:"currency,omitempty"`
	// CSV settles what a CSV or TSV file leaves open. Without it, reading stops at the first ambiguous value.
	CSV *CSVFormat `json:"csv,omitempty"`
}

// Expression is CEL over the variables event, key and headers.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=2048
type Expression string

// MadeID holds one of two ways to identify a record that has no ID.
// +kubebuilder:validation:XValidation:rule="has(self.hashOf) != (has(self.position) && self.position)",message="needs exactly one of hashOf and position: true"
type MadeID struct {
	// HashOf lists the paths whose values together identify an event. Retries are recognised, but two real events
	// that agree on all of them are counted as one.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	HashOf []string `json:"hashOf,omitempty"`
	// Position identifies a record by its place in the topic or file. No two events are merged, but one that
	// a producer sends twice is counted twice.
	Position bool `json:"position,omitempty"`
}

// AmountEncoding is the notation of an amount.
// +kubebuilder:validation:Enum=Decimal;Base64
type AmountEncoding string

// The notations of amounts.
const (
	AmountDecimal AmountEncoding = "Decimal"
	AmountBase64  AmountEncoding = "Base64"
)

// AmountFormat says how amounts are written.
type AmountFormat struct {
	// Scale is the number of decimals that are implied: 2 for cents, 6 for micros.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=38
	Scale int32 `json:"scale,omitempty"`
	// Encoding is Base64 for the decimals of Debezium and Kafka Connect in JSON: an unscaled integer in two's
	// complement, or an object of scale and value.
	// +kubebuilder:default=Decimal
	Encoding AmountEncoding `json:"encoding,omitempty"`
}

// CurrencyGuard admits one currency.
type CurrencyGuard struct {
	// Field is the path of an event's currency.
	// +kubebuilder:default=currency
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Field string `json:"field,omitempty"`
	// Code, such as USD, is what the field must hold, in upper or lower case.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]{1,16}$`
	// +kubebuilder:validation:MaxLength=16
	Code string `json:"code"`
}

// DecimalMark is the character before a number's decimals.
// +kubebuilder:validation:Enum=Point;Comma
type DecimalMark string

// DateOrder is the order of a date such as 01/02/2026.
// +kubebuilder:validation:Enum=DayFirst;MonthFirst
type DateOrder string

// The ways in which spreadsheets write numbers and dates.
const (
	DecimalPoint DecimalMark = "Point"
	DecimalComma DecimalMark = "Comma"
	DayFirst     DateOrder   = "DayFirst"
	MonthFirst   DateOrder   = "MonthFirst"
)

// CSVFormat settles what a CSV or TSV file leaves open.
type CSVFormat struct {
	// DecimalMark says whether 1,234 is a thousand and more (Point) or one and a bit (Comma).
	DecimalMark DecimalMark `json:"decimalMark,omitempty"`
	// DateOrder says whether 01/02/2026 is in February (DayFirst) or January (MonthFirst).
	DateOrder DateOrder `json:"dateOrder,omitempty"`
}

// UnknownSchemaPolicy is what becomes of a record whose schema the registry does not have.
// +kubebuilder:validation:Enum=Wait;Invalid
type UnknownSchemaPolicy string

// The policies for unknown schemas.
const (
	UnknownSchemaWait    UnknownSchemaPolicy = "Wait"
	UnknownSchemaInvalid UnknownSchemaPolicy = "Invalid"
)

// SchemaRegistry says how to reach a registry with Confluent's API.
// +kubebuilder:validation:XValidation:rule="has(self.username) == has(self.password) && !(has(self.username) && has(self.token))",message="takes username with password, or token, or neither"
// +kubebuilder:validation:XValidation:rule="!has(self.url) || !self.url.startsWith('http:') || !(has(self.username) || has(self.token)) || (has(self.allowPlaintext) && self.allowPlaintext)",message="would send credentials in the clear; use https or set allowPlaintext",fieldPath=".url"
// +kubebuilder:validation:XValidation:rule="!has(self.url) || !self.url.startsWith('http:') || !has(self.tls)",message="applies only to an https URL",fieldPath=".tls"
// +kubebuilder:validation:XValidation:rule="!has(self.url) || self.url.matches('^https?://[^/@?#]+(/[^?#]*)?$')",message="must be an http or https URL without credentials or a query",fieldPath=".url"
type SchemaRegistry struct {
	// URL is the registry's address, such as https://registry.example.com.
	// +kubebuilder:validation:MaxLength=1024
	URL string `json:"url"`
	// Username serves basic authentication. For Confluent Cloud it is the API key.
	Username *SecretKey `json:"username,omitempty"`
	// Password serves basic authentication. For Confluent Cloud it is the API secret.
	Password *SecretKey `json:"password,omitempty"`
	// Token is a bearer token.
	Token *SecretKey `json:"token,omitempty"`
	// TLS holds certificates for an https URL. Default: the image's root certificates.
	TLS *KafkaTLS `json:"tls,omitempty"`
	// AllowPlaintext permits sending credentials without TLS.
	AllowPlaintext bool `json:"allowPlaintext,omitempty"`
	// UnknownSchema applies when the registry answers that it has no schema with a record's ID. Wait stops reading
	// and says so, since the URL may name the wrong registry. Invalid sends the record to the invalid output.
	// +kubebuilder:default=Wait
	UnknownSchema UnknownSchemaPolicy `json:"unknownSchema,omitempty"`
}
