package metrics

var (
	logins = counter("klamm_logins_total",
		"SASL logins, first or repeated, that were accepted or refused. A certificate that no rule maps counts as refused.", "result")
	failedHandshakes  = counter("klamm_tls_handshake_failures_total", "TLS handshakes that failed, other than by the client hanging up.")
	certificateExpiry = gauge("klamm_certificate_expiry_timestamp_seconds", "When the first of a listener's certificates expires.", "listener")
)

func (from Sources) security(s scrape) {
	put(s, logins, from.API.Logins.Accepted.Load(), "accepted")
	put(s, logins, from.API.Logins.Refused.Load(), "refused")
	put(s, failedHandshakes, from.FailedHandshakes())
	for _, endpoint := range from.Settings.Broker().Listeners {
		if stores := from.API.Listeners.Of(endpoint.Listener).Stores; stores != nil {
			put(s, certificateExpiry, stores.Expires().Unix(), string(endpoint.Listener))
		}
	}
}
