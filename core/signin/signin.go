// Package signin asks an OpenID Connect provider who a person is, by the code flow with PKCE.
//
// It keeps nothing between the two halves. The browser holds one secret, and the state and the nonce follow from that.
package signin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"hutch/core/access"
	"hutch/core/api"
	"hutch/internal/fault"
)

const patience = 20 * time.Second

// Client is the box as a provider knows it.
type Client struct {
	api.OIDC
	Secret, Callback string
	Transport        http.RoundTripper

	mu    sync.Mutex
	found *oidc.Provider
}

func (c *Client) context(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Transport: c.Transport, Timeout: patience})
}

func (c *Client) discover(ctx context.Context) (_ *oidc.Provider, _ *oauth2.Config, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.found == nil {
		if c.found, err = oidc.NewProvider(c.context(ctx), c.Issuer); err != nil {
			return nil, nil, fault.Busy.Errorf("the provider at %s cannot be used: %.300s", c.Issuer, err)
		}
	}
	scopes := append([]string{oidc.ScopeOpenID, "email"}, c.Scopes...)
	return c.found, &oauth2.Config{ClientID: c.ClientID, ClientSecret: c.Secret, Endpoint: c.found.Endpoint(), RedirectURL: c.Callback, Scopes: scopes}, nil
}

func derive(purpose, secret string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(purpose+secret)))
}

// Begin returns where to send a browser, and the secret for it to bring back. Again has the provider ask even one that it knows.
func (c *Client) Begin(ctx context.Context, again bool) (to, secret string, err error) {
	_, config, err := c.discover(ctx)
	if err != nil {
		return "", "", err
	}
	secret = oauth2.GenerateVerifier()
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(secret), oidc.Nonce(derive("nonce", secret))}
	if again {
		options = append(options, oauth2.SetAuthURLParam("prompt", "login"), oauth2.SetAuthURLParam("max_age", "0"))
	}
	return config.AuthCodeURL(derive("state", secret), options...), secret, nil
}

// Finish returns who has come back with a query.
func (c *Client) Finish(ctx context.Context, query url.Values, secret string) (access.Vouched, error) {
	if secret == "" || query.Get("state") != derive("state", secret) {
		return access.Vouched{}, fault.Denied.Errorf("this sign-in was not begun in this browser, or took too long; start again")
	}
	if query.Has("error") {
		return access.Vouched{}, fault.Denied.Errorf("your provider did not sign you in: %.200s", cmp.Or(query.Get("error_description"), query.Get("error")))
	}
	provider, config, err := c.discover(ctx)
	if err != nil {
		return access.Vouched{}, err
	}
	ctx = c.context(ctx)
	tokens, err := config.Exchange(ctx, query.Get("code"), oauth2.VerifierOption(secret))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // whose text has the whole answer
		err = fmt.Errorf("%s %.50s", refused.Response.Status, refused.ErrorCode)
	}
	if err != nil {
		return access.Vouched{}, fault.Denied.Errorf("the provider did not take its own code (%w); start again, or have an owner check the client's id and secret", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: c.ClientID}).Verify(ctx, raw)
	if err != nil || token.Nonce != derive("nonce", secret) {
		return access.Vouched{}, fault.Denied.Errorf("the provider's answer does not hold: %w", cmp.Or(err, errors.New("it is for another sign-in")))
	}
	var claims, more map[string]any
	if err := token.Claims(&claims); err != nil {
		return access.Vouched{}, err
	}
	groups := cmp.Or(c.GroupsClaim, "groups")
	if claims["email"] == nil || claims[groups] == nil { // many tell these only when asked
		if info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens)); err == nil && info.Subject == token.Subject {
			_ = info.Claims(&more) // without them, the person gets less
		}
	}
	return vouched(c.Issuer, token.Subject, groups, claims, more), nil
}

// vouched reads an ID token's claims, and for what that lacks, the provider's further ones.
func vouched(issuer, subject, groupsClaim string, claims, more map[string]any) access.Vouched {
	v := access.Vouched{Issuer: issuer, Subject: subject}
	for _, from := range []map[string]any{claims, more} {
		if email, _ := from["email"].(string); v.Email == "" && fmt.Sprint(from["email_verified"]) == "true" {
			v.Email = email
		}
		list, isList := from[groupsClaim].([]any)
		if !isList {
			list = []any{from[groupsClaim]}
		}
		for _, item := range list {
			if group, isText := item.(string); isText {
				v.Groups = append(v.Groups, group)
			}
		}
	}
	if seconds, known := claims["auth_time"].(float64); known {
		v.Proved = time.Unix(min(int64(seconds), time.Now().Unix()), 0).UTC()
	}
	return v
}
