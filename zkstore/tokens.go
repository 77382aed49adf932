package zkstore

import (
	"errors"
	"fmt"
	"time"

	"klamm/zkstore/internal/tree"
)

const (
	tokensRoot = "/delegation_token"
	tokensPath = tokensRoot + "/tokens"
)

var tokenChanges = noticeBoard{tokensRoot + "/token_changes", "token_change_"}

// Token is a delegation token (KIP-48). Its password is not stored: each broker
// derives that from the id.
type Token struct {
	ID               string
	Owner, Requester string // Principals, such as "User:alice".
	Renewers         []string
	Issued, Expires  time.Time
	Ends             time.Time // No renewal goes beyond it.
	// OldForm stores it as brokers before Kafka 3.3 do, with the owner for requester.
	OldForm bool
}

type tokenJSON struct {
	Version   int      `json:"version"`
	Owner     string   `json:"owner"`
	Requester string   `json:"tokenRequester,omitempty"` // From version 3.
	Renewers  []string `json:"renewers"`
	Issued    int64    `json:"issueTimestamp"`
	Ends      int64    `json:"maxTimestamp"`
	Expires   int64    `json:"expiryTimestamp"`
	ID        string   `json:"tokenId"`
}

func tokenPath(id string) string { return tree.Join(tokensPath, id) }

func (t Token) encode() []byte {
	shape := tokenJSON{
		Version: 3, ID: t.ID, Owner: EscapeName(t.Owner), Requester: EscapeName(t.Requester), Renewers: mapSlice(t.Renewers, EscapeName),
		Issued: t.Issued.UnixMilli(), Expires: t.Expires.UnixMilli(), Ends: t.Ends.UnixMilli(),
	}
	if t.OldForm {
		shape.Version, shape.Requester = 1, ""
	}
	return encode(shape)
}

func parseToken(node tree.Node) (Token, error) {
	shape, err := decode[tokenJSON](node)
	if err == nil && (shape.Version < 1 || shape.Version > 3 || shape.ID == "" || shape.Owner == "") {
		err = errors.New(`it needs a "version" from 1 to 3, a "tokenId" and an "owner"`)
	}
	if shape.Version < 3 {
		shape.Requester = shape.Owner
	}
	unescape := func(escaped string) string {
		principal, damage := UnescapeName(escaped)
		err = errors.Join(err, damage)
		return principal
	}
	token := Token{
		ID: shape.ID, Owner: unescape(shape.Owner), Requester: unescape(shape.Requester), Renewers: mapSlice(shape.Renewers, unescape),
		Issued: time.UnixMilli(shape.Issued), Expires: time.UnixMilli(shape.Expires), Ends: time.UnixMilli(shape.Ends),
		OldForm: shape.Version < 3,
	}
	return token, err
}

// CreateTokenPaths creates the folders of tokens and of their notices.
func (s *Store) CreateTokenPaths() error {
	return s.ensureEach([]string{tokensRoot, tokensPath, tokenChanges.folder})
}

// TokenIDs lists the tokens.
func (s *Store) TokenIDs() ([]string, error) { return s.list(tokensPath) }

// Tokens reads those of the tokens that exist.
func (s *Store) Tokens(ids []string) (found []Token, skipped []*BadNodeError, err error) {
	skipped, err = readEach(s, ids, tokenPath, func(id string, node tree.Node) error {
		token, err := parseToken(node)
		if err == nil && token.ID != id {
			err = errors.New("it has the id of another token")
		} else if err == nil {
			found = append(found, token)
		}
		return err
	})
	return found, skipped, err
}

// CreateToken stores a new token and tells every broker.
func (s *Store) CreateToken(token Token) error {
	_, err := s.commit(tree.Create(tokenPath(token.ID), token.encode(), tree.Persistent), tokenChanges.post([]byte(token.ID)))
	return err
}

// UpdateToken stores a token as edit leaves it, or deletes it unless edit says
// to keep it, and tells every broker. If another writer gets in between, edit
// runs again. An error from edit is returned as it is, and nothing is written.
func (s *Store) UpdateToken(id string, edit func(*Token) (keep bool, err error)) error {
	path := tokenPath(id)
	return untilNoRace(func() error {
		var version Version
		token, err := readOne(s, path, func(node tree.Node) (Token, error) {
			version = node.Stat.Version
			return parseToken(node)
		})
		if err != nil {
			return err
		}
		write := tree.Delete(path, version)
		if keep, err := edit(&token); err != nil {
			return err
		} else if keep {
			write = tree.Set(path, token.encode(), version)
		}
		_, err = s.commit(write, tokenChanges.post([]byte(id)))
		return err
	})
}

// TokenChanges returns the ids that notices after the given one ask to be read again.
func (s *Store) TokenChanges(after Sequence) (Notices[string], error) {
	return readNotices(s, tokenChanges, after, func(node tree.Node) ([]string, error) {
		id := string(node.Data)
		if id == "" || tree.CheckPath(tokenPath(id)) != nil {
			return nil, fmt.Errorf("%.200q names no token", id)
		}
		return []string{id}, nil
	})
}

// WatchTokenChanges reports token notices that come or go, until the session ends.
func (s *Store) WatchTokenChanges(changed func()) error {
	_, err := s.watch(tokenChanges.folder, tree.WatchChildren, changed)
	return err
}

// PurgeTokenChanges deletes the token notices that were posted before a time.
func (s *Store) PurgeTokenChanges(before time.Time) error {
	return s.purgeNotices(tokenChanges, before)
}
