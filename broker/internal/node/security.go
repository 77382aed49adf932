package node

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/auth"
	"klamm/broker/internal/credential"
	"klamm/broker/internal/quota"
)

// loadCredentials reads the SCRAM users and delegation tokens.
func (n *Node) loadCredentials() error {
	logger := n.options.Logging.Logger("security")
	n.Credentials = credential.All{Users: credential.NewUsers(logger), Tokens: credential.NewTokens(n.options.Config.Security, logger)}
	if err := n.Member.KeepGuard(n.Credentials.Users); err != nil || !n.Credentials.Enabled() {
		return err
	}
	if err := n.options.Store.CreateTokenPaths(); err != nil {
		return err
	}
	return n.Member.KeepGuard(n.Credentials.Tokens)
}

func (n *Node) reloadListeners() {
	if n.options.Listeners == nil {
		return
	}
	if err := n.options.Listeners.Reload(n.Settings.Broker()); err != nil {
		n.options.Logging.Logger("security").Error("A listener keeps the keys and logins that it had", zap.Error(err))
	}
}

// sweepTokens has the controller delete expired tokens, and returns when that is
// next due. A failure can wait until then, since such a token lets nobody in.
func (n *Node) sweepTokens(now time.Time) time.Time {
	if !n.Credentials.Enabled() || now.Before(n.sweepAt) {
		return n.sweepAt
	}
	n.sweepAt = now.Add(n.options.Config.Security.TokenCheckInterval)
	if n.controller.Active() {
		if err := n.Credentials.Sweep(n.Member.Store(), now); err != nil {
			n.options.Logging.Logger("security").Warn("Cannot delete the expired delegation tokens", zap.Error(err))
		}
	}
	return n.sweepAt
}

// loadAccess reads the ACLs and quotas. Nothing listens until it has.
func (n *Node) loadAccess() error {
	n.Quotas = quota.New(n.options.Config.Quotas, n.options.Logging.Logger("quota"))
	n.Authorizer = auth.New(n.options.Config.Authorization, n.options.Logging.Logger("authorizer"))
	if n.Authorizer != nil {
		if err := n.Member.KeepGuard(n.Authorizer); err != nil {
			return fmt.Errorf("reading the ACLs: %w", err)
		}
	}
	return n.Member.Keep(n.Quotas)
}
