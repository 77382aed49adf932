package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/security/login"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/props"
)

const (
	// Long enough for a broker that is just starting, short enough for a mistyped address.
	defaultReachTimeout = 5 * time.Second
	defaultDialTimeout  = 2 * time.Second
	defaultAPITimeout   = time.Minute
)

// Connect is ConnectWith for a tool that has no properties of its own.
func (f *Flags) Connect(ctx context.Context) (client.Cluster, error) {
	p, err := f.Properties()
	if err != nil {
		return client.Cluster{}, err
	}
	return f.ConnectWith(ctx, p)
}

// ConnectWith takes the properties that all clients have, reports what is left
// of p, and waits for a broker to answer.
func (f *Flags) ConnectWith(ctx context.Context, p *props.Set, own ...kgo.Opt) (client.Cluster, error) {
	seeds, err := parseSeeds(f.servers)
	if err != nil {
		return client.Cluster{}, err
	}
	apiTimeout := p.Millis("default.api.timeout.ms", 0)
	options := slices.Concat([]kgo.Opt{kgo.SeedBrokers(seeds...)}, f.commonOptions(p), f.securityOptions(p), own)
	if err := p.Finish(f.cmd); err != nil {
		return client.Cluster{}, err
	}
	brokers, err := kgo.NewClient(options...)
	if err != nil {
		return client.Cluster{}, fmt.Errorf("the client properties cannot be used: %w", err)
	}
	patience := cmp.Or(apiTimeout, max(defaultReachTimeout, time.Duration(len(seeds))*defaultDialTimeout))
	if err := reach(ctx, brokers, patience, strings.Join(seeds, ",")); err != nil {
		brokers.Close()
		return client.Cluster{}, err
	}
	return client.Cluster{Client: brokers, Timeout: cmp.Or(apiTimeout, defaultAPITimeout)}, nil
}

func (f *Flags) commonOptions(p *props.Set) []kgo.Opt {
	p.Word("bootstrap.servers", "") // The flag wins, as in Kafka.
	options := []kgo.Opt{
		kgo.ClientID(p.Word("client.id", f.cmd.Name())),
		kgo.RequestTimeoutOverhead(p.Millis("request.timeout.ms", 30*time.Second)),
		kgo.MetadataMaxAge(p.Millis("metadata.max.age.ms", 5*time.Minute)),
		kgo.MetadataMinAge(client.RetryPause),
		kgo.DisableClientMetrics(),
	}
	if backoff := p.Millis("retry.backoff.ms", 0); backoff > 0 {
		options = append(options, kgo.RetryBackoffFn(func(int) time.Duration { return backoff }))
	}
	return options
}

// parseSeeds also takes the "PLAINTEXT://host:port" that people copy from a broker's settings.
func parseSeeds(text string) ([]string, error) {
	seeds := cli.List(text)
	for i, seed := range seeds {
		if _, address, found := strings.Cut(seed, "://"); found {
			seeds[i] = address
		}
		if _, port, err := net.SplitHostPort(seeds[i]); err != nil || port == "" || strings.Trim(port, "0123456789") != "" {
			return nil, fmt.Errorf("the bootstrap server %q is not host:port", seed)
		}
	}
	return seeds, nil
}

// reach waits for a broker to answer. It gives up at once on a refused login or
// certificate, which trying again would not mend.
func reach(ctx context.Context, brokers *kgo.Client, patience time.Duration, seeds string) error {
	var refusal error
	err := client.Retry(ctx, patience, func(ctx context.Context) error {
		err := brokers.Ping(ctx)
		if isRefusal(err) {
			refusal, err = err, nil
		}
		return err
	})
	switch {
	case refusal != nil:
		return fmt.Errorf("Cannot authenticate at %s: %w", seeds, refusal)
	case errors.Is(err, io.EOF):
		return fmt.Errorf("The broker at %s hangs up; check that security.protocol is that of its listener: %w", seeds, err)
	case err != nil:
		return fmt.Errorf("Cannot reach a broker at %s within %v: %w", seeds, patience, err)
	}
	return nil
}

func isRefusal(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	failed, _ := errors.AsType[*net.OpError](err)
	return untrusted || failed != nil && failed.Op == "remote error" || // That is how a TLS alert comes.
		errors.Is(err, login.ErrNoToken) || errors.Is(err, kerr.SaslAuthenticationFailed) ||
		errors.Is(err, kerr.UnsupportedSaslMechanism) || errors.Is(err, kerr.IllegalSaslState)
}
