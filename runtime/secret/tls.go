package secret

import (
	"crypto/tls"
	"crypto/x509"
	"errors"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
)

// TLS reads the certificates of a connection. A caller that asks for each connection follows a rotation.
func (d Dir) TLS(spec *v1alpha1.KafkaTLS) (*tls.Config, error) {
	config := &tls.Config{ServerName: spec.ServerName, MinVersion: tls.VersionTLS12}
	if spec.CA != nil {
		pem, err := d.Read(*spec.CA)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			return nil, fault.Errorf(fault.AccessDenied, "tls.ca: key %q of Secret %q holds no PEM certificate", spec.CA.Key, spec.CA.Name)
		}
	}
	if spec.Certificate != nil {
		certificate, err := d.Read(*spec.Certificate)
		key, keyErr := d.Read(*spec.Key)
		if err = errors.Join(err, keyErr); err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			return nil, fault.Errorf(fault.AccessDenied, "tls.certificate and tls.key are not a matching, unencrypted PEM pair: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
