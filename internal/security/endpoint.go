package security

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Endpoint is an OAuth provider's URL, or a file that stands in for it.
type Endpoint struct {
	URL    *url.URL
	Client *http.Client // Nil for a file.
}

// OAuthEndpoint reads the URL in the named setting. As in Kafka, the ssl.*
// settings for reaching it are options of the login module.
func OAuthEndpoint(s Settings, name string, module LoginModule) (Endpoint, error) {
	address, err := url.Parse(s.Get(name))
	if err == nil && address.Scheme == "file" {
		address.Path = cmp.Or(address.Path, address.Opaque)
		return Endpoint{URL: address}, nil
	}
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return Endpoint{}, fmt.Errorf("OAUTHBEARER needs an https, http or file URL in %s; Klamm has no unsigned tokens", name)
	}
	secured, err := LoadTLS(module.Options)
	if err != nil {
		return Endpoint{}, fmt.Errorf("the options of %s: %w", module.Class, err)
	}
	connect, read := timeout(s, "sasl.login.connect.timeout.ms"), timeout(s, "sasl.login.read.timeout.ms")
	return Endpoint{URL: address, Client: &http.Client{Timeout: connect + read, Transport: &http.Transport{
		DialContext:       (&net.Dialer{Timeout: connect}).DialContext,
		TLSClientConfig:   secured.Client(address.Hostname()),
		DisableKeepAlives: true, // Requests are rare, and an idle connection would need an owner.
	}}}, nil
}

func timeout(s Settings, name string) time.Duration {
	if millis, err := strconv.ParseUint(s.Get(name), 10, 31); err == nil && millis > 0 {
		return time.Duration(millis) * time.Millisecond
	}
	return 10 * time.Second
}
