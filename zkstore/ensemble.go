package zkstore

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"klamm/zkstore/internal/ensemble"
)

const defaultSessionTimeout = 18 * time.Second

// EnsembleOptions tunes the sessions on an ensemble. The zero value has Kafka's defaults.
type EnsembleOptions struct {
	SessionTimeout    time.Duration // The servers may narrow it to their own range.
	ConnectionTimeout time.Duration // How long Connect tries. By default, SessionTimeout.
	Logger            *zap.Logger
	SkipChrootCreate  bool     // For tools: a mistyped chroot must leave nothing behind.
	Observer          Observer // May be nil.
	// Security holds zookeeper.set.acl and zookeeper.ssl.*, by Kafka's names. Other keys are ignored.
	Security map[string]string
}

// Observer is told of each call's time and of each lost connection.
type Observer = ensemble.Observer

// ErrLoginRefused is how Connect fails, at once, if a server rejects the login.
var ErrLoginRefused = ensemble.ErrLoginRefused

// Ensemble is a set of ZooKeeper servers, and a chroot on them.
type Ensemble struct {
	config ensemble.Config
}

// NewEnsemble parses a connect string, "host:port,host:port/chroot". It does not
// dial. As in Kafka, the login is the Client section of the JAAS file that
// $KAFKA_OPTS names.
func NewEnsemble(connect string, options EnsembleOptions) (*Ensemble, error) {
	address, err := ensemble.ParseAddress(connect)
	if err != nil {
		return nil, err
	}
	logger := cmp.Or(options.Logger, zap.NewNop())
	security, err := ensemble.LoadSecurity(options.Security, logger)
	if err != nil {
		return nil, err
	}
	sessionTimeout := cmp.Or(options.SessionTimeout, defaultSessionTimeout)
	return &Ensemble{ensemble.Config{
		Address:           address,
		SessionTimeout:    sessionTimeout,
		ConnectionTimeout: cmp.Or(options.ConnectionTimeout, sessionTimeout),
		Logger:            logger,
		Security:          security,
		Observer:          options.Observer,
		CreateChroot:      !options.SkipChrootCreate,
	}}, nil
}

// Connect opens a session and creates the chroot if it is missing. The context
// bounds only the opening.
func (e *Ensemble) Connect(ctx context.Context) (*Store, error) {
	session, err := ensemble.Connect(ctx, e.config)
	if err != nil {
		return nil, err
	}
	return &Store{session}, nil
}
