package parse

import (
	"errors"
	"math/big"
	"regexp"
	"strings"

	"hutch/internal/limits"

	"hutch/core/api"
	"hutch/internal/fault"
	"hutch/internal/show"
)

var (
	decimal   = regexp.MustCompile(`^(\d{1,20}(\.\d{0,30})?|\.\d{1,30})([eE][-+]?\d{1,2})?$`)
	thousands = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+\.\d*$`) // without the point, 1,500 could be one and a half
)

// Dollars reads an amount such as 5, 1.50 or $1,000.00.
func Dollars(text string) (api.Money, error) {
	text = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), "$"))
	if thousands.MatchString(text) {
		text = strings.ReplaceAll(text, ",", "")
	}
	return Amount(text, api.Dollar)
}

// Amount reads a decimal number of some unit, exactly, and rounds it up to a millionth of a dollar.
func Amount(text string, unit api.Money) (api.Money, error) {
	var exact *big.Rat
	if decimal.MatchString(text) {
		exact, _ = new(big.Rat).SetString(text)
	}
	if exact == nil || exact.Mul(exact, big.NewRat(int64(unit), 1)).Cmp(big.NewRat(int64(limits.MaxMoney), 1)) > 0 {
		return 0, errors.New("give an amount from 0 to a billion dollars, such as 5 or 1.50")
	}
	whole, rest := new(big.Int).QuoRem(exact.Num(), exact.Denom(), new(big.Int))
	return api.Money(whole.Int64() + int64(rest.Sign())), nil
}

// DollarsFor is Dollars with an error that names the flag or the field.
func DollarsFor(flag, text string) (api.Money, error) {
	amount, err := Dollars(text)
	if err != nil {
		return 0, fault.Invalid.Errorf("%s %s: %w", flag, show.Name(text), err)
	}
	return amount, nil
}
