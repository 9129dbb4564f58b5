package backup

import (
	"errors"
	"strings"
	"unicode/utf8"

	"filippo.io/age"

	"hutch/core/api"
	"hutch/internal/fault"
	"hutch/internal/limits"
)

// Recipients returns whom a backup is to be encrypted to.
func Recipients(req api.NewBackup) ([]age.Recipient, error) {
	switch {
	case (req.Passphrase == "") == (len(req.To) == 0):
		return nil, fault.Invalid.Errorf("a backup is encrypted to a passphrase or to recipients; give one or the other")
	case len(req.To) > limits.RecoveryKeys:
		return nil, fault.Invalid.Errorf("a backup has at most %d recipients; name fewer with --to", limits.RecoveryKeys)
	case req.Passphrase == "":
		found, err := age.ParseRecipients(strings.NewReader(text(strings.Join(req.To, "\n")))) //nolint:staticcheck // Debian's age-keygen makes no post-quantum key
		if err != nil {                                                                        // it is not quoted, in case it is the private half
			return nil, fault.Invalid.Errorf("that is not an age recipient; make a key with age-keygen, and give its public half, which starts age1")
		}
		for i, r := range found { // age would not mix post-quantum keys with others
			found[i] = struct{ age.Recipient }{r}
		}
		return found, nil
	case utf8.RuneCountInString(req.Passphrase) < limits.Passphrase:
		return nil, fault.Invalid.Errorf("this passphrase would guard every key in the vault; give one of at least %d characters", limits.Passphrase)
	}
	r, err := age.NewScryptRecipient(req.Passphrase)
	return []age.Recipient{r}, err
}

// text drops what editors and pasting add to lines of keys.
func text(typed string) (clean string) {
	for line := range strings.Lines(strings.TrimPrefix(typed, "\ufeff")) {
		clean += strings.TrimSpace(line) + "\n"
	}
	return clean
}

// Identities returns what is to open a backup.
func Identities(req api.NewRestore) ([]age.Identity, error) {
	if (req.Passphrase == "") == (req.Identity == "") {
		return nil, fault.Invalid.Errorf("a backup opens with its passphrase or with an age identity; give one or the other")
	}
	if req.Identity != "" {
		found, err := age.ParseIdentities(strings.NewReader(text(req.Identity)))
		if err != nil {
			return nil, fault.Invalid.Errorf("that is not an age identity; give the file with the line that starts AGE-SECRET-KEY-")
		}
		return found, nil
	}
	identity, err := age.NewScryptIdentity(req.Passphrase)
	if err != nil {
		return nil, err
	}
	identity.SetMaxWorkFactor(limits.ScryptWork)
	return []age.Identity{identity}, nil
}

func unopened(err error) error {
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey || errors.Is(err, age.ErrIncorrectIdentity) {
		return fault.Invalid.Errorf("that does not open the backup, so nothing was changed; give its passphrase or, if it was made with --to, its --identity")
	}
	return fault.Invalid.Errorf("that file is not a backup of Hutch's, or its start is damaged, so nothing was changed")
}
