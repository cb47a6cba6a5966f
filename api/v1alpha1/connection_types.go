package v1alpha1

// SecretKey names one key of a Secret in the pipeline's namespace.
type SecretKey struct {
	// Name is the Secret's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`
	// Key is the entry within it.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$`
	Key string `json:"key"`
}

// KafkaCluster says how to reach Kafka.
// +kubebuilder:validation:XValidation:rule="!has(self.sasl) || has(self.tls) || (has(self.sasl.allowPlaintext) && self.sasl.allowPlaintext)",message="would send credentials in the clear; set tls (tls: {} trusts public roots) or sasl.allowPlaintext",fieldPath=".sasl"
type KafkaCluster struct {
	// Brokers are the bootstrap addresses, as HOST:PORT.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=260
	// +kubebuilder:validation:items:Pattern=`^([-._a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?$`
	Brokers []string `json:"brokers"`
	// TLS turns TLS on. Empty, it trusts the image's root certificates.
	TLS *KafkaTLS `json:"tls,omitempty"`
	// SASL turns authentication on.
	SASL *KafkaSASL `json:"sasl,omitempty"`
}

// KafkaTLS holds the certificates of a TLS connection.
// +kubebuilder:validation:XValidation:rule="has(self.certificate) == has(self.key)",message="needs both certificate and key, or neither"
type KafkaTLS struct {
	// CA holds the PEM certificates to trust instead of the image's roots.
	CA *SecretKey `json:"ca,omitempty"`
	// Certificate holds the PEM client certificate for mutual TLS.
	Certificate *SecretKey `json:"certificate,omitempty"`
	// Key holds the PEM private key of the client certificate.
	Key *SecretKey `json:"key,omitempty"`
	// ServerName is the name expected in the brokers' certificates. Default: each broker's host.
	// +kubebuilder:validation:MaxLength=253
	ServerName string `json:"serverName,omitempty"`
}

// SASLMechanism is a way to authenticate with Kafka.
// +kubebuilder:validation:Enum=PLAIN;SCRAM-SHA-256;SCRAM-SHA-512;OAUTHBEARER;AWS_MSK_IAM
type SASLMechanism string

// The supported SASL mechanisms.
const (
	SASLPlain       SASLMechanism = "PLAIN"
	SASLScramSHA256 SASLMechanism = "SCRAM-SHA-256"
	SASLScramSHA512 SASLMechanism = "SCRAM-SHA-512"
	SASLOAuthBearer SASLMechanism = "OAUTHBEARER"
	SASLMSKIAM      SASLMechanism = "AWS_MSK_IAM"
)

// KafkaSASL holds credentials.
// +kubebuilder:validation:XValidation:rule="self.mechanism in ['OAUTHBEARER', 'AWS_MSK_IAM'] || (has(self.username) && has(self.password) && !has(self.token) && !has(self.tokenURL) && !has(self.scopes))",message="PLAIN and SCRAM need username and password, and take no token, tokenURL or scopes"
// +kubebuilder:validation:XValidation:rule="self.mechanism != 'OAUTHBEARER' || (has(self.tokenURL) ? has(self.username) && has(self.password) && !has(self.token) : has(self.token) && !has(self.username) && !has(self.password) && !has(self.scopes))",message="OAUTHBEARER needs either token alone, or tokenURL with username and password"
// +kubebuilder:validation:XValidation:rule="self.mechanism != 'AWS_MSK_IAM' || !(has(self.username) || has(self.password) || has(self.token) || has(self.tokenURL) || has(self.scopes))",message="AWS_MSK_IAM uses the pod's AWS identity and takes no other credentials"
// +kubebuilder:validation:XValidation:rule="!has(self.tokenURL) || self.tokenURL.matches('^https?://[^/@]+(/.*)?$')",message="must be an https URL without credentials",fieldPath=".tokenURL"
// +kubebuilder:validation:XValidation:rule="!has(self.tokenURL) || !self.tokenURL.startsWith('http:') || (has(self.allowPlaintext) && self.allowPlaintext)",message="would send credentials in the clear; use https or set allowPlaintext",fieldPath=".tokenURL"
type KafkaSASL struct {
	// Mechanism is the way to authenticate.
	Mechanism SASLMechanism `json:"mechanism"`
	// Username serves PLAIN and SCRAM, and is the client ID for tokenURL.
	Username *SecretKey `json:"username,omitempty"`
	// Password serves PLAIN and SCRAM, and is the client secret for tokenURL.
	Password *SecretKey `json:"password,omitempty"`
	// Token is a ready OAUTHBEARER token. Set either this or tokenURL.
	Token *SecretKey `json:"token,omitempty"`
	// TokenURL is an OAuth 2 endpoint for the client credentials grant.
	// +kubebuilder:validation:MaxLength=1024
	TokenURL string `json:"tokenURL,omitempty"`
	// Scopes are requested from tokenURL.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=256
	Scopes []string `json:"scopes,omitempty"`
	// AllowPlaintext permits sending credentials without TLS.
	AllowPlaintext bool `json:"allowPlaintext,omitempty"`
}

// ObjectStore is a place in S3, GCS, Azure Blob Storage or a directory.
// +kubebuilder:validation:XValidation:rule="!has(self.url) || self.url.matches('^((s3|gs|azblob)://[^/?#]+|file:///[^?#])[^#]*$')",message="must be s3://BUCKET/PATH, gs://BUCKET/PATH, azblob://CONTAINER/PATH or file:///PATH",fieldPath=".url"
// +kubebuilder:validation:XValidation:rule="!has(self.url) || !self.url.matches('(?i)^[^f].*@|[?&](sig|[^=&]*(secret|password|token|signature|credential|access_?key|account_?key)[^=&]*)=')",message="must not hold credentials; use a Secret or workload identity",fieldPath=".url"
// +kubebuilder:validation:XValidation:rule="!has(self.s3) || !has(self.url) || self.url.startsWith('s3://')",message="applies only to an s3:// URL",fieldPath=".s3"
type ObjectStore struct {
	// URL starts with s3://, gs://, azblob:// or file://. In a cluster, a file:// directory must be on a volume
	// that podTemplate mounts into every worker.
	// +kubebuilder:validation:MaxLength=1024
	URL string `json:"url"`
	// S3 holds static keys. Without it the pod's workload identity or environment is used.
	S3 *S3Credentials `json:"s3,omitempty"`
}

// S3Credentials are static access keys.
type S3Credentials struct {
	// AccessKeyID holds the key's ID.
	AccessKeyID SecretKey `json:"accessKeyID"`
	// SecretAccessKey holds the key's secret.
	SecretAccessKey SecretKey `json:"secretAccessKey"`
}
