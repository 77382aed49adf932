package authn

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"klamm/internal/security"
)

const (
	kerberosSkew = 5 * time.Minute
	// noSecurityLayer is all that Kafka offers: TLS is what protects a connection.
	noSecurityLayer = 1
)

// kerberosMechanism is GSSAPI (RFC 4752) with the tokens of RFC 4121. It never
// speaks to the KDC: the keytab is enough to open a client's ticket.
type kerberosMechanism struct {
	module       security.LoginModule
	defaultRealm string
	rules        kerberosRules

	mu sync.Mutex // Guards the rest.
	// seen has the authenticators that are still fresh enough to be replayed.
	seen    map[[sha256.Size]byte]time.Time
	sweepAt time.Time
}

func newKerberosMechanism(s security.Settings, module security.LoginModule) (*kerberosMechanism, error) {
	config, err := security.KerberosConfig()
	if err != nil {
		return nil, err
	}
	m := &kerberosMechanism{module: module, defaultRealm: config.LibDefaults.DefaultRealm, seen: map[[sha256.Size]byte]time.Time{}}
	if m.rules, err = parseKerberosRules(s.List("sasl.kerberos.principal.to.local.rules")); err != nil {
		return nil, fmt.Errorf("sasl.kerberos.principal.to.local.rules: %w", err)
	}
	_, err = module.KerberosKeys(m.defaultRealm)
	return m, err
}

func (m *kerberosMechanism) isReplay(now time.Time, authenticator []byte) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now.After(m.sweepAt) {
		maps.DeleteFunc(m.seen, func(_ [sha256.Size]byte, at time.Time) bool { return now.Sub(at) > 2*kerberosSkew })
		m.sweepAt = now.Add(kerberosSkew)
	}
	digest := sha256.Sum256(authenticator)
	_, seen := m.seen[digest]
	m.seen[digest] = now
	return seen
}

// kerberosExchange takes a ticket, proves the broker to the client if asked to,
// and then agrees on having no security layer.
type kerberosExchange struct {
	*kerberosMechanism
	client netip.Addr

	claimed  *Identity // Nil until the ticket has been accepted.
	key      types.EncryptionKey
	sequence uint32
	offered  bool
}

func (m *kerberosMechanism) begin(_ Credentials, client netip.Addr) Exchange {
	return &kerberosExchange{kerberosMechanism: m, client: client}
}

func (e *kerberosExchange) Step(now time.Time, message []byte) (challenge []byte, proved *Identity, err error) {
	defer func() {
		// The library slices what a stranger sent without checking its length.
		if recover() != nil {
			challenge, proved, err = nil, nil, errors.New("the Kerberos token is damaged")
		}
	}()
	switch {
	case e.claimed == nil:
		challenge, err = e.acceptTicket(now, message)
	case !e.offered:
		challenge, err = e.offer()
	default:
		if err = e.checkChoice(message); err == nil {
			proved = e.claimed
		}
	}
	return challenge, proved, err
}

func (e *kerberosExchange) acceptTicket(now time.Time, message []byte) ([]byte, error) {
	var token spnego.KRB5Token
	if token.Unmarshal(message) != nil || !token.IsAPReq() {
		return nil, errors.New("the message is not a Kerberos ticket")
	}
	request := &token.APReq
	// A new key is written into the same file, and tickets use it at once.
	keys, err := e.module.KerberosKeys(e.defaultRealm)
	if err != nil {
		return nil, err
	}
	var service *types.PrincipalName
	if keys.Name != security.AnyPrincipal {
		service = new(types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, keys.Name))
	}
	if valid, err := request.Verify(keys.Keytab, kerberosSkew, types.HostAddressFromNetIP(e.client.AsSlice()), service); !valid {
		return nil, fmt.Errorf("the ticket for %q: %w", request.Ticket.SName.PrincipalNameString(), err)
	}
	if e.isReplay(now, request.EncryptedAuthenticator.Cipher) {
		return nil, errors.New("the Kerberos token has been used before")
	}
	// The KDC vouches for the ticket's name and realm, not for the authenticator's.
	ticket := request.Ticket.DecryptedEncPart
	name, err := e.rules.apply(ticket.CName.NameString, ticket.CRealm, e.defaultRealm)
	if err != nil {
		return nil, err
	}
	e.claimed, e.key, e.sequence = user(name), ticket.Key, uint32(request.Authenticator.SeqNumber)
	if subkey := request.Authenticator.SubKey; len(subkey.KeyValue) > 0 {
		e.key = subkey
	}
	if e.key.KeyType < etypeID.AES128_CTS_HMAC_SHA1_96 || e.key.KeyType > etypeID.AES256_CTS_HMAC_SHA384_192 {
		return nil, fmt.Errorf("the session key of %q has encryption type %d; Klamm needs AES", name, e.key.KeyType)
	}
	if wantsProof(request) {
		return e.proveSelf(request)
	}
	return e.offer()
}

func wantsProof(request *messages.APReq) bool {
	const flagsAt = 20 // In the checksum field of RFC 4121.
	checksum := request.Authenticator.Cksum.Checksum
	return request.APOptions.At(flags.APOptionMutualRequired) == 1 ||
		len(checksum) >= flagsAt+4 && binary.LittleEndian.Uint32(checksum[flagsAt:])&gssapi.ContextFlagMutual != 0
}

// proveSelf makes the AP-REP token, which the library can only read.
func (e *kerberosExchange) proveSelf(request *messages.APReq) ([]byte, error) {
	echo, err := asn1.Marshal(messages.EncAPRepPart{
		CTime: request.Authenticator.CTime, Cusec: request.Authenticator.Cusec, SequenceNumber: int64(e.sequence),
	})
	if err != nil {
		return nil, err
	}
	sealed, err := crypto.GetEncryptedData(
		asn1tools.AddASNAppTag(echo, asnAppTag.EncAPRepPart), request.Ticket.DecryptedEncPart.Key, keyusage.AP_REP_ENCPART, 0)
	if err != nil {
		return nil, err
	}
	reply, replyErr := asn1.Marshal(messages.APRep{PVNO: iana.PVNO, MsgType: msgtype.KRB_AP_REP, EncPart: sealed})
	oid, err := asn1.Marshal(gssapi.OIDKRB5.OID())
	tokenID := []byte{2, 0}
	return asn1tools.AddASNAppTag(slices.Concat(oid, tokenID, asn1tools.AddASNAppTag(reply, asnAppTag.APREP)), 0), errors.Join(replyErr, err)
}

func (e *kerberosExchange) offer() ([]byte, error) {
	const sentByAcceptor = 1
	e.offered = true
	token := gssapi.WrapToken{Flags: sentByAcceptor, SndSeqNum: uint64(e.sequence), Payload: []byte{noSecurityLayer, 0, 0, 0}}
	if err := token.SetCheckSum(e.key, keyusage.GSSAPI_ACCEPTOR_SEAL); err != nil {
		return nil, err
	}
	token.EC = uint16(len(token.CheckSum))
	return token.Marshal()
}

// checkChoice ignores whom the client asks to act as, like Kafka.
func (e *kerberosExchange) checkChoice(message []byte) error {
	var token gssapi.WrapToken
	if err := token.Unmarshal(message, false); err != nil {
		return err
	}
	// Windows rotates the token's body, which the library leaves to its caller.
	body := message[gssapi.HdrLen:]
	turn := int(token.RRC) % max(len(body), 1)
	body = slices.Concat(body[turn:], body[:turn])
	token.Payload, token.CheckSum = body[:len(token.Payload)], body[len(token.Payload):]
	if valid, _ := token.Verify(e.key, keyusage.GSSAPI_INITIATOR_SEAL); !valid { // Its error has the right checksum.
		return errors.New("the checksum of the client's last token is wrong")
	}
	if !bytes.HasPrefix(token.Payload, []byte{noSecurityLayer}) {
		return errors.New("the client wants a SASL security layer")
	}
	return nil
}
