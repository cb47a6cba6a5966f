package v1alpha1

// SecretKey names one key of a Secret in the pipeline's namespace.
type SecretKey struct {
	// Name is the Secret's name.
	Name string `json:"name"`
	// Key is the entry within it.
	Key string `json:"key"`
}

// KafkaCluster says how to reach Kafka.
type KafkaCluster struct {
	Brokers []string   `json:"brokers"`
	TLS     *KafkaTLS  `json:"tls,omitempty"`
	SASL    *KafkaSASL `json:"sasl,omitempty"`
}

// KafkaTLS turns TLS on. Empty, it trusts the image's root certificates.
type KafkaTLS struct {
	CA          *SecretKey `json:"ca,omitempty"`
	Certificate *SecretKey `json:"certificate,omitempty"`
	Key         *SecretKey `json:"key,omitempty"`
	ServerName  string     `json:"serverName,omitempty"`
}

// SASLMechanism is a way to authenticate with Kafka.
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
type KafkaSASL struct {
	Mechanism SASLMechanism `json:"mechanism"`
	// Username and Password serve PLAIN and SCRAM, and are the client ID and secret for tokenURL.
	Username *SecretKey `json:"username,omitempty"`
	Password *SecretKey `json:"password,omitempty"`
	// Token is a ready OAUTHBEARER token. Set either this or tokenURL.
	Token *SecretKey `json:"token,omitempty"`
	// TokenURL is an OAuth 2 endpoint for the client credentials grant.
	TokenURL string   `json:"tokenURL,omitempty"`
	Scopes   []string `json:"scopes,omitempty"`
	// AllowPlaintext permits sending credentials without TLS.
	AllowPlaintext bool `json:"allowPlaintext,omitempty"`
}

// ObjectStore is a place in S3, GCS, Azure Blob Storage or a directory.
type ObjectStore struct {
	// URL starts with s3://, gs://, azblob:// or file://.
	URL string `json:"url"`
	// S3 holds static keys. Without it the pod's workload identity or environment is used.
	S3 *S3Credentials `json:"s3,omitempty"`
}

// S3Credentials are static access keys.
type S3Credentials struct {
	AccessKeyID     SecretKey `json:"accessKeyID"`
	SecretAccessKey SecretKey `json:"secretAccessKey"`
}
