package bench_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"klamm/internal/security/securitytest"
	"klamm/internal/wire"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

// BenchmarkTLS has both brokers on their defaults, and a client that offers them TLS 1.3.
func BenchmarkTLS(b *testing.B) {
	authority := securitytest.NewAuthority(b, "authority")
	settings := map[string]string{"security.inter.broker.protocol": "SSL"}
	maps.Copy(settings, retentionRunning)
	maps.Copy(settings, authority.Issue(b, "localhost").Stores(b, "PKCS12"))
	maps.Copy(settings, authority.TrustStore(b, "PKCS12"))
	client := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	require.True(b, client.RootCAs.AppendCertsFromPEM([]byte(authority.CertificatePEM())))

	var sides []*side
	zooKeeper := zktest.Start(b)
	for _, kind := range kinds() {
		s := newSide(b, zooKeeper, kind, 1, settings)
		broker := s.Brokers[0]
		s.ClientOptions = []kgo.Opt{kgo.DialTLSConfig(client)}
		broker.Settings["listeners"], broker.ClientOptions = "SSL://"+broker.Addr, s.ClientOptions
		overTLS[broker] = client
		sides = append(sides, s.start(b))
	}
	figures := []figure{mbPerCPU.aimingAt(1.5), megabytes}
	measure(b, flowTable, sides,
		row{"write", "TLS, 100 B records in 16 KB batches", writing(batchOf16KB()), figures},
		row{"read", "TLS, reading back in 1 MB fetches", reading, figures})
}

// BenchmarkACLs sends the smallest requests, on which a check weighs most.
func BenchmarkACLs(b *testing.B) {
	zooKeeper := zktest.Start(b)
	without := newSide(b, zooKeeper, harness.Klamm, 1, retentionRunning).start(b)
	with := newSide(b, zooKeeper, harness.Klamm, 1, retentionRunning)
	maps.Copy(with.Brokers[0].Settings, map[string]string{
		// The cluster stays open, and the topics are under ACLs. Nobody is a super user.
		"authorizer.class.name": "kafka.security.authorizer.AclAuthorizer", "allow.everyone.if.no.acl.found": "true",
	})
	with.name, without.name = costTable.subject, costTable.other
	request := &kmsg.CreateACLsRequest{Version: 3}
	for i := range 10_000 {
		// Half are prefixes, among which the topics' names sort.
		creation := kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: fmt.Sprint("bench-", i/2),
			ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, Principal: "User:ANONYMOUS", Host: "*",
			Operation: kmsg.ACLOperationAll, PermissionType: kmsg.ACLPermissionTypeAllow,
		}
		if i%2 == 1 {
			creation.ResourcePatternType, creation.Principal = kmsg.ACLResourcePatternTypePrefixed, fmt.Sprint("User:team-", i)
		}
		request.Creations = append(request.Creations, creation)
	}
	response, ok := ask(with.start(b).Brokers[0], request).(*kmsg.CreateACLsResponse)
	require.True(b, ok)
	for _, result := range response.Results {
		require.Zero(b, result.ErrorCode)
	}
	// The machine drifts by more than the goal allows, so the rounds are many and short.
	for range 6 * *rounds {
		for _, s := range []*side{with, without} {
			note(costTable, "10,000 ACLs, to one 100 B record a request", s.name, writing(loneRecord())(b, s, *roundTime/4), rate.aimingAt(0.95), perCPU)
		}
	}
}

const (
	greedy      = "greedy"
	greedyQuota = 20e6
)

// BenchmarkQuotas has a client ask for all it can get under a quota, while its
// neighbour writes at a fixed rate.
func BenchmarkQuotas(b *testing.B) {
	s := newSide(b, zktest.Start(b), harness.Klamm, 1, nil).start(b)
	altered, err := s.Admin(b).AlterClientQuotas(harness.Context(b), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new(greedy)}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: greedyQuota}, {Key: "consumer_byte_rate", Value: greedyQuota}},
	}})
	require.NoError(b, err)
	require.NoError(b, altered[0].Err)
	t := s.newTopic(b, 1, nil)
	_, err = t.pumpUntil(0, batchOf16KB(), never, 2*fetchBytes)
	require.NoError(b, err)
	r, err := t.newReader(0, 0)
	require.NoError(b, err)
	defer r.mustClose(b)
	r.request.SessionEpoch = -1

	for verb, request := range map[string]kmsg.Request{"writes": produceRequest(t.name, 0, batchOf16KB()), "reads": r.request} {
		title := "A client that " + verb + " all it can under a quota of 20 MB a second"
		for range *rounds {
			note(costTable, title+", to its neighbour's latency", costTable.other, loneWrites(briefSpin)(b, s, *roundTime), median.aimingAt(0.9), tail)
			fresh, hog := s.newTopic(b, 1, nil), newHog(b, s.Brokers[0], request)
			var flood errgroup.Group
			flood.Go(func() error { return hog.run(time.Now().Add(*roundTime)) })
			note(costTable, title+", to its neighbour's latency", costTable.subject, fresh.writeAlone(b, *roundTime, briefSpin), median.aimingAt(0.9), tail)
			require.NoError(b, flood.Wait())
			hog.mustClose(b)
			fresh.remove(b)

			note(quotaTable, title, quotaTable.subject, hog.got, megabytes.aimingAt(0.9))
			note(quotaTable, title, quotaTable.other, sample{bytes: greedyQuota, wall: time.Second}, megabytes.aimingAt(0.9))
			require.Less(b, megabytes.of(hog.got), 1.1*greedyQuota/1e6, "over the quota")
		}
	}
}

var quotaTable = table{"Quotas", "Got", "Quota", "Share"}

// hog repeats one request, and pays no heed to throttle times.
type hog struct {
	*conn
	request kmsg.Request
	encoded []byte
	got     sample
}

// newHog uses up the burst that the client has saved.
func newHog(b *testing.B, broker *harness.Broker, request kmsg.Request) *hog {
	encoded, err := wire.AppendRequest(nil, request, 0, greedy)
	require.NoError(b, err)
	h := &hog{conn: mustDial(b, broker), request: request, encoded: encoded}
	for throttle := int32(0); throttle == 0; {
		response, err := h.exchange(request, encoded)
		require.NoError(b, err)
		throttle, _ = response.(kmsg.ThrottleResponse).Throttle()
	}
	return h
}

// run counts from one response to another, since each comes when the one before is paid for.
func (h *hog) run(deadline time.Time) error {
	if _, err := h.exchange(h.request, h.encoded); err != nil {
		return err
	}
	for started := time.Now(); h.got.wall == 0 || time.Now().Before(deadline); h.got.wall = time.Since(started) {
		if _, err := h.exchange(h.request, h.encoded); err != nil {
			return err
		}
		h.got.bytes += int64(max(len(h.encoded), len(h.frame)))
	}
	return nil
}
