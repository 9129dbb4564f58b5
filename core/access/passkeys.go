package access

import (
	"encoding/json"
	"net/netip"
	"net/url"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/internal/limits"
)

// adding is the purpose of a challenge that makes a passkey. Any other is a request's.
const adding = "adding"

type challenge struct {
	session webauthn.SessionData
	expires time.Time
	firm    bool // of one that makes a passkey
}

// ceremony is a device as WebAuthn sees it, at one origin.
type ceremony struct {
	*device
	*webauthn.WebAuthn
	host string
}

func (c ceremony) WebAuthnID() []byte          { return []byte(c.ID) }
func (c ceremony) WebAuthnName() string        { return c.User + " (" + c.Name + ")" }
func (c ceremony) WebAuthnDisplayName() string { return c.WebAuthnName() }

func (c ceremony) WebAuthnCredentials() []webauthn.Credential {
	var credential webauthn.Credential
	if json.Unmarshal(c.passkeys[c.host].Public, &credential) != nil {
		return nil
	}
	return []webauthn.Credential{credential}
}

func (c ceremony) pose(purpose string, session *webauthn.SessionData, firm bool) {
	if len(c.challenges) >= limits.Challenges {
		clear(c.challenges)
	}
	c.challenges[purpose] = challenge{*session, time.Now().Add(limits.Pairing), firm}
}

// take uses a challenge up.
func (c ceremony) take(purpose string) (webauthn.SessionData, error) {
	posed := c.challenges[purpose]
	if delete(c.challenges, purpose); time.Now().After(posed.expires) {
		return posed.session, fault.Denied.Errorf("the passkey's answer is too late, or for another request; try again")
	}
	return posed.session, nil
}

// during runs a part of a ceremony. The caller has checked that the origin is the box's.
func (s *Devices) during(who Caller, origin string, do func(ceremony) error) error {
	own, err := Own(who)
	if err != nil {
		return err
	}
	u, err := url.Parse(origin)
	if err != nil {
		return err
	}
	if _, notAddress := netip.ParseAddr(u.Hostname()); notAddress == nil {
		return fault.Conflict.Errorf("a passkey needs a host name, and this is an address; sign in by localhost on the box itself, or else start hutchd with --url")
	}
	w, err := webauthn.New(&webauthn.Config{
		RPID: u.Hostname(), RPDisplayName: "Hutch", RPOrigins: []string{origin},
		AuthenticatorSelection: protocol.AuthenticatorSelection{UserVerification: protocol.VerificationRequired, ResidentKey: protocol.ResidentKeyRequirementPreferred},
	})
	if err != nil {
		return fault.Conflict.Errorf("no passkey can be made for %s: %w", u.Hostname(), err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.find(own.ID)
	if d == nil || d.Scope != "" {
		return fault.Denied.Errorf("this device has been revoked, or is a token, which has no passkey")
	}
	return do(ceremony{d, w, u.Hostname()})
}

// BeginPasskey returns the options for a browser to make a passkey with. Once passkeys are
// needed, only a device that has just been paired gets one without showing one.
func (s *Devices) BeginPasskey(who Caller, origin string) (options any, err error) {
	if who.Remote() && (len(who.Device.Passkeys) > 0 || time.Since(who.Device.Paired) > limits.SignIn) {
		if err := s.Guard(who, "add a passkey, unless a device is paired afresh"); err != nil {
			return nil, err
		}
	}
	err = s.during(who, origin, func(c ceremony) error {
		creation, session, err := c.BeginRegistration(c)
		if err == nil {
			options = creation.Response
			c.pose(adding, session, who.present || c.provedWithin(limits.SignIn))
		}
		return err
	})
	return options, err
}

// AddPasskey stores what a browser has made, in place of the device's passkey for that host name.
func (s *Devices) AddPasskey(who Caller, origin string, answer []byte) (added api.Device, err error) {
	err = s.during(who, origin, func(c ceremony) error {
		firm := c.challenges[adding].firm
		session, err := c.take(adding)
		if err != nil {
			return err
		}
		var credential *webauthn.Credential
		parsed, err := protocol.ParseCredentialCreationResponseBytes(answer)
		if err == nil {
			credential, err = c.CreateCredential(c, session, parsed)
		}
		if err != nil {
			return fault.Invalid.Errorf("that passkey cannot be used: %w", err)
		}
		public, _ := json.Marshal(credential) // it is plain data
		f := record.Passkey{Name: c.ID + " " + c.host, Device: c.ID, Host: c.host, Public: public, Firm: firm}
		if err := s.ledger.Note(who.Name, f); err != nil {
			return err
		}
		c.passkeys[c.host] = f
		added = s.describe(c.device)
		return nil
	})
	return added, err
}

// Challenge returns the options for a passkey to vouch for one request, which is named by its method and its path.
func (s *Devices) Challenge(who Caller, origin, request string) (options any, err error) {
	err = s.during(who, origin, func(c ceremony) error {
		assertion, session, err := c.BeginLogin(c)
		if err != nil {
			return fault.Conflict.Errorf("that takes a passkey, and this device has none for %s; add one under Devices", c.host)
		}
		options = assertion.Response
		c.pose("for "+request, session, false)
		return nil
	})
	return options, err
}

// Prove checks a passkey's answer to the challenge for a request.
func (s *Devices) Prove(who *Caller, origin, request string, answer []byte) error {
	return s.during(*who, origin, func(c ceremony) error {
		session, err := c.take("for " + request)
		if err != nil {
			return err
		}
		parsed, err := protocol.ParseCredentialRequestResponseBytes(answer)
		if err == nil {
			_, err = c.ValidateLogin(c, session, parsed)
		}
		if err != nil {
			return fault.Denied.Errorf("the passkey's answer does not hold: %w", err)
		}
		who.Proven, who.present = true, who.present || c.passkeys[c.host].Firm
		return nil
	})
}
