package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/peer"
	"klamm/controller"
	"klamm/internal/preflight"
	"klamm/kafka"
	"klamm/zkstore"
)

// versionsTimeout is all that a broker that does not answer adds to a start.
const versionsTimeout = 2 * time.Second

// checkPeerVersions refuses to join brokers that would not understand this one.
// As their controller it could tell them nothing. Those that do not answer are
// passed over, since a broker must be able to start while others fail.
func (b *broker) checkPeerVersions(ctx context.Context, store *zkstore.Store) error {
	live, _, err := store.Brokers()
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(live, func(other zkstore.Registration) bool { return other.ID == b.self.ID })
	for _, answer := range b.dialer().askPeers(ctx, others, versionsTimeout, (*interview).askVersions) {
		if err := answer.Served.Check(b.options.Config.Protocol); answer.err == nil && err != nil {
			return fmt.Errorf("cannot join broker %d: %w", answer.ID, err)
		}
	}
	return nil
}

// interview is some questions to one broker, and its answers.
type interview struct {
	preflight.Peer
	conn controller.Conn
	err  error // Why it ended early.
}

// askPeers interviews all the brokers at once.
func (d dialer) askPeers(
	ctx context.Context, brokers []zkstore.Registration, timeout time.Duration, questions ...func(*interview, context.Context) error,
) []interview {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	listener := peer.ControlListener(d.settings)
	interviews := make([]interview, len(brokers))
	var asking sync.WaitGroup
	for i, other := range brokers {
		one := &interviews[i]
		one.ID = other.ID
		endpoint, listens := other.Endpoint(listener)
		if !listens {
			one.err = fmt.Errorf("it has no listener %s", listener)
			continue
		}
		asking.Go(func() {
			one.conn = d.dialAsController(other.ID, endpoint)
			defer func() { _ = one.conn.Close() }()
			for _, ask := range questions {
				if one.err = ask(one, ctx); one.err != nil {
					return
				}
			}
		})
	}
	asking.Wait()
	return interviews
}

func (i *interview) askVersions(ctx context.Context) error {
	response, err := i.conn.Do(ctx, kmsg.NewPtrApiVersionsRequest())
	if err == nil {
		i.Served = response.(*kmsg.ApiVersionsResponse).ApiKeys
	}
	return err
}

func (i *interview) askProtocol(ctx context.Context) error {
	response, err := i.conn.Do(ctx, &kmsg.DescribeConfigsRequest{Version: 1, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: fmt.Sprint(i.ID), ConfigNames: []string{"inter.broker.protocol.version"},
	}}})
	if err != nil {
		return err
	}
	i.Withheld = errors.New("it is not described")
	for _, resource := range response.(*kmsg.DescribeConfigsResponse).Resources {
		if resource.ErrorCode != 0 {
			i.Withheld = kafka.ErrorCode(resource.ErrorCode)
		} else if len(resource.Configs) == 1 && resource.Configs[0].Value != nil {
			i.Protocol, i.Withheld = *resource.Configs[0].Value, nil
		}
	}
	return nil
}
